"""Depth edges: the jumps in disparity that tear open when the camera moves.

A depth map blurs its steps over several pixels, and has many that are too small to be outlines.
Here each step becomes either a tear, which is one pixel wide, or a slope that can stretch.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.diffusion import Links
from ..image.raster import components, dilate, erode, minmod_slope, nearest, step_height
from ..render.layers import LEAST_JUMP

BLUR = 1 / 110
"""A map's steps are blurred over up to this share of the picture's side, each way."""
STEEPEST = 3.5
"""The most disparity per side of the picture that a surface rises by. In an orbit of 12 degrees,
such a slope stretches to about twice its width."""
NEAR_SHARE = 0.4
"""A pixel that is this far up a step goes to the near side. A little background that travels
with a thing shows less than a little of the thing that is left behind."""
SURE_JUMP = 2 * LEAST_JUMP
"""Tears are found with hysteresis, as in Canny's edges: one starts where a step is this high, and
goes on while the step is `LEAST_JUMP` high."""
SHORTEST = 0.03
"""A tear must be `SURE_JUMP` high along this share of the picture's side."""
TAPER = 0.6 * LEAST_JUMP
"""Smoothing lowers a tear towards its ends. It is matted for as long as it is this high."""


def sharpened(disparity: Tensor) -> Tensor:
    """Move each pixel of a blurred step to the step's top or foot, as a shock filter does."""
    side = math.sqrt(disparity.numel())
    radius = math.ceil(BLUR * side)
    high, low = dilate(disparity, radius), erode(disparity, radius)
    steep = minmod_slope(disparity) > STEEPEST / side
    # Slopes continue past the border, where they would otherwise pass for steps.
    wide = torch.from_numpy(np.pad(disparity, 2 * radius, "reflect", reflect_type="odd"))
    heights = step_height(wide, radius)[2 * radius : -2 * radius, 2 * radius : -2 * radius]
    on_step = steep & (heights > LEAST_JUMP / 2 * low.clamp(min=1))
    near = disparity > low.lerp(high, NEAR_SHARE)
    rising, falling = ((on_step & each).byte().numpy() for each in (near, ~near))
    values, cross = disparity.numpy().copy(), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for _ in range(radius + 1):
        higher, lower = cv2.dilate(values, cross), cv2.erode(values, cross)
        cv2.copyTo(higher, rising, values)
        cv2.copyTo(lower, falling, values)
    return torch.from_numpy(values)


def steps_and_tears(values: Tensor) -> tuple[Links, Links]:
    """Return the links that cross any step, and those that cross a tear."""
    disparity, side = values.numpy(), math.sqrt(values.numel())
    jumps = (step_height(values, 1) / erode(values, 1).clamp(min=1)).numpy()
    labels, statistics = components(torch.from_numpy(jumps > LEAST_JUMP))
    outlines, count = labels.numpy(), len(statistics)
    # An outline marks a pixel on each side of it.
    long = np.bincount(outlines[jumps > SURE_JUMP], minlength=count) > 2 * SHORTEST * side

    def within(marked: np.ndarray) -> Links:
        down, across = (abs(np.diff(disparity, axis=axis)) > LEAST_JUMP / 3 for axis in (0, 1))
        return down & marked[1:] & marked[:-1], across & marked[:, 1:] & marked[:, :-1]

    # Where three surfaces meet, a step's height is underrated, so both sets are grown a little.
    steps, tears = (
        dilate(torch.from_numpy(x), 2).numpy() for x in (jumps > LEAST_JUMP / 3, long[outlines])
    )
    return within(steps), within(tears)


@dataclass(frozen=True)
class DepthEdges:
    """(h, w) maps that tell each pixel about the closest tear."""

    distance: Tensor
    """In pixels: positive on the near side, and negative on the far side."""
    near: Tensor
    far: Tensor
    """The disparity on either side."""

    @classmethod
    def of(cls, disparity: Tensor, where: Tensor | bool = True) -> "DepthEdges":
        """Find the tears that lie `where`."""
        high, low = dilate(disparity, 1), erode(disparity, 1)
        on_edge = (step_height(disparity, 1) > TAPER * low.clamp(min=1)) & where
        if not on_edge.any():
            return cls(torch.full_like(disparity, -1e4), disparity, disparity)
        distance, closest = nearest(on_edge)
        side = torch.where(2 * disparity > high + low, 1.0, -1.0)
        return cls((distance + 0.5) * side.take(closest), high.take(closest), low.take(closest))
