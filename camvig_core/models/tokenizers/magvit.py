"""A trainable MAGVIT-v2, the paper's video tokenizer. It decodes pixels from the tokens alone.

Every layer is causal in time, so a lone photo gets the tokens of a clip's first frame. Inside the
networks, tensors are (batch, channels, time, height, width), stored with the channels last.
"""

from abc import abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from ...clip import CODE_BITS, SIZE, SPAN, TOKEN_SIDE, NativeClip
from ...errors import CamViGError
from ...image.raster import squashed
from . import lfq
from .base import Anchor, VideoTokenizer
from .revealed import measure_clip

Scale = tuple[int, int]
"""A downsampling factor in time and one in space."""

SCALES: tuple[Scale, ...] = ((1, 1), (1, 2), (2, 4), (SPAN, TOKEN_SIDE))


@dataclass(frozen=True)
class MagvitConfig:
    widths: tuple[int, ...] = (128, 256, 256, 512)
    """Channels at each scale, finest first. With fewer than four, the finest scales are left out
    and the first convolution strides over them, which is far cheaper."""
    blocks: int = 4
    """Residual blocks at each scale."""
    groups: int = 32
    """Groups of the per-frame norm. 0 normalises each position alone, so that training on small
    crops carries over to whole frames."""
    smoothing: int = 0
    """The width of a box filter on the decoder's output. A small decoder leaves a grid pattern that
    stays put while the scene moves, and a filter one token (8 pixels) wide removes it."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.widths) <= len(SCALES) or min(*self.widths, self.blocks) < 1:
            raise CamViGError("MAGVIT needs 1 to 4 widths and at least one block, all above 0")
        if self.groups < 0 or any(width % max(self.groups, 1) for width in self.widths):
            raise CamViGError(f"MAGVIT's widths must be multiples of groups = {self.groups}")
        if self.smoothing not in range(SIZE):
            raise CamViGError(f"smoothing must be from 0 to {SIZE - 1}, not {self.smoothing}")

    @property
    def levels(self) -> list[tuple[int, Scale, Scale]]:
        """Return each level's width, its scale, and its stride from the level before."""
        scales = SCALES[-len(self.widths) :]
        finer = [(1, 1), *scales]
        return [
            (width, scale, (scale[0] // before[0], scale[1] // before[1]))
            for width, scale, before in zip(self.widths, scales, finer, strict=False)
        ]


class CausalConv(nn.Conv3d):
    """A convolution that sees only the past, which begins with copies of the first frame.

    It turns 1 + n * stride frames into 1 + n.
    """

    def __init__(self, inputs: int, outputs: int, stride: Scale = (1, 1)) -> None:
        frames, pixels = stride
        kernel = (max(3, frames), pixels + 2, pixels + 2)
        super().__init__(inputs, outputs, kernel, (frames, pixels, pixels), padding=(0, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        # One copy both adds the frames and gives the channels-last layout that tensor cores need,
        # and torch.compile fuses it with the layer before. F.pad would replicate in float32.
        x = x.movedim(1, -1)
        past = x[:, :1].expand(-1, self.kernel_size[0] - 1, -1, -1, -1)
        return super().forward(torch.cat([past, x], 1).movedim(-1, 1))


class Upsample(nn.Module):
    """A pixel shuffle in space and time. The first latent frame becomes only one frame."""

    def __init__(self, inputs: int, outputs: int, stride: Scale) -> None:
        super().__init__()
        self.frames, self.pixels = stride
        copies = self.frames * self.pixels**2
        self.conv = CausalConv(inputs, outputs * copies)
        with torch.no_grad():  # starting as plain repetition avoids a checkerboard
            for weight in self.conv.parameters():
                weight.copy_(torch.cat([weight[:outputs]] * copies))

    def forward(self, x: Tensor) -> Tensor:
        pattern = "b (f y x c) t h w -> b (t f) (h y) (w x) c"
        x = rearrange(self.conv(x), pattern, f=self.frames, y=self.pixels, x=self.pixels)
        return x[:, self.frames - 1 :].movedim(-1, 1)


class FrameNorm(nn.Module):
    """Normalises each frame by itself, which keeps the network causal."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width) if groups else nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.norm.weight.to(x.dtype), self.norm.bias.to(x.dtype)
        # CUDA's autocast would copy x to float32. The kernels accumulate in float32 anyway.
        with torch.autocast("cuda", enabled=False):
            if isinstance(self.norm, nn.LayerNorm):
                return F.layer_norm(x.movedim(1, -1), weight.shape, weight, bias).movedim(-1, 1)
            frames = F.group_norm(
                x.transpose(1, 2).flatten(0, 1), self.norm.num_groups, weight, bias
            )
        return frames.unflatten(0, (len(x), -1)).transpose(1, 2)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        last = CausalConv(width, width)
        nn.init.zeros_(last.weight)
        self.branch = nn.Sequential(
            *(FrameNorm(width, groups), nn.SiLU(), CausalConv(width, width)),
            *(FrameNorm(width, groups), nn.SiLU(), last),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class EncoderLevel(nn.Sequential):
    def __init__(self, inputs: int, width: int, stride: Scale, config: MagvitConfig) -> None:
        blocks = (ResidualBlock(width, config.groups) for _ in range(config.blocks))
        super().__init__(CausalConv(inputs, width, stride), *blocks)


class DecoderLevel(nn.Module):
    """Residual blocks, then a norm whose gain and shift come from the codes, then upsampling."""

    def __init__(
        self, width: int, outputs: int, scale: Scale, stride: Scale, config: MagvitConfig
    ) -> None:
        super().__init__()
        self.frames, self.pixels = SPAN // scale[0], TOKEN_SIDE // scale[1]
        self.body = nn.Sequential(
            *(ResidualBlock(width, config.groups) for _ in range(config.blocks)),
            FrameNorm(width, config.groups),
        )
        self.modulation = nn.Conv3d(CODE_BITS, 2 * width, 1)
        nn.init.zeros_(self.modulation.weight)
        self.upsample = Upsample(width, outputs, stride)

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        modulation = self.modulation(codes).repeat_interleave(self.frames, 2)
        modulation = rearrange(modulation[:, :, self.frames - 1 :], "b c t h w -> b t h 1 w 1 c")
        gain, shift = modulation.chunk(2, -1)
        # Each token's gain and shift are broadcast over its own pixels.
        x = rearrange(
            self.body(x), "b c t (h y) (w x) -> b t h y w x c", y=self.pixels, x=self.pixels
        )
        x = F.silu(torch.addcmul(shift, x, 1 + gain))
        return self.upsample(rearrange(x, "b t h y w x c -> b c t (h y) (w x)"))


class Encoder(nn.Module):
    def __init__(self, config: MagvitConfig) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            *(
                EncoderLevel(inputs, width, stride, config)
                for inputs, (width, _, stride) in zip(
                    (3, *config.widths), config.levels, strict=False
                )
            )
        )
        width = config.widths[-1]
        self.head = nn.Sequential(
            FrameNorm(width, config.groups), nn.SiLU(), nn.Conv3d(width, CODE_BITS, 1)
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Map (B, 1 + 4n, H, W, 3) frames in 0..1 to (B, 1 + n, H / 8, W / 8, 18) latents."""
        return self.head(self.blocks(frames.movedim(-1, 1) * 4 - 2)).movedim(1, -1)


class Decoder(nn.Module):
    def __init__(self, config: MagvitConfig) -> None:
        super().__init__()
        self.smoothing = config.smoothing
        self.stem = CausalConv(CODE_BITS, config.widths[-1])
        levels = [
            DecoderLevel(width, outputs, scale, stride, config)
            for outputs, (width, scale, stride) in zip(
                (3, *config.widths), config.levels, strict=False
            )
        ]
        self.blocks = nn.ModuleList(reversed(levels))

    def forward(self, codes: Tensor) -> Tensor:
        """Map (B, 1 + n, h, w, 18) codes to (B, 1 + 4n, 8h, 8w, 3) frames, not clamped."""
        codes = codes.movedim(-1, 1)
        x = self.stem(codes)
        for level in self.blocks:
            x = level(x, codes)
        if self.smoothing:
            down, across = (_box_filter(side, self.smoothing, x) for side in x.shape[-2:])
            x = down @ x.contiguous() @ across.T
        return x.movedim(1, -1) / 4 + 0.5


def _box_filter(length: int, width: int, like: Tensor) -> Tensor:
    """Return the (length, length) matrix that averages `width` pixels around each one of a line."""
    pixels = torch.arange(length, device=like.device)
    covered = ((width + 1) / 2 - (pixels[:, None] - pixels).abs()).clamp(0, 1)
    return (covered / covered.sum(1, keepdim=True)).to(like.dtype)


class LookupFreeTokenizer(VideoTokenizer):
    """A tokenizer whose tokens are the signs of 18 latents, and which decodes pixels from them."""

    @abstractmethod
    def encode_batch(self, clips: Tensor) -> Tensor:
        """Encode (B, 1 + 4n, H, W, 3) frames in 0..1 as (B, 1 + n, H / 8, W / 8) tokens."""

    @abstractmethod
    def frames_of(self, tokens: Tensor) -> Tensor:
        """Decode (1 + n, h, w) tokens to (1 + 4n, 8h, 8w, 3) frames in 0..1."""

    def anchor(self, photo: Tensor) -> Anchor:
        pixels = squashed(photo, SIZE)
        return Anchor(pixels, self.encode(pixels[None])[0])

    def encode(self, frames: Tensor) -> Tensor:
        return self.encode_batch(frames[None])[0]

    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        return measure_clip(self.frames_of(tokens))


class MagvitTokenizer(LookupFreeTokenizer):
    def __init__(self, config: MagvitConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)

    def encode_batch(self, clips: Tensor) -> Tensor:
        return lfq.to_tokens(self.encoder(clips))

    def frames_of(self, tokens: Tensor) -> Tensor:
        return self.decoder(lfq.to_codes(tokens)[None])[0].float().clamp(0, 1)
