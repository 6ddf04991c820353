"""Enlarging our depth network's output to a scene's resolution, guided by the photo.

The network reads patches of 14 pixels, so spires, poles and legs come out partly sunk into what is
behind them. Before a plain backdrop, such as a clear sky, colour tells the two apart exactly.
"""

import math

import cv2
import torch
from torch import Tensor

from ..image.raster import blur, components, dilate, erode, nearest, resize, shape_of
from ..scene.survey import border_pixels

PLAIN = 13
"""A pixel is plain if its neighbours differ by fewer than this many levels."""
DISTINCT = 32
"""What differs from the backdrop by fewer levels is a mark on it, such as a cloud or a ripple."""
SMALLEST_BACKDROP = 0.02
"""A backdrop covers at least this share of the picture, and lies largely in its far half."""
THIN = 0.016
"""A part is thin, or a rim, if it lies within this share of the side from the backdrop."""
WIDEST = 0.3
"""A thin part that is wider than this share of the side is a horizon or a cloud."""


def upsampled(coarse: Tensor, picture: Tensor) -> Tensor:
    """Return the disparity at the size of an (h, w, 3) uint8 picture.

    Before a plain backdrop, rims and thin parts take the disparity of what they belong to.
    """
    disparity = resize(coarse, shape_of(picture))
    side = math.sqrt(disparity.numel())
    backdrop, radius = _backdrop(disparity, picture), math.ceil(THIN * side)
    solid = ~dilate(backdrop, radius)
    if not (backdrop.any() and solid.any()):
        return disparity
    colours = picture.flatten(0, 1).short()
    contrast = (picture - colours[nearest(backdrop)[1]]).abs().amax(2)
    things = dilate(contrast > DISTINCT, 2) & ~backdrop | solid
    rims = dilate(solid, radius + 1) & things
    disparity = disparity.maximum(disparity.take(nearest(solid)[1])).where(rims, disparity)
    # Each thin part moves as one, with the nearest point at which it joins a rim.
    parts, boxes = components(things & ~rims)
    joins = dilate(disparity * rims, 1).flatten()
    levels = torch.zeros(len(boxes)).scatter_reduce(0, parts.flatten(), joins, "amax")
    levels *= boxes[:, cv2.CC_STAT_WIDTH] < WIDEST * side
    levels[border_pixels(parts)] = 0  # a line that runs out of the picture may be on the backdrop
    return disparity.maximum(levels[parts] * (parts > 0))


def _backdrop(disparity: Tensor, picture: Tensor) -> Tensor:
    soft = blur(picture, 0.7)
    plain = erode((dilate(soft, 1) - erode(soft, 1)).amax(2) < PLAIN, 1)
    regions, boxes = components(plain)
    areas, far = boxes[:, cv2.CC_STAT_AREA], plain & (disparity <= disparity.median())
    far_areas = regions.flatten().bincount(far.flatten().float())
    return ((areas > SMALLEST_BACKDROP * plain.numel()) & (far_areas > 0.4 * areas))[regions]
