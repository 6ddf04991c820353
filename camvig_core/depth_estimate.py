"""What a depth network says of a photo, before it is cut into pieces."""

import math
from dataclasses import dataclass

from torch import Tensor

from .image.raster import blur, dilate, step_height
from .render.layers import LEAST_JUMP

DEEPEST = 1.5
"""The most disparity between the nearest and the farthest fiftieth of a picture."""
TALLEST = 0.7
"""The most across its tallest depth edges, as a mean over half a side's length of them. An orbit
of 8 degrees opens a tenth of the picture behind one this tall, and a wider fill looks made up."""
STEEPEST = 2.0
"""The most disparity to a picture's height, as a mean over its steepest seventh. Whatever the
network misses on a slope leans with it: on this one, by 20 degrees in that orbit."""
_LEAST_UNIT = 0.1
"""A picture that is mostly sky may have a median of 0."""


@dataclass(frozen=True)
class DepthEstimate:
    """Each map covers the whole photo, at a size and shape of its own."""

    disparity: Tensor
    """(h, w) inverse depth, with a median of about 1."""
    features: Tensor | None = None
    """(h, w, c) unit vectors that are alike within one thing."""
    edges: Tensor | None = None
    """(h, w) in 0..1: how likely one thing is to hide another here."""
    subject: Tensor | None = None
    """(h, w) in 0..1: how likely this is to be what the photo is of."""


def within_budget(disparity: Tensor) -> Tensor:
    """(H, W) disparity with median 1, drawn towards it as far as those limits need. The whole is
    scaled alike, so planes stay planes and straight lines stay straight."""
    median = disparity.median()
    offsets = (disparity - median) / median.clamp(min=_LEAST_UNIT)
    values = offsets.cpu()
    depth = values.quantile(0.98) - values.quantile(0.02)
    radius = max(1, round(0.02 * values.numel() ** 0.5))
    steps = step_height(values, radius)
    slopes = len(values) * blur(values, radius).diff(dim=0).abs()
    slopes *= dilate(steps, 2 * radius)[1:] < LEAST_JUMP
    step, slope = _top(steps, 1 / 50), _top(slopes, 1 / 7)
    return 1 + offsets / max(1.0, float(depth) / DEEPEST, step / TALLEST, slope / STEEPEST)


def _top(values: Tensor, share: float) -> float:
    """The mean of that share of them, from the largest."""
    return float(values.flatten().topk(math.ceil(share * values.numel())).values.mean())
