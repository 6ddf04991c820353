"""The encoder and decoder of Open-MAGVIT2's video tokenizer (TencentARC, Apache-2.0).

The layers have the names that the released weights use. Tensors are (batch, channels, time, height,
width). The convolutions are causal, but the norms span the whole clip, so the network is not.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ....clip import CODE_BITS

WIDTH_FACTORS = (1, 2, 2, 4)
TIME_STRIDES = (1, 2, 2)
"""From each level to the next. Height and width halve every time."""
GROUPS = 32
EPSILON = 1e-6


class CausalConv(nn.Conv3d):
    """A 3x3x3 convolution that pads the past with zeros."""

    def __init__(
        self, inputs: int, outputs: int, bias: bool = True, stride: tuple[int, int, int] = (1, 1, 1)
    ) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=(0, 1, 1), bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.pad(x, (0, 0, 0, 0, 2, 0)))


def _norm(width: int, affine: bool = True) -> nn.GroupNorm:
    return nn.GroupNorm(min(GROUPS, width), width, EPSILON, affine)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = _norm(inputs), CausalConv(inputs, outputs, bias=False)
        self.norm2, self.conv2 = _norm(outputs), CausalConv(outputs, outputs, bias=False)
        self.nin_shortcut = (
            nn.Identity() if inputs == outputs else nn.Conv3d(inputs, outputs, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        branch = self.conv1(F.silu(self.norm1(x)))
        return self.nin_shortcut(x) + self.conv2(F.silu(self.norm2(branch)))


def _blocks(inputs: int, outputs: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(outputs if n else inputs, outputs) for n in range(count)))


class Upsample(nn.Module):
    """A pixel shuffle in space and time. The first latent frame yields only its first frame."""

    def __init__(self, width: int, frames: int) -> None:
        super().__init__()
        self.frames, self.conv1 = frames, CausalConv(width, 4 * frames * width)

    def forward(self, x: Tensor) -> Tensor:
        pattern = "b (f y x c) t h w -> b c (t f) (h y) (w x)"
        x = rearrange(self.conv1(x), pattern, f=self.frames, y=2, x=2)
        return torch.cat([x[:, :, :1], x[:, :, self.frames :]], 2)


class AdaptiveNorm(nn.Module):
    """A group norm that the codes' deviation over the clip scales, and their mean shifts."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = _norm(width, affine=False)
        self.gamma, self.beta = nn.Linear(CODE_BITS, width), nn.Linear(CODE_BITS, width)

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        variance, mean = torch.var_mean(codes.flatten(2), 2)
        scale, shift = self.gamma((variance + EPSILON).sqrt()), self.beta(mean)
        return self.norm(x) * scale[..., None, None, None] + shift[..., None, None, None]


class Encoder(nn.Module):
    def __init__(self, widths: list[int], blocks: int) -> None:
        super().__init__()
        self.conv_in = CausalConv(3, widths[0], bias=False)
        self.down = nn.Sequential()
        for number, (inputs, width) in enumerate(zip([widths[0], *widths], widths, strict=False)):
            level = nn.Sequential()
            level.add_module("block", _blocks(inputs, width, blocks))
            if number < len(TIME_STRIDES):
                stride = TIME_STRIDES[number], 2, 2
                level.add_module("downsample", CausalConv(width, width, stride=stride))
            self.down.append(level)
        self.mid_block = _blocks(widths[-1], widths[-1], blocks)
        self.norm_out, self.conv_out = _norm(widths[-1]), nn.Conv3d(widths[-1], CODE_BITS, 1)

    def forward(self, frames: Tensor) -> Tensor:
        """Map (B, 1 + 4n, H, W, 3) frames in 0..1 to (B, 1 + n, H / 8, W / 8, 18) latents."""
        x = self.mid_block(self.down(self.conv_in(frames.movedim(-1, 1) * 2 - 1)))
        return self.conv_out(F.silu(self.norm_out(x))).movedim(1, -1)


class Decoder(nn.Module):
    def __init__(self, widths: list[int], blocks: int) -> None:
        super().__init__()
        self.conv_in = CausalConv(CODE_BITS, widths[-1])
        self.mid_block = _blocks(widths[-1], widths[-1], blocks)
        # Both lists are stored finest level first, and run coarsest first.
        self.adaptive, self.up = nn.ModuleList(), nn.ModuleList()
        for number, (inputs, width) in enumerate(
            zip([*widths[1:], widths[-1]], widths, strict=True)
        ):
            level = nn.Sequential()
            level.add_module("block", _blocks(inputs, width, blocks))
            if number:
                level.add_module("upsample", Upsample(width, TIME_STRIDES[number - 1]))
            self.adaptive.append(AdaptiveNorm(inputs))
            self.up.append(level)
        self.norm_out, self.conv_out = _norm(widths[0]), CausalConv(widths[0], 3)

    def forward(self, codes: Tensor) -> Tensor:
        """Map (B, 1 + n, h, w, 18) codes to (B, 1 + 4n, 8h, 8w, 3) frames, not clamped."""
        codes = codes.movedim(-1, 1)
        x = self.mid_block(self.conv_in(codes))
        for norm, level in zip(reversed(self.adaptive), reversed(self.up), strict=True):
            x = level(norm(x, codes))
        return self.conv_out(F.silu(self.norm_out(x))).movedim(1, -1) / 2 + 0.5


class Autoencoder(nn.Module):
    """The defaults are the released size."""

    def __init__(self, width: int = 128, blocks: int = 4) -> None:
        super().__init__()
        widths = [width * factor for factor in WIDTH_FACTORS]
        self.encoder, self.decoder = Encoder(widths, blocks), Decoder(widths, blocks)
