"""The part of a moving region's colours that drifts. Its broad light and shade stay in place, as
they must in a loop, and so do a horizon and what still water mirrors."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import mean_about, nearest, pool, push_pull, ramp, resize, shape_of
from .regions import SIDE

ROWS, SKY, WATER = (0.3, 0.0), (0.07, 0.07), (0.0, 0.02)
"""Across and down, in sides of the picture: what is smooth over this much stays. Reflections are
drawn out downwards, and ripples across."""
RIPPLE = 2.5
"""On water, what exceeds this many times the usual detail is a reflection's edge, and stays."""
LEVEL = (0.7, 1.4)
"""Disparity to a side of the picture: what comes nearer this fast going down it is water."""
GRAIN = 0.012
"""Behind still things, detail finer than this is mirrored in from the outline."""
RIM = (0.008, 0.025)
"""It fades in over this distance: the rim shows in the photo, and has a grain of its own."""


def water_in(disparity: Tensor, region: Tensor) -> Tensor:
    """(h, w) in 0..1, from maps with `SIDE` pixels to the picture's side."""
    slope = (disparity.diff(dim=0, append=disparity[-1:]) * SIDE).clamp(0, 2 * LEVEL[1])
    return ramp(mean_about(slope, region + 1e-3, 0.02 * SIDE), *LEVEL)


def drifting(colour: Tensor, carried: Tensor, water: Tensor, side: float) -> Tensor:
    """(H, W, 3) uint8 about 128, from the boolean `carried` pixels, and continued beyond them."""
    size, shape, weight = shape_of(colour), shape_of(water), carried.float()
    sums, total = (_smoothed(x, ROWS, side) for x in (colour * weight[..., None], weight))
    rest = push_pull(colour - resize(sums / (total[..., None] + 1e-6), size), carried)

    def finer_than(values: Tensor, reach: tuple[float, float]) -> Tensor:
        return values - resize(_smoothed(values, reach, side), size)

    detail = finer_than(rest, SKY)
    if water.any():
        ripples, shown = finer_than(rest, WATER), (water + 1e-3) * pool(weight, shape)
        usual = mean_about(pool(ripples.abs(), shape).mean(2), shown, 0.08 * SIDE)
        most = resize(RIPPLE * usual + 1, size)[..., None]
        detail.lerp_(ripples.clamp_(-most, most), resize(water, size)[..., None])

    distance, closest = nearest(carried)
    grain = finer_than(detail, (GRAIN, GRAIN)).numpy()
    mirrored = torch.from_numpy(cv2.remap(grain, *_beyond(closest), cv2.INTER_NEAREST))
    detail.addcmul_(mirrored, ramp(distance / side, *RIM)[..., None])
    return detail.add_(128.5).clamp_(0, 255).byte()


def _smoothed(values: Tensor, reach: tuple[float, float], side: float) -> Tensor:
    """Blurred by so much across and down, and as small as that allows."""
    across, down = (max(1, side * each / 2) for each in reach)
    small = pool(
        values, (max(1, round(len(values) / down)), max(1, round(values.shape[1] / across)))
    )
    blurred = cv2.GaussianBlur(small.numpy(), [11 if each else 1 for each in reach], 2.0)
    return torch.from_numpy(blurred).view_as(small)


def _beyond(closest: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the column and row as far beyond the one with that flat index."""
    down, across = np.divmod(closest.int().numpy(), closest.shape[1])
    rows, columns = np.indices(closest.shape, np.int32, sparse=True)
    return (2 * across - columns).astype(np.float32), (2 * down - rows).astype(np.float32)
