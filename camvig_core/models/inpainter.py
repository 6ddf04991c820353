"""The inpainter: a small U-Net that paints what a photo does not show.

It has self-attention at a sixteenth of the picture's size, and predicts a residual over a
push-pull fill of the hole. It takes no noise, so a picture and a mask have one answer.
"""

import json
import threading
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..devices import fast_precision
from ..errors import CamViGError
from ..io.tensor_file import DamagedFile, TensorFile, write_tensors
from .blocks import Alibi, attend

VERSION = 1
BUNDLED = Path(__file__).parents[1] / "weights" / "camvig-inpainter.safetensors"
STRIDE = 16
"""The sides of the network's input are multiples of this."""
MOST_LAYERS = 64
_HEADER = "camvig_inpainter"
_DEVICE_LOCK = threading.Lock()
"""Fills are painted on several threads, and MPS may be used by only one at a time."""


@dataclass(frozen=True)
class InpainterConfig:
    widths: tuple[int, int, int, int] = (32, 96, 160, 256)
    """Channels at a half, a quarter, an eighth and a sixteenth of the picture's size."""
    layers: int = 6
    heads: int = 8
    """The attention layers, and the heads of each."""

    def __post_init__(self) -> None:
        if len(self.widths) != 4 or min(*self.widths, self.heads) < 1:
            raise CamViGError("The inpainter needs four positive widths and at least one head.")
        if self.widths[-1] % self.heads or not 0 < self.layers <= MOST_LAYERS:
            raise CamViGError(
                f"The inpainter needs 1 to {MOST_LAYERS} layers, and a last width that is a "
                "multiple of its heads."
            )


def _push_pull(picture: Tensor, known: Tensor) -> Tensor:
    """Fill the unknown pixels of a (B, 3, H, W) batch smoothly, down and up an image pyramid."""
    levels = [(picture * known, known)]
    while min(levels[-1][1].shape[2:]) > 1:
        total, weight = (F.avg_pool2d(x, 2, ceil_mode=True) for x in levels[-1])
        levels.append((total, weight))
    total, weight = (x.mean((2, 3), keepdim=True) for x in levels[-1])
    filled = total / weight.clamp(min=1e-6)
    for total, weight in reversed(levels):
        coarse = F.interpolate(filled, total.shape[2:], mode="bilinear")
        filled = coarse.lerp(total / weight.clamp(min=1e-6), (2 * weight).clamp(max=1))
    return filled


def _rms_norm(x: Tensor, dim: int) -> Tensor:
    power = torch.linalg.vector_norm(x, dim=dim, keepdim=True).float().square() / x.shape[dim]
    return x * (power + 1e-4).rsqrt().to(x.dtype)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.silu(self.first(_rms_norm(x, 1))))


class _Attention(nn.Module):
    """Positions come from a convolution and from a bias on distance, so any size works."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.nearby = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width, bias=False)
        self.expand = nn.Linear(width, 3 * width)
        self.shrink = nn.Linear(3 * width, width, bias=False)
        nn.init.zeros_(self.mix.weight)
        nn.init.zeros_(self.shrink.weight)

    def forward(self, x: Tensor, alibi: Alibi) -> Tensor:
        # In channels-last order, cuDNN plans this convolution anew for each size and thread.
        grid = (x + self.nearby(_rms_norm(x, 1).contiguous())).permute(0, 2, 3, 1)
        x = grid.flatten(1, 2)
        heads = self.qkv(_rms_norm(x, 2)).unflatten(2, (3, self.heads, -1))
        query, keys, values = heads.permute(2, 0, 3, 1, 4)
        attended = attend(1.5 * _rms_norm(query, 3), _rms_norm(keys, 3), values, alibi)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        x = x + self.shrink(F.silu(self.expand(_rms_norm(x, 2))))
        return x.view(grid.shape).permute(0, 3, 1, 2)


class Inpainter(nn.Module):
    def __init__(self, config: InpainterConfig) -> None:
        super().__init__()
        self.config, widths = config, config.widths

        def blocks(width: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(_Residual(width) for _ in range(count)))

        self.stem = nn.Conv2d(4, widths[0], 4, 2, 1)
        self.encoder = nn.ModuleList(map(blocks, widths, (1, 1, 2)))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.middle = nn.ModuleList(
            _Attention(widths[-1], config.heads) for _ in range(config.layers)
        )
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(blocks(width, 2) for width in widths[:-1])
        self.out = nn.Conv2d(widths[0], 12, 3, padding=1)
        for weight in self.out.parameters():
            nn.init.zeros_(weight)

    def forward(self, picture: Tensor, known: Tensor) -> Tensor:
        """Paint a (B, 3, H, W) batch in 0..1 where (B, 1, H, W) `known` is 0."""
        smooth = _push_pull(picture, known)
        inputs = torch.cat([4 * smooth - 2, 2 * known - 1], 1)
        x, skips = self.stem(inputs.contiguous(memory_format=torch.channels_last)), []
        for blocks, down in zip(self.encoder, self.down, strict=True):
            skips.append(x := blocks(x))
            x = down(x)
        alibi = self._alibi(x)
        for block in self.middle:
            x = block(x, alibi)
        for blocks, up in zip(reversed(self.decoder), reversed(self.up), strict=True):
            enlarged = F.interpolate(up(_rms_norm(x, 1)), scale_factor=2, mode="bilinear")
            x = blocks(skips.pop() + enlarged.to(x.dtype))
        residual = F.pixel_shuffle(self.out(_rms_norm(x, 1)), 2).float()
        return (smooth + 0.25 * residual).lerp(picture, known)

    @torch.no_grad()
    def inpaint(self, picture: Tensor, mask: Tensor) -> Tensor:
        """Paint an (H, W, 3) picture in 0..1 where the (H, W) mask is above 0. All are on the CPU.

        Time and memory grow with the square of the area, so keep it under about a megapixel.
        """
        (height, width), device = mask.shape, self.out.weight.device
        planes = torch.dstack([picture, (mask == 0).float()]).permute(2, 0, 1)[None]
        with nullcontext() if device.type == "cpu" else _DEVICE_LOCK, fast_precision(device):
            padding = 0, -width % STRIDE, 0, -height % STRIDE  # with more hole
            painted = self(*F.pad(planes.to(device), padding).split([3, 1], 1))
            return painted[0, :, :height, :width].permute(1, 2, 0).clamp(0, 1).contiguous().cpu()

    def _alibi(self, x: Tensor) -> Alibi:
        rows, columns = (torch.arange(side, device=x.device).float() for side in x.shape[2:])
        across, down = (columns[:, None] - columns).square(), (rows[:, None] - rows).square()
        distances = (down[:, None, :, None] + across[:, None]).sqrt_().flatten(2).flatten(0, 1)
        slopes = tuple(0.1 * 2 ** (head / 2) for head in range(self.config.heads))
        return Alibi(slopes, distances.to(x.dtype))


def save(model: Inpainter, file: str | Path) -> None:
    """Write the weights in float16, which halves the file and changes no fill visibly."""
    header = json.dumps({"version": VERSION, "config": asdict(model.config)})
    write_tensors(file, {k: v.half() for k, v in model.state_dict().items()}, **{_HEADER: header})


def load(file: str | Path = BUNDLED) -> Inpainter:
    """Read an inpainter onto the CPU, in float32 and eval mode."""
    if not Path(file).is_file():
        raise CamViGError(f"There is no inpainter at {file}.")
    try:
        stored = TensorFile(file)
        header = json.loads(stored.metadata[_HEADER])
        if (version := int(header["version"])) <= VERSION:
            config = header["config"] | {"widths": tuple(header["config"]["widths"])}
            with torch.device("meta"):
                model = Inpainter(InpainterConfig(**config))
            model.load_state_dict({k: v.float() for k, v in stored.read().items()}, assign=True)
            if not all(weight.isfinite().all() for weight in model.parameters()):
                raise ValueError("a weight is not finite")
            return model.requires_grad_(False).eval()
    except (DamagedFile, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CamViGError(f"{file} is not a CamViG inpainter, or is damaged.") from error
    raise CamViGError(f"{file} is from a newer CamViG (format {version}): update to load it.")
