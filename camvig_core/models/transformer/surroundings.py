"""A first guess at what lies beyond the photo's border, which the transformer's fills start from.

It knows no camera, so one crop teaches it all four sides, many times faster than clips would.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID

SIDE = 64
"""Of the pixels that it reads."""
CHANNELS = 64
DILATIONS = (1, 2, 4, 1)
"""Together they reach half way across the photo."""
BEYOND = 4
"""It guesses the tint this many cells outwards."""
TOLD = 3 * BEYOND + 1
"""Those tints' three channels, and the log of their likely error."""
NEAR = 6
"""Cells this close to a border are told what lies beyond it."""
UNIT = 0.03
"""A typical guess, in brightness."""


class Surroundings(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, CHANNELS, SIDE // GRID, SIDE // GRID)
        self.layers = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=step, dilation=step) for step in DILATIONS
        )
        self.sides = nn.ModuleList(nn.Linear(2 * CHANNELS, TOLD) for _ in range(4))
        self.linear = nn.Linear(2 * TOLD, width, bias=False)

    def guesses(self, pixels: Tensor) -> Tensor:
        """(B, 4, 16, 13) along the left, right, top and bottom of (B, 64, 64, 3) in 0..1."""
        contrast = 4 * (pixels - pixels.mean((1, 2), keepdim=True))
        x = self.patches(contrast.permute(0, 3, 1, 2))
        for layer in self.layers:
            x = x + layer(F.gelu(x))
        rims = x[..., :2], x[..., -2:], x.mT[..., :2], x.mT[..., -2:]
        sides = zip(self.sides, rims, strict=True)
        return torch.stack([side(rim.transpose(1, 2).flatten(2)) for side, rim in sides], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 256, width)"""
        left, right, top, bottom = self.guesses(pixels)[:, :, :, None].unbind(1)
        first = (torch.arange(GRID, device=pixels.device) < NEAR)[:, None]
        across, down = (a * first + b * first.flip(0) for a, b in ((left, right), (top, bottom)))
        return self.linear(torch.cat([across, down.transpose(1, 2)], -1).flatten(1, 2))
