"""What lies around each cell of the photo, which is what a fill has to continue."""

from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID

SIDE = 64
"""Of the pixels that it reads."""
CHANNELS = 64
DILATIONS = (1, 2, 4, 1)
"""Together they reach half way across the photo."""


class Surroundings(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, CHANNELS, SIDE // GRID, SIDE // GRID)
        self.layers = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=step, dilation=step) for step in DILATIONS
        )
        self.linear = nn.Linear(CHANNELS, width, bias=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 256, width) from (B, 64, 64, 3) in 0..1."""
        contrast = 4 * (pixels - pixels.mean((1, 2), keepdim=True))
        x = self.patches(contrast.permute(0, 3, 1, 2))
        for layer in self.layers:
            x = x + layer(F.gelu(x))
        return self.linear(x.flatten(2).mT)
