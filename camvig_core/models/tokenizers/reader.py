"""The anchored tokenizer's view of the photo. It never sees a camera."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...camera.projection import pixel_centres
from ..transformer.blocks import Block
from .dino import FEATURES


@dataclass(frozen=True)
class Reading:
    cells: Tensor
    """(B, h, w, features) a summary of each cell."""
    coarse: Tensor
    """(B, 1, h, w) nearness read linearly off the cells, which is what trains them."""
    guide: Tensor
    """(B, 1, 8h, 8w) the same with outlines and slopes."""


def _convolutions(*channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(channels):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.GELU()]
    return nn.Sequential(*layers)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


class PhotoReader(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, width: int, layers: int, cell_features: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(FEATURES))
        self.register_buffer("feature_scale", torch.ones(FEATURES))
        self.project = nn.Linear(FEATURES, width)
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

    def standardised(self, features: Tensor) -> Tensor:
        return (features - self.feature_mean) * self.feature_scale

    def summary(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The cells, and the guide's context, from (B, h, w, 1536) standardised features."""
        rows, columns = features.shape[1:3]
        x = first = self.project(features) + self.place(
            2 * pixel_centres(rows, columns, features.device) - 1
        )
        for neighbours, block in zip(self.neighbours, self.blocks, strict=True):
            x = x + neighbours(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            x = block(x.flatten(1, 2)).view_as(x)
        return self.summarise(x), torch.cat([first, F.layer_norm(x, x.shape[-1:])], -1)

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
        guide = _doubled(coarse)
        stacked = torch.cat([unfolded, self.pixels_quarter(half), guide - 1], 1)
        x = self.quarter(stacked.contiguous(memory_format=torch.channels_last))
        guide = _doubled(_doubled(guide + self.detail_quarter(x)))
        x = self.half_size(torch.cat([_doubled(x), half], 1))
        return Reading(cells, coarse, guide + F.pixel_shuffle(self.detail(x), 2))
