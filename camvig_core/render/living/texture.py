"""Extracts the texture that drifts: a high-pass of a region's colours, continued beyond it.

Broad light and shade stay in place, as they must if the video is to loop.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import nearest, pool, push_pull, ramp, resize, scaled, shape_of, weighted_blur
from .regions import SIDE

# Each high-pass filter is a blur's sigma across and down, in sides of the picture.
HORIZON = (0.3, 0.0)
"""What is constant along rows, such as the horizon, stays in place."""
CLOUDS = (0.07, 0.07)
RIPPLES = (0.0, 0.02)
"""Ripples vary fast down the picture. Reflections are drawn out downwards, and so they stay."""
PAINTED = (0.03, 0.03)
"""Finer than for clouds, so that a waterfall keeps its shape while its spray moves."""
GRAIN = (0.012, 0.012)
"""Detail finer than this is mirrored across the region's outline, to continue the texture."""
GRAIN_FADE = (0.008, 0.025)
"""The mirrored grain fades in over this distance, since the rim has visible grain of its own."""
STRONGEST = 2.5
"""Detail over this many times the usual stays in place. On water it is a reflection's edge, and in
a painted region it is a rock that the brush strayed onto."""
WATER_SLOPE = (0.7, 1.4)
"""Water's disparity grows down the picture by this much per side of the picture. Sky's does not."""


def water_in(disparity: Tensor, region: Tensor) -> Tensor:
    """Return (h, w) in 0..1: where a moving region is water. Both maps are at a region's scale."""
    slope = (disparity.diff(dim=0, append=disparity[-1:]) * SIDE).clamp(0, 2 * WATER_SLOPE[1])
    return ramp(weighted_blur(slope, region + 1e-3, 0.02 * SIDE), *WATER_SLOPE)


def natural_texture(colour: Tensor, carried: Tensor, water: Tensor, side: float) -> Tensor:
    """Return the clouds and ripples of the `carried` pixels, as (H, W, 3) uint8 about 128."""
    size, shape, weight = shape_of(colour), shape_of(water), carried.float()
    sums, total = (_low_pass(x, HORIZON, side) for x in (colour * weight[..., None], weight))
    rest = push_pull(colour - resize(sums / (total[..., None] + 1e-6), size), carried)
    detail = _high_pass(rest, CLOUDS, side)
    if water.any():
        ripples = _clipped(_high_pass(rest, RIPPLES, side), (water + 1e-3) * pool(weight, shape))
        detail.lerp_(ripples, resize(water, size)[..., None])
    return _with_grain(detail, carried, side)


def painted_texture(colour: Tensor, carried: Tensor, side: float) -> Tensor:
    """Return the texture of a region that the user painted, which may flow in any direction."""
    detail = _high_pass(push_pull(colour, carried), PAINTED, side)
    weights = pool(carried.float(), scaled(shape_of(colour), SIDE / side))
    return _with_grain(_clipped(detail, weights), carried, side)


def _clipped(detail: Tensor, weights: Tensor) -> Tensor:
    """Limit detail to `STRONGEST` times its mean strength nearby, under the coarse `weights`."""
    usual = weighted_blur(pool(detail.abs(), shape_of(weights)).mean(2), weights, 0.08 * SIDE)
    most = resize(STRONGEST * usual + 1, shape_of(detail))[..., None]
    return detail.clamp_(-most, most)


def _with_grain(detail: Tensor, carried: Tensor, side: float) -> Tensor:
    """Add grain beyond the carried pixels, where `detail` is smooth, and store it as uint8."""
    distance, closest = nearest(carried)
    closest_row, closest_column = np.divmod(closest.int().numpy(), closest.shape[1])
    row, column = np.indices(closest.shape, np.int32, sparse=True)
    x, y = (2 * closest_column - column).astype("f4"), (2 * closest_row - row).astype("f4")
    grain = cv2.remap(_high_pass(detail, GRAIN, side).numpy(), x, y, cv2.INTER_NEAREST)
    detail.addcmul_(torch.from_numpy(grain), ramp(distance / side, *GRAIN_FADE)[..., None])
    return detail.add_(128.5).clamp_(0, 255).byte()


def _high_pass(values: Tensor, sigmas: tuple[float, float], side: float) -> Tensor:
    return resize(_low_pass(values, sigmas, side), shape_of(values)).neg_().add_(values)


def _low_pass(values: Tensor, sigmas: tuple[float, float], side: float) -> Tensor:
    """Blur a picture. For speed it is first shrunk until each sigma is two pixels, and stays so."""
    across, down = (max(1, side * sigma / 2) for sigma in sigmas)
    height, width = shape_of(values)
    small = pool(values, (max(1, round(height / down)), max(1, round(width / across))))
    blurred = cv2.GaussianBlur(small.numpy(), [11 if sigma else 1 for sigma in sigmas], 2.0)
    return torch.from_numpy(blurred).view_as(small)
