"""A moving region's outline, pixel by pixel: what may be carried along, and where that shows."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import (
    blur,
    dilate,
    erode,
    mean_about,
    pool,
    push_pull,
    quantise,
    ramp,
    resize,
    shape_of,
)
from .regions import SIDE

SURE = 0.5
THIN = 0.006
"""Of the picture's side: half the width of the widest wire, mast or bird that a region may hold."""
DARKER, BRIGHTER, WIRE = (20.0, 7.0), (30.0, 9.0), (4.0, 5.0)
"""These differ from what is about them by so many levels, plus so many times what is usual there.
Wisps and glints are bright, so more is asked of a bright one, and less of a long dark one."""
LONG = 0.06
SCRAP = (6.0, 7.0)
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
        usual = _usual(fine.abs(), sure)
        thin = (-fine > DARKER[0] + DARKER[1] * usual) | (fine > BRIGHTER[0] + BRIGHTER[1] * usual)
        thin |= _long(-fine > WIRE[0] + WIRE[1] * usual, LONG * side)
        within = inner(sure, size)
        carried = within & ~dilate(thin, 1)

        share, values = pool(carried.float(), shape), colour.float()
        expected = push_pull(values, carried)
        mean = mean_about(pool(expected, shape), share[..., None], 2.0)
        varied = mean_about((pool(expected, shape) - mean).abs().amax(2), share, 3.0)
        least = ALIKE[0] + ALIKE[1] * usual
        still = resize(quantise(push_pull(pool(colour, shape) / 255, ~dilate(sure, 1))), size)
        from_still = (values - still).abs_().amax(2).add_(least)
        apart = values.sub_(expected).abs_().amax(2)
        matte = 1 - ramp(apart / (least + ALIKE[1] * resize(varied, size)), 1, 3)
        matte *= 1 - ramp(apart / from_still, 0.4, 1)
        matte = blur(matte, max(0.5, side / 800)).minimum(matte + 0.25)
        matte *= resize(ramp(blur(dilate(sure, 2).float(), 1.0), 0.3, 0.95), size)
        carried |= erode((matte > 0.9) & (apart < least) & ~thin, max(1, round(side / 400)))
        # A region that ends at no outline fades out.
        fade = resize(ramp(blur(dilate(region, 4), 1.5), SURE, 0.8), size)
        return cls(carried, quantise(matte.maximum(within).mul_(fade)))


def is_tame(colour: Tensor, shown: Tensor, side: float) -> Tensor:
    """(H, W) true where a picture is about as smooth as over the coarse boolean `shown` nearby.
    A fill of the sky may hold scraps of a roof, which must not sail out from behind it."""
    grey = torch.from_numpy(cv2.cvtColor(colour.numpy(), cv2.COLOR_RGB2GRAY)).float()
    rough = (grey - blur(grey, max(1, THIN * side))).abs_()
    return erode(rough < SCRAP[0] + SCRAP[1] * _usual(rough, shown), max(2, round(2 * THIN * side)))


def _usual(strength: Tensor, region: Tensor) -> Tensor:
    """(H, W) over the coarse region nearby. Of logs, so that a few wires do not raise it."""
    logs, weights = (
        pool(strength.add(1).log_(), shape_of(region)),
        blur(region.float(), 0.06 * SIDE),
    )
    means = push_pull(mean_about(logs, region.float(), 0.06 * SIDE), weights > 0.02)
    return resize(means.exp_().sub_(1), shape_of(strength))


def _long(marked: Tensor, length: float) -> Tensor:
    _, lines, statistics, _ = cv2.connectedComponentsWithStats(dilate(marked, 1).byte().numpy())
    return marked & torch.from_numpy((np.hypot(*statistics[:, 2:4].T) > length).take(lines))


def inner(region: Tensor, size: tuple[int, int]) -> Tensor:
    """A coarse boolean region at that size, less its rim."""
    return resize(quantise(blur(region.float(), 0.7)), size) > 215
