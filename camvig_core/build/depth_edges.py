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
NEAR_SHARE = 0.45
"""A pixel that is this far up a step goes to the near side. A little background that travels
with a thing shows less than a little of the thing that is left behind."""
TAPER = 0.75 * LEAST_JUMP
"""Smoothing lowers a tear towards its ends. It is matted for as long as it is this high."""
INNER_JUMP = 5 * LEAST_JUMP
"""Inside the subject, a step must be this high to start a tear. A cup's inner wall or a neck
looks better stretched than filled, and a gap there could show what is behind the subject."""
SKIRT = 0.25
"""Beside a tear, a step that is less than this share of it is what remains of its blur. A barrier
there would cut single pixels loose, and they would show as speckle."""


@dataclass(frozen=True)
class Tolerance:
    """How much of a map's detail is taken for error. Lengths are shares of the picture's side."""

    steepest: float
    """The most disparity per side that a surface rises by. Anything steeper is a blurred step."""
    stretch: float
    """The disparity per side of the slope that a step becomes if it does not tear."""
    sure_jump: float
    shortest: float
    """Tears are found with hysteresis, as in Canny's edges. One starts where a step is `sure_jump`
    high along this length, and goes on while the step is `LEAST_JUMP` high."""
    ripple: float
    """Bumps that are narrower than this are smoothed away."""


ESTIMATED = Tolerance(3.5, stretch=3.5, sure_jump=2 * LEAST_JUMP, shortest=0.03, ripple=BLUR)
"""In an orbit of 12 degrees, such a slope stretches to about twice its width."""
MEASURED = Tolerance(12.0, stretch=6.0, sure_jump=LEAST_JUMP, shortest=0.01, ripple=1 / 400)
"""A measured map's steps are real, and so are the steep rims of its round things."""


def sharpened(disparity: Tensor, tolerance: Tolerance = ESTIMATED) -> Tensor:
    """Move each pixel of a blurred step to the step's top or foot, as a shock filter does."""
    side = math.sqrt(disparity.numel())
    radius = math.ceil(BLUR * side)
    high, low = dilate(disparity, radius), erode(disparity, radius)
    steep = minmod_slope(disparity) > tolerance.steepest / side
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


def tears_of(disparity: Tensor, tolerance: Tolerance, subject: Tensor) -> Links:
    """Return the links that cross a tear, given an (h, w) boolean mask of the subject."""
    side, low = math.sqrt(disparity.numel()), erode(disparity, 1)
    jumps = step_height(disparity, 1) / low.clamp(min=1)
    outlines, statistics = components(jumps > LEAST_JUMP)
    # A mask tends to dip along the subject's inner edges, so its narrow gaps are closed first.
    radius = math.ceil(BLUR * side)
    inner = erode(dilate(subject, radius), 2 * radius)
    sure = (jumps > tolerance.sure_jump) & ~inner | (jumps > INNER_JUMP)
    # An outline marks a pixel on each side of it.
    long = outlines[sure].bincount(minlength=len(statistics)) > 2 * tolerance.shortest * side
    least = (SKIRT * (dilate(disparity, 1) - low)).clamp(LEAST_JUMP / 3, LEAST_JUMP)
    # Where three surfaces meet, a step's height is underrated, so the tears are grown a little.
    least = least.masked_fill(~dilate(long.take(outlines), 2), torch.inf)
    down = disparity.diff(dim=0).abs() > least[1:].maximum(least[:-1])
    across = disparity.diff(dim=1).abs() > least[:, 1:].maximum(least[:, :-1])
    return down.numpy(), across.numpy()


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

    def like_near(self, disparity: Tensor) -> Tensor:
        """Mark what is more like the closest tear's near side in disparity than like its far side.

        This also holds past a tear's ends, where the sign of `distance` says little.
        """
        return 2 * disparity > self.near + self.far
