"""The depth network: from DINOv2's view of a photo to its disparity, edges and subject.

It never sees a camera.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...image.raster import pixel_centres
from ..blocks import Block

OUTPUTS = ("disparity", "edges", "subject", "embedding")
EMBEDDING = 16


@dataclass(frozen=True)
class Reading:
    cells: Tensor
    """(B, h, w, features) a summary of each cell."""
    coarse: Tensor
    """(B, 1, h, w) disparity read linearly off the cells, which is what trains them."""
    disparity: Tensor
    """(B, 1, 8h, 8w) the same with outlines and slopes."""
    edges: Tensor | None = None
    """(B, 1, 8h, 8w) logits that one thing hides another."""
    subject: Tensor | None = None
    """(B, 1, 8h, 8w) logits."""
    embedding: Tensor | None = None
    """(B, 16, 2h, 2w) unit vectors, alike within one thing and square to those of others."""


def _convolutions(*channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(channels):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.GELU()]
    return nn.Sequential(*layers)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


class _Head(nn.Module):
    """A map of twice the cells' resolution, from the trunk and from the decoder."""

    def __init__(self, context: int, decoded: int, channels: int) -> None:
        super().__init__()
        self.unfold = nn.Linear(context, 4 * channels)
        self.refine = nn.Conv2d(decoded, channels, 3, padding=1)

    def forward(self, context: Tensor, decoded: Tensor) -> Tensor:
        return F.pixel_shuffle(self.unfold(context).permute(0, 3, 1, 2), 2) + self.refine(decoded)


class _FineHead(nn.Module):
    """One map of eight times the cells' resolution."""

    def __init__(self, context: int, channels: int) -> None:
        super().__init__()
        self.head = _Head(context, 4 * channels, channels + 1)
        self.mix = nn.Sequential(nn.Conv2d(5 * channels, 2 * channels, 1), nn.GELU())
        self.detail = nn.Conv2d(2 * channels, 4, 3, padding=1)
        assert self.detail.bias is not None
        nn.init.constant_(self.detail.bias, -2.5)  # most pixels are neither edge nor subject

    def forward(self, context: Tensor, quarter: Tensor, half: Tensor) -> Tensor:
        x = _doubled(self.head(context, quarter))
        detail = self.detail(self.mix(torch.cat([x[:, 1:], half], 1)))
        return _doubled(x[:, :1]) + F.pixel_shuffle(detail, 2)


class DepthNetwork(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(
        self,
        features: int,
        width: int,
        layers: int,
        cell_features: int,
        channels: int,
        outputs: tuple[str, ...],
    ) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_scale", torch.ones(features))
        self.project = nn.Linear(features, width)
        self.place = nn.Linear(2, width)
        self.neighbours = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1, groups=width) for _ in range(layers)
        )
        self.blocks = nn.ModuleList(Block(width, max(1, width // 32)) for _ in range(layers))
        self.summarise = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, cell_features))
        self.read_out = nn.Linear(cell_features, 1)

        c = channels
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
        self.maps = nn.ModuleDict(
            {name: _FineHead(2 * width, c) for name in ("edges", "subject") if name in outputs}
        )
        self.embed = _Head(2 * width, 4 * c, EMBEDDING) if "embedding" in outputs else None

    def standardised(self, features: Tensor) -> Tensor:
        return (features - self.feature_mean) * self.feature_scale

    def summary(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The cells, and the decoder's context, from (B, h, w, c) standardised features."""
        rows, columns = features.shape[1:3]
        x = first = self.project(features) + self.place(
            2 * pixel_centres(rows, columns, features.device) - 1
        )
        for neighbours, block in zip(self.neighbours, self.blocks, strict=True):
            x = x + neighbours(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            x = block(x.flatten(1, 2)).view_as(x)
        return self.summarise(x), torch.cat([first, F.layer_norm(x, x.shape[-1:])], -1)

    def levelled(self, cells: Tensor) -> Tensor:
        """One photo's (h, w, features) cells as (hw, features), shifted to read a median disparity
        of just 1. Travel is in median depths, so any other level is a wrong speed."""
        cells, direction = cells.flatten(0, 1), self.read_out.weight[0]
        return cells - self.read_out(cells).median() * direction / (direction @ direction + 1e-9)

    def forward(self, features: Tensor, pixels: Tensor) -> Reading:
        """`pixels` is the same photo as (B, 3, 8h, 8w)."""
        cells, context = self.summary(features)
        coarse = 1 + self.read_out(cells).permute(0, 3, 1, 2)

        contrast = pixels - pixels.mean((2, 3), keepdim=True)
        contrast = contrast / (contrast.std((1, 2, 3), keepdim=True) + 0.05)
        half = self.pixels_half(
            F.pixel_unshuffle(contrast, 2).contiguous(memory_format=torch.channels_last)
        )
        unfolded = F.pixel_shuffle(self.unfold(context).permute(0, 3, 1, 2), 2)
        disparity = _doubled(coarse)
        stacked = torch.cat([unfolded, self.pixels_quarter(half), disparity - 1], 1)
        quarter = self.quarter(stacked.contiguous(memory_format=torch.channels_last))
        disparity = _doubled(_doubled(disparity + self.detail_quarter(quarter)))
        x = self.half_size(torch.cat([_doubled(quarter), half], 1))
        fine = torch.cat([x, half], 1)
        return Reading(
            cells,
            coarse,
            disparity + F.pixel_shuffle(self.detail(x), 2),
            embedding=F.normalize(self.embed(context, quarter)) if self.embed else None,
            **{name: head(context, quarter, fine) for name, head in self.maps.items()},
        )
