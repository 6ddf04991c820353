"""Traces the outline of sky or water pixel by pixel, from its coarse region."""

from functools import reduce

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import (
    Shape,
    blur,
    components,
    dilate,
    erode,
    pool,
    push_pull,
    quantise,
    ramp,
    resize,
    shape_of,
    weighted_blur,
)
from .regions import SIDE

THIN = 0.006
"""Half the width of the widest wire, mast or bird that is found, in sides of the picture."""
# Each threshold is a number of grey levels, plus a multiple of the region's usual contrast nearby.
DARK_SPOT = (20.0, 7.0)
BRIGHT_SPOT = (30.0, 9.0)
"""Higher, because wisps of cloud and glints on water are bright, and should move."""
WIRE = (4.0, 5.0)
"""Lower, for a dark line that is longer than `WIRE_LENGTH` sides of the picture."""
WIRE_LENGTH = 0.06
SAME_COLOUR = (7.0, 2.0)
"""Near the outline, a pixel that is this close to the region's colour belongs to the region."""


def traced(colour: Tensor, region: Tensor, side: float) -> tuple[Tensor, Tensor]:
    """Return which pixels of a uint8 picture are carried along, and the matte where motion shows.

    Both are (H, W). The boolean `carried` keeps clear of all that is still, so that none of that is
    dragged. The 0..1 matte reaches right up to still things, so that they get no frozen halo.
    `side` is the picture's side in pixels, without its margins.
    """
    size, shape, inside = shape_of(colour), shape_of(region), region > 0.5
    grey = cv2.cvtColor(colour.numpy(), cv2.COLOR_RGB2GRAY)
    median = cv2.medianBlur(grey, 2 * max(2, round(THIN * side)) + 1)
    contrast = torch.from_numpy(grey.astype(np.int16) - median).float()
    usual = _usual(contrast.abs(), inside)

    def threshold(levels: float, multiple: float) -> Tensor:
        return levels + multiple * usual

    thin = (-contrast > threshold(*DARK_SPOT)) | (contrast > threshold(*BRIGHT_SPOT))
    thin |= _longer_than(-contrast > threshold(*WIRE), WIRE_LENGTH * side)
    core = interior(inside, size)
    carried = core & ~dilate(thin, 1)

    # Beyond the interior, a pixel moves if its colour is near the region's, and nearer to that than
    # to the colour of the still things beside it.
    tolerance = threshold(*SAME_COLOUR)
    still = resize(quantise(push_pull(pool(colour, shape) / 255, ~dilate(inside, 1))), size)
    from_still = _distance(colour, still).add_(tolerance)
    from_region = _distance(colour, push_pull(colour, carried))
    matte = 1 - ramp(from_region / tolerance, 1, 3)
    matte *= 1 - ramp(from_region / from_still, 0.4, 1)
    matte = blur(matte, max(0.5, side / 800)).minimum(matte + 0.25)
    matte *= resize(ramp(blur(dilate(inside, 2).float(), 1.0), 0.3, 0.95), size)
    carried |= erode((matte > 0.9) & (from_region < tolerance) & ~thin, max(1, round(side / 400)))
    # Where the region ends at no outline, as in haze, the motion fades out.
    fade = resize(ramp(blur(dilate(region, 4), 1.5), 0.5, 0.8), size)
    return carried, matte.maximum(core).mul_(fade)


def _distance(colour: Tensor, other: Tensor) -> Tensor:
    """Return the (H, W) largest difference in any channel. One at a time takes the least memory."""
    channels = zip(colour.unbind(2), other.unbind(2), strict=True)
    return reduce(torch.maximum, (own.float().sub_(theirs).abs_() for own, theirs in channels))


def _usual(contrast: Tensor, region: Tensor) -> Tensor:
    """Return the (H, W) mean contrast of the coarse region near each pixel.

    It is a geometric mean, so that a few wires do not raise it.
    """
    logs, sigma = pool(contrast.add(1).log_(), shape_of(region)), 0.06 * SIDE
    means = push_pull(
        weighted_blur(logs, region.float(), sigma), blur(region.float(), sigma) > 0.02
    )
    return resize(means.exp_().sub_(1), shape_of(contrast))


def _longer_than(marked: Tensor, length: float) -> Tensor:
    """Return the connected parts of a boolean map that span more than `length` pixels."""
    parts, statistics = components(dilate(marked, 1))
    return marked & (statistics[:, 2:4].float().norm(dim=1) > length).take(parts)


def interior(region: Tensor, size: Shape) -> Tensor:
    """Return a coarse boolean region at full size, without its rim."""
    return resize(quantise(blur(region.float(), 0.7)), size) > 215
