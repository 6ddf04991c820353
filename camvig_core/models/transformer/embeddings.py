"""The layers that turn video tokens, their neighbours and camera tokens into transformer inputs."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import CODE_BITS, GRID
from ...image.raster import pixel_centres
from ..blocks import random_parameter
from ..codec import codec
from ..tokenizers.digits import Digits
from ..tokenizers.lfq import to_codes
from .heads import UNIT


class ValueEmbedding(nn.Module):
    """Embeds an anchored token as a linear function of its digits' values."""

    def __init__(self, digits: Digits, width: int) -> None:
        super().__init__()
        self.digits = digits
        self.linear = nn.Linear(len(digits.levels), width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.linear(self.digits.values(tokens) / (3 * UNIT))


class BitEmbedding(nn.Module):
    """Embeds a lookup-free token as a linear function of its bits, plus a table for each half."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(CODE_BITS, width, bias=False)
        self.tables = nn.Parameter(torch.zeros(2, 1 << CODE_BITS // 2, width))

    def forward(self, tokens: Tensor) -> Tensor:
        codes = self.tables.shape[1]
        low = F.embedding(tokens % codes, self.tables[0])
        high = F.embedding(tokens // codes, self.tables[1])
        return self.linear(to_codes(tokens)) + low + high


class CameraPrefix(nn.Module):
    """Embeds the (B, 424, 4) code vectors of the camera tokens, with their positions."""

    def __init__(self, linear: nn.Linear, scaled: bool) -> None:
        super().__init__()
        self.linear, width = linear, linear.out_features
        self.positional_embedding = random_parameter(codec.TOKENS, width, 0.3)
        self.positional_scale = None
        if scaled:
            # The scales start as sine waves, so uniform attention yields the waveform's spectrum.
            cycles = torch.linspace(0, 1, codec.STEPS)[:, None] * torch.linspace(0, 4, width)
            self.positional_scale = nn.Parameter((math.tau * cycles).sin().repeat(codec.LEVELS, 1))

    def forward(self, camera: Tensor) -> Tensor:
        x = self.linear(camera)
        if self.positional_scale is not None:
            x = x * self.positional_scale
        return x + self.positional_embedding


class NearbyEmbedding(nn.Module):
    """Embeds the bits of the tokens within `radius` of each position."""

    def __init__(self, radius: int, width: int) -> None:
        super().__init__()
        self.radius = radius
        self.linear = nn.Linear((2 * radius + 1) ** 2 * CODE_BITS, width, bias=False)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Return (B, frames, n, width) for (B, frames, 256) tokens and (B, n) positions."""
        return self.linear(_bits_around(tokens, self.radius, positions))


class GatedNearby(nn.Module):
    """Adds a token's neighbours to its hidden state, through a gate that the state controls.

    It runs after the first block. By then the state has attended to the camera tokens, so the gate
    can choose which side to copy from.
    """

    def __init__(self, radius: int, channels: int, width: int) -> None:
        super().__init__()
        self.radius, bits = radius, (2 * radius + 1) ** 2 * CODE_BITS
        self.earlier = nn.Linear(bits, channels, bias=False)
        self.photo = nn.Linear(bits, channels, bias=False)
        self.norm = nn.LayerNorm(width)
        self.slopes = nn.Linear(width, 2 * width, bias=False)
        nn.init.zeros_(self.slopes.weight)
        self.gate = nn.Linear(width, channels)
        self.shrink = nn.Linear(channels, width, bias=False)

    def neighbours(self, earlier: Tensor, photo: Tensor, positions: Tensor) -> Tensor:
        """Embed the neighbours of (B, n) positions in (B, frames, 256) tokens and in the photo.

        The result is (B, frames * n, channels + 2). Its last two channels are the token's x and y.
        """
        earlier, photo = (
            _bits_around(x, self.radius, positions) for x in (earlier, photo[:, None])
        )
        x = self.earlier(earlier) + self.photo(photo)
        centres = (2 * pixel_centres(GRID, GRID, x.device).flatten(0, 1) - 1).to(x.dtype)
        return torch.cat([x, centres[positions[:, None]].expand(*x.shape[:3], 2)], 3).flatten(1, 2)

    def forward(self, states: Tensor, neighbours: Tensor) -> Tensor:
        # A dolly is a slide whose direction varies linearly across the picture. Giving the gate
        # that product with x and y lets it reuse what it has learnt from slides.
        x, across, down = self.norm(states), neighbours[..., -2:-1], neighbours[..., -1:]
        slopes = self.slopes(x).chunk(2, -1)
        gate = self.gate(x + across * slopes[0] + down * slopes[1])
        return states + self.shrink(gate * neighbours[..., :-2])


def _bits_around(tokens: Tensor, radius: int, positions: Tensor) -> Tensor:
    steps = torch.arange(-radius, radius + 1, device=tokens.device)
    lines = (torch.arange(GRID, device=tokens.device)[:, None] + steps).clamp(0, GRID - 1)
    around = tokens[..., GRID * lines[:, None, :, None] + lines[:, None]].flatten(4).flatten(2, 3)
    return to_codes(around.take_along_dim(positions[:, None, :, None], 2)).flatten(3)
