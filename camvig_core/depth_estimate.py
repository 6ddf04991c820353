"""The depth network's raw result for a photo, from which a scene's shape is built."""

from dataclasses import dataclass

from torch import Tensor

_LEAST_MEDIAN = 0.1
"""A picture that is mostly sky may have a median disparity of 0."""


@dataclass(frozen=True)
class DepthEstimate:
    """Each map covers the whole photo, at a resolution and aspect of its own."""

    disparity: Tensor
    """(h, w) inverse depth with a median of 1. Its range is not limited."""
    features: Tensor | None = None
    """(h, w, c) unit vectors that are alike within one thing."""
    edges: Tensor | None = None
    """(h, w) in 0..1: how likely one thing is to hide another here."""
    subject: Tensor | None = None
    """(h, w) the probability that a pixel belongs to the photo's subject."""


def with_unit_median(disparity: Tensor) -> Tensor:
    """Scale a disparity map so that its median is 1."""
    median = disparity.median()
    return 1 + (disparity - median) / median.clamp(min=_LEAST_MEDIAN)
