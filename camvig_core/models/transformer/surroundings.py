"""A small convolutional network that predicts the colours just beyond the photo's four borders.

The transformer takes the prediction as an input. The network does not depend on the camera, so one
crop of a photo trains all four sides, which is many times faster than learning it from clips.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID

SIDE = 64
"""The input's width and height, in pixels."""
CHANNELS = 64
DILATIONS = (1, 2, 4, 1)
"""Together they give a receptive field that reaches half way across the photo."""
BEYOND = 4
"""The tint is predicted this many tokens outwards from each border."""
OUTPUTS = 3 * BEYOND + 1
"""Three channels for each of those tints, and the log of their expected error."""
NEAR = 6
"""Tokens this close to a border receive the prediction for that border."""
UNIT = 0.03
"""The typical size of a predicted tint, where white is 1."""


class Surroundings(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, CHANNELS, SIDE // GRID, SIDE // GRID)
        self.layers = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=step, dilation=step) for step in DILATIONS
        )
        self.sides = nn.ModuleList(nn.Linear(2 * CHANNELS, OUTPUTS) for _ in range(4))
        self.linear = nn.Linear(2 * OUTPUTS, width, bias=False)

    def predict(self, pixels: Tensor) -> Tensor:
        """Return (B, 4, 16, 13) outputs along the left, right, top and bottom borders.

        `pixels` is (B, 64, 64, 3), from 0 to 1.
        """
        contrast = 4 * (pixels - pixels.mean((1, 2), keepdim=True))
        x = self.patches(contrast.permute(0, 3, 1, 2))
        for layer in self.layers:
            x = x + layer(F.gelu(x))
        rims = x[..., :2], x[..., -2:], x.mT[..., :2], x.mT[..., -2:]
        sides = zip(self.sides, rims, strict=True)
        return torch.stack([side(rim.transpose(1, 2).flatten(2)) for side, rim in sides], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the (B, 256, width) embedding of the predictions for each token's near borders."""
        left, right, top, bottom = self.predict(pixels)[:, :, :, None].unbind(1)
        first = (torch.arange(GRID, device=pixels.device) < NEAR)[:, None]
        across, down = (a * first + b * first.flip(0) for a, b in ((left, right), (top, bottom)))
        return self.linear(torch.cat([across, down.transpose(1, 2)], -1).flatten(1, 2))
