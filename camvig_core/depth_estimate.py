"""The depth network's raw result for a photo, and the limit on any estimate's range."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from .image.raster import blur, dilate, step_height

MAX_RANGE = 1.5
"""The most disparity between the 2nd and the 98th percentile."""
MAX_STEP = 0.7
"""The largest jump at depth edges, as a mean over the 2% of the pixels with the largest."""
MAX_SLOPE = 2.0
"""The most disparity per picture height, as a mean over the steepest seventh of the pixels."""
_EDGE_STEP = 0.06
"""A jump of this much disparity is a depth edge, and does not count as a slope."""
_LEAST_MEDIAN = 0.1
"""A picture that is mostly sky may have a median disparity of 0."""


@dataclass(frozen=True)
class DepthEstimate:
    """Each map covers the whole photo, at a resolution and aspect of its own."""

    disparity: Tensor
    """(h, w) inverse depth with a median of 1. Its range is not limited."""
    subject: Tensor | None = None
    """(h, w) the probability that a pixel belongs to the photo's subject."""


def with_unit_median(disparity: Tensor) -> Tensor:
    """Scale a disparity map so that its median is 1."""
    median = disparity.median()
    return 1 + (disparity - median) / median.clamp(min=_LEAST_MEDIAN)


def limit_range(disparity: Tensor) -> Tensor:
    """Scale (H, W) disparity towards a median of 1 until its range, steps and slopes are in limits.

    Very deep scenes open gaps too wide to fill. The whole map is scaled alike, so planes stay
    planes. The transformer reads this too, so stored checkpoints' tokens depend on the limits.
    """
    offsets = with_unit_median(disparity) - 1
    values = offsets.cpu()
    span = float(np.ptp(np.quantile(values.numpy(), [0.02, 0.98])))  # torch would sort them all
    radius = max(1, round(0.02 * values.numel() ** 0.5))
    steps = step_height(values, radius)
    slopes = len(values) * blur(values, radius).diff(dim=0).abs()
    slopes *= dilate(steps, 2 * radius)[1:] < _EDGE_STEP
    step, slope = _mean_of_largest(steps, 1 / 50), _mean_of_largest(slopes, 1 / 7)
    return 1 + offsets / max(1.0, span / MAX_RANGE, step / MAX_STEP, slope / MAX_SLOPE)


def _mean_of_largest(values: Tensor, share: float) -> float:
    count = math.ceil(share * values.numel())
    return float(np.partition(values.numpy(), -count, axis=None)[-count:].mean()) if count else 0.0
