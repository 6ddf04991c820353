"""Hair, fur and fingertips that lie just outside a cliff, and belong to what stands on it."""

import torch
from torch import Tensor

from ..raster import blur, dilate, ramp, resize, scaled, shape_of

FRINGE = 7
"""Pixels beyond a cliff in which they are looked for."""


def fringe(colours: Tensor, near: Tensor, far: Tensor) -> Tensor:
    """(H, W) how much of each pixel just outside the `near` mask should travel with it.

    That is as much as its colour stands out from the background, towards the object's. `far` marks
    the background close to cliffs.
    """
    zone = dilate(near, FRINGE - 1)
    behind, spread = _statistics(colours, (dilate(far, FRINGE) - zone).clamp(min=0))
    towards = _statistics(colours, near)[0] - behind
    offset, ones = colours - behind, colours.new_ones(3)
    mixture = (offset * towards) @ ones / (towards.square() @ ones + 0.01)
    surprise = offset.square() @ ones / (spread + 0.002)
    matte = ramp(mixture, 0.1, 0.55) * ramp(surprise, 1, 4)
    matte *= blur(zone, 1.0) * far
    # It laps onto the object, or a hairline would show between the two.
    return blur(torch.maximum(matte, dilate(matte, 2) * near), 0.6)


def _statistics(colours: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The (H, W, 3) mean and (H, W) variance of the masked colours nearby."""
    powers = torch.dstack([colours, colours.square() @ colours.new_ones(3)]) * mask[..., None]
    small = scaled(shape_of(mask), 1 / 4)
    sums, weight = (blur(resize(part, small), FRINGE / 4) for part in (powers, mask))
    means = sums / weight[..., None].clamp(min=1e-6)
    means[..., 3] = (means[..., 3] - means[..., :3].square().sum(-1)).clamp(min=0)
    means = resize(means, shape_of(mask))
    return means[..., :3], means[..., 3]
