"""Packs a few scalar-quantised values into one token, as the digits of an 18-bit number."""

import math

import torch
from torch import Tensor, nn


def split(tokens: Tensor, levels: tuple[int, ...]) -> Tensor:
    """Unpack (...) tokens into (..., digits), the least significant first."""
    return torch.stack([tokens // math.prod(levels[:i]) % n for i, n in enumerate(levels)], -1)


def join(digits: Tensor, levels: tuple[int, ...]) -> Tensor:
    """Pack (..., digits) into (...) tokens. Digit i is below `levels[i]`."""
    return torch.stack([digits[..., i] * math.prod(levels[:i]) for i in range(len(levels))]).sum(0)


class Digits(nn.Module):
    """A companded scalar quantiser for each digit of a token.

    A digit's values are evenly spaced near zero, and a fixed ratio apart beyond its knee. They
    reach to its limit on either side, and zero is exact.
    """

    knees: Tensor
    steps: Tensor
    middles: Tensor

    def __init__(
        self, levels: tuple[int, ...], knees: tuple[float, ...], limits: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.levels = levels
        steps = [
            2 * math.asinh(limit / knee) / n
            for n, knee, limit in zip(levels, knees, limits, strict=True)
        ]
        self.register_buffer("knees", torch.tensor(knees))
        self.register_buffer("steps", torch.tensor(steps))
        self.register_buffer("middles", torch.tensor([n / 2 for n in levels]))

    def value_at(self, digits: Tensor) -> Tensor:
        """Dequantise (..., digits). A half gives the boundary between two neighbouring values."""
        return self.knees * torch.sinh((digits - self.middles) * self.steps)

    def values(self, tokens: Tensor) -> Tensor:
        return self.value_at(split(tokens, self.levels))

    def tokens(self, values: Tensor) -> Tensor:
        digits = (torch.asinh(values / self.knees) / self.steps + self.middles).round()
        return join(digits.clamp(min=0).minimum(2 * self.middles - 1).long(), self.levels)


def photo_digits() -> Digits:
    """Return the quantiser of a cell's red, green and blue, each less one half."""
    return Digits((64, 64, 64), knees=(1, 1, 1), limits=(0.5, 0.5, 0.5))


def video_digits() -> Digits:
    """Return the quantiser of a cell's x and y displacement and one channel of its tint.

    Displacements are in fractions of the picture.
    """
    return Digits((128, 128, 16), knees=(0.04, 0.04, 0.02), limits=(0.75, 0.75, 0.35))
