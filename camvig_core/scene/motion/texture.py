"""The part of a moving region's colours that drifts. Its broad light and shade stay in place, as
they must in a loop, and so do a horizon and what still water mirrors."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...raster import nearest, pool, ramp, resize, shape_of, spread
from .regions import SIDE, mean_about

ROWS, SKY, WATER = (0.3, 0.0), (0.07, 0.07), (0.0, 0.02)
"""Across and down, in sides of the picture: what is smooth over this much stays. Reflections are
drawn out downwards, and ripples across."""
RIPPLE = 2.5
"""On water, what exceeds this many times the usual detail is a reflection's edge, and stays."""
LEVEL = (0.7, 1.4)
"""Disparity to a side of the picture: what comes nearer this fast going down it is water."""
GRAIN = 0.012
"""Behind still things, detail finer than this is mirrored in from the outline."""


def water_in(disparity: Tensor, region: Tensor) -> Tensor:
    """(h, w) in 0..1, from maps with `SIDE` pixels to the picture's side."""
    slope = (disparity.diff(dim=0, append=disparity[-1:]) * SIDE).clamp(0, 2 * LEVEL[1])
    return ramp(mean_about(slope, region + 1e-3, 0.02 * SIDE), *LEVEL)


def drifting(colour: Tensor, carried: Tensor, water: Tensor, side: float) -> Tensor:
    """(H, W, 3) uint8 about 128, from the boolean `carried` pixels, and continued beyond them."""
    size, shape, weight = shape_of(colour), shape_of(water), carried.float()
    share = pool(weight, shape)

    def without(values: Tensor, reach: tuple[float, float]) -> Tensor:
        across, down = (max(1, side * each / 2) for each in reach)
        small = max(1, round(size[0] / down)), max(1, round(size[1] / across))
        sums, total = (_blurred(pool(x, small), reach) for x in (values, weight))
        return (values - resize(sums / (total[..., None] + 1e-6), size)).mul_(weight[..., None])

    rest = without(colour * weight[..., None], ROWS)
    detail = without(rest, SKY)
    if water.any():
        ripples = without(rest, WATER)
        usual = mean_about(pool(ripples.abs(), shape).mean(2), water + 1e-3, 0.08 * SIDE)
        usual /= mean_about(share, water + 1e-3, 0.08 * SIDE) + 1e-3
        most = resize(RIPPLE * usual + 1, size)[..., None]
        detail.lerp_(ripples.clamp_(-most, most), resize(water, size)[..., None])

    grain = cv2.remap(
        without(detail, (GRAIN, GRAIN)).numpy(), _mirrored(carried), None, cv2.INTER_NEAREST
    )
    whole = spread(detail, carried).addcmul_(torch.from_numpy(grain), 1 - weight[..., None])
    return whole.add_(128.5).clamp_(0, 255).byte()


def _blurred(values: Tensor, reach: tuple[float, float]) -> Tensor:
    """Over two pixels, along each axis that has any reach."""
    blurred = cv2.GaussianBlur(values.numpy(), [11 if each else 1 for each in reach], 2.0)
    return torch.from_numpy(blurred).view_as(values)


def _mirrored(marked: Tensor) -> np.ndarray:
    """(H, W, 2) for each pixel, the one that is as far beyond the closest marked one."""
    down, across = np.divmod(nearest(marked)[1].int().numpy(), marked.shape[1])
    rows, columns = np.indices(marked.shape, np.int32, sparse=True)
    return np.dstack([2 * across - columns, 2 * down - rows]).astype(np.float32)
