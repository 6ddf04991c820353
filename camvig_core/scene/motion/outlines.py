"""A moving region's outline, pixel by pixel: what may be carried along, and where that shows."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ...raster import blur, dilate, erode, pool, quantise, ramp, resize, shape_of, spread
from .regions import SIDE, mean_about

SURE = 0.5
THIN = 0.006
"""Of the picture's side: half the width of the widest wire, mast or bird that a region may hold."""
DARKER, BRIGHTER, WIRE = (20.0, 6.0), (30.0, 8.0), (4.0, 4.0)
"""These differ from what is about them by so many levels, plus so many times what is usual there.
Wisps and glints are bright, so more is asked of a bright one, and less of a long dark one."""
LONG = 0.06
ALIKE = (7.0, 2.0)
"""Beside an outline, a colour this close to the region's, counted the same way, is the region's."""


@dataclass(frozen=True)
class Outline:
    carried: Tensor
    """(H, W) boolean. It keeps clear of all that is still, so that none of that is dragged."""
    matte: Tensor
    """(H, W) uint8, which reaches right up to it, so that it has no halo."""

    @classmethod
    def of(cls, colour: Tensor, region: Tensor, side: float) -> "Outline":
        """Of an (H, W, 3) uint8 picture with sides of about `side`, and its coarse region."""
        size, shape, sure = shape_of(colour), shape_of(region), region > SURE
        grey = cv2.cvtColor(colour.numpy(), cv2.COLOR_RGB2GRAY)
        median = cv2.medianBlur(grey, 2 * max(2, round(THIN * side)) + 1)
        fine = torch.from_numpy(grey.astype(np.int16) - median).float()
        usual = resize(mean_about(pool(fine.abs(), shape), sure.float(), 0.05 * SIDE), size)
        thin = (-fine > DARKER[0] + DARKER[1] * usual) | (fine > BRIGHTER[0] + BRIGHTER[1] * usual)
        thin |= _long(-fine > WIRE[0] + WIRE[1] * usual, LONG * side)
        within = inner(sure, size)
        carried = within & ~dilate(thin, 1)

        share, values = pool(carried.float(), shape), colour.float()
        expected = spread(values, carried)
        mean = mean_about(pool(expected, shape), share[..., None], 2.0)
        varied = mean_about((pool(expected, shape) - mean).abs().amax(2), share, 3.0)
        tolerance = ALIKE[0] + ALIKE[1] * (usual + resize(varied, size))
        alike = 1 - ramp(values.sub_(expected).abs_().amax(2) / tolerance, 1, 3)
        matte = alike * resize(ramp(blur(dilate(sure, 2).float(), 1.0), 0.3, 0.95), size)
        carried |= erode((matte > 0.95) & ~thin, 1)
        return cls(carried, quantise(matte.maximum(within)))


def _long(marked: Tensor, length: float) -> Tensor:
    _, lines, statistics, _ = cv2.connectedComponentsWithStats(dilate(marked, 1).byte().numpy())
    return marked & torch.from_numpy((np.hypot(*statistics[:, 2:4].T) > length).take(lines))


def inner(region: Tensor, size: tuple[int, int]) -> Tensor:
    """A coarse boolean region at that size, less its rim."""
    return resize(quantise(blur(region.float(), 0.7)), size) > 215
