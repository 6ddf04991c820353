"""The depth network, which predicts a photo's disparity and subject from its DINOv2 features.

A small transformer runs over DINOv2's patches. A convolutional decoder then upsamples its result
8 or 16 times, with the photo's pixels as a guide to the outlines. It never sees a camera.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID
from ...errors import CamViGError
from ...image.raster import pixel_centres
from ..blocks import Block
from .dino import BACKBONES

OUTPUTS = ("disparity", "subject")
FINEST_GRID = 64
_CONTRAST_FLOOR = 0.05
"""Added to a photo's standard deviation, so that a blank photo's noise is not amplified."""
_OUTLINE_RADIUS = 2
"""The last upsampling can move an outline by this many of the decoder's pixels."""
_SUBJECT_PRIOR = -2.5
"""The subject's initial logit, since most pixels are background."""


@dataclass(frozen=True)
class DepthConfig:
    width: int = 160
    layers: int = 3
    cell_features: int = 32
    """Length of each patch's summary vector."""
    channels: int = 8
    """The unit of the decoder's widths."""
    backbone: str = "dinov2-base"
    outputs: tuple[str, ...] = OUTPUTS
    depth_grid: int = 32
    """DINOv2 patches along each side of a photo at inference."""
    widening: int = 0
    """Percent by which the disparity's range is enlarged. A network that was trained on renders
    alone makes real photos about 40% too flat."""
    upsampling: int = 8
    """Output pixels along each side of a DINOv2 patch: 8, or 16 for finer outlines."""

    def __post_init__(self) -> None:
        if self.widening not in range(101):
            raise CamViGError("widening must be from 0 to 100 percent.")
        if self.upsampling not in (8, 16):
            raise CamViGError("upsampling is 8 or 16.")
        if self.backbone not in BACKBONES:
            raise CamViGError(f"The backbone is {' or '.join(BACKBONES)}, not {self.backbone!r}.")
        if not {"disparity"} <= set(self.outputs) <= set(OUTPUTS):
            raise CamViGError("outputs are disparity and, optionally, subject.")
        if self.depth_grid not in range(GRID, FINEST_GRID + 1, 2):
            raise CamViGError(f"depth_grid must be an even number from {GRID} to {FINEST_GRID}.")


@dataclass(frozen=True)
class Prediction:
    """The network's outputs for a batch of photos of h x w patches."""

    summary: Tensor
    """(B, h, w, cell_features) a vector for each patch."""
    coarse: Tensor
    """(B, 1, h, w) disparity as a linear function of the summary."""
    disparity: Tensor
    """(B, 1, H, W) inverse depth at the size of the pixels, with a median of about 1."""
    subject: Tensor | None = None
    """(B, 1, 8h, 8w) logits that a pixel belongs to the photo's subject."""


class DepthNetwork(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, config: DepthConfig) -> None:
        super().__init__()
        features, width, c = BACKBONES[config.backbone].features, config.width, config.channels
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_scale", torch.ones(features))
        self.project = nn.Linear(features, width)
        self.place = nn.Linear(2, width)  # the positional embedding
        self.neighbours = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1, groups=width) for _ in range(config.layers)
        )
        self.blocks = nn.ModuleList(Block(width, max(1, width // 32)) for _ in range(config.layers))
        self.summarise = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, config.cell_features))
        self.read_out = nn.Linear(config.cell_features, 1)

        # "Half" and "quarter" are shares of the decoder's resolution, which is 8 times the grid.
        self.pixels_half = _convolutions(12, 2 * c)
        self.pixels_quarter = nn.Sequential(nn.Conv2d(2 * c, 3 * c, 4, 2, 1), nn.GELU())
        self.unfold = nn.Linear(2 * width, 4 * 5 * c)
        self.quarter = _convolutions(8 * c + 1, 6 * c, 4 * c)
        self.half_size = _convolutions(6 * c, 3 * c, 2 * c)
        self.detail_quarter = nn.Conv2d(4 * c, 1, 3, padding=1)
        self.detail = nn.Conv2d(2 * c, 4, 3, padding=1)
        for layer in (self.read_out, self.detail_quarter, self.detail):
            for weight in layer.parameters():
                nn.init.zeros_(weight)
        self.outlines = _GuidedDoubling(4 * c, c) if config.upsampling == 16 else None
        self.maps = nn.ModuleDict(
            {"subject": _MaskHead(2 * width, c)} if "subject" in config.outputs else {}
        )

    def standardised(self, features: Tensor) -> Tensor:
        """Give each channel of DINOv2's features zero mean and about unit variance."""
        return (features - self.feature_mean) * self.feature_scale

    def forward(self, features: Tensor, pixels: Tensor) -> Prediction:
        """Predict from (B, h, w, c) standardised features and pixels of the output's size."""
        summary, context = self._encode(features)
        coarse = 1 + _in_float32(self.read_out, summary).permute(0, 3, 1, 2)

        contrast = pixels - pixels.mean((2, 3), keepdim=True)
        contrast = contrast / (contrast.std((1, 2, 3), keepdim=True) + _CONTRAST_FLOOR)
        reduced = F.avg_pool2d(contrast, 2) if self.outlines else contrast
        half = self.pixels_half(_channels_last(F.pixel_unshuffle(reduced, 2)))
        unfolded = F.pixel_shuffle(self.unfold(context).permute(0, 3, 1, 2), 2)
        disparity = _doubled(coarse)
        guides = [unfolded, self.pixels_quarter(half), (disparity - 1).to(half.dtype)]
        quarter = self.quarter(_channels_last(torch.cat(guides, 1)))
        disparity = _doubled(_doubled(disparity + self.detail_quarter(quarter)))
        decoded = self.half_size(torch.cat([_doubled(quarter), half], 1))
        disparity = disparity + F.pixel_shuffle(self.detail(decoded), 2)
        fine = torch.cat([decoded, half], 1)
        subject = self.maps["subject"](context, quarter, fine) if self.maps else None
        if self.outlines:
            disparity = self.outlines(disparity, fine, contrast)
        return Prediction(summary, coarse, disparity, subject)

    def centred(self, summary: Tensor) -> Tensor:
        """Shift one photo's (h, w, c) summary so that its median disparity is 1, as (hw, c).

        Camera travel is measured in median depths, so any other median gives a wrong speed.
        """
        vectors, direction = summary.flatten(0, 1), self.read_out.weight[0]
        offset = self.read_out(vectors).median()
        return vectors - offset * direction / (direction @ direction + 1e-9)

    def _encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Run the transformer. Return each patch's summary, and its context for the decoder."""
        positions = 2 * pixel_centres(features.shape[1], features.shape[2], features.device) - 1
        x = first = self.project(features) + _in_float32(self.place, positions)
        for neighbours, block in zip(self.neighbours, self.blocks, strict=True):
            x = x + neighbours(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            x = block(x.flatten(1, 2)).view_as(x)
        context = torch.cat([first, F.layer_norm(x, x.shape[-1:])], -1)
        return _in_float32(self.summarise, x), context


class _GuidedDoubling(nn.Module):
    """Doubles a disparity map's resolution, and lets the photo's pixels place its outlines.

    Each new pixel moves from its bilinear value towards the nearest or the farthest disparity
    around it, by a predicted share. So an outline can be one pixel wide, and cannot overshoot.
    """

    def __init__(self, decoded: int, channels: int) -> None:
        super().__init__()
        self.unfold = nn.Conv2d(decoded, 4 * channels, 1)
        self.hidden = _convolutions(12 + 4 + channels, 2 * channels, channels)
        self.shares = nn.Conv2d(channels, 4, 3, padding=1)
        for weight in self.shares.parameters():
            nn.init.zeros_(weight)

    def forward(self, disparity: Tensor, decoded: Tensor, pixels: Tensor) -> Tensor:
        window = 2 * _OUTLINE_RADIUS + 1, 1, _OUTLINE_RADIUS
        high, low = F.max_pool2d(disparity, *window), -F.max_pool2d(-disparity, *window)
        # Where each pixel lies within its step, for low steps and for high ones.
        gaps = torch.cat([high - disparity, disparity - low], 1).detach()
        steps = torch.cat([gaps / (high - low + least).detach() for least in (0.01, 0.2)], 1)
        guides = [F.pixel_shuffle(self.unfold(decoded), 2), F.pixel_unshuffle(pixels, 2), steps]
        hidden = self.hidden(_channels_last(torch.cat([x.to(decoded.dtype) for x in guides], 1)))
        share = F.pixel_shuffle(self.shares(hidden), 2).float().tanh()
        return _doubled(disparity).lerp(_doubled(high).where(share > 0, _doubled(low)), share.abs())


class _Upsampler(nn.Module):
    """Combines the transformer's context with the decoder's features, at a quarter resolution."""

    def __init__(self, context: int, decoded: int, channels: int) -> None:
        super().__init__()
        self.unfold = nn.Linear(context, 4 * channels)
        self.refine = nn.Conv2d(decoded, channels, 3, padding=1)

    def forward(self, context: Tensor, decoded: Tensor) -> Tensor:
        return F.pixel_shuffle(self.unfold(context).permute(0, 3, 1, 2), 2) + self.refine(decoded)


class _MaskHead(nn.Module):
    """Predicts one map of logits at the decoder's resolution."""

    def __init__(self, context: int, channels: int) -> None:
        super().__init__()
        self.head = _Upsampler(context, 4 * channels, channels + 1)
        self.mix = nn.Sequential(nn.Conv2d(5 * channels, 2 * channels, 1), nn.GELU())
        self.detail = nn.Conv2d(2 * channels, 4, 3, padding=1)
        assert self.detail.bias is not None
        nn.init.constant_(self.detail.bias, _SUBJECT_PRIOR)

    def forward(self, context: Tensor, quarter: Tensor, half: Tensor) -> Tensor:
        x = _doubled(self.head(context, quarter))
        detail = self.detail(self.mix(torch.cat([x[:, 1:], half], 1)))
        return _doubled(x[:, :1]) + F.pixel_shuffle(detail, 2)


def _convolutions(*channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(channels):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.GELU()]
    return nn.Sequential(*layers)


def _in_float32(layer: nn.Module, x: Tensor) -> Tensor:
    """Run a layer outside autocast. bfloat16 would round a smooth surface into terraces."""
    with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
        return layer(x.float())


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")
