"""What a depth network says of a photo, before it is cut into pieces."""

from dataclasses import dataclass

from torch import Tensor

from .raster import step_height

DEEPEST = 1.5
"""The most disparity between the nearest and the farthest fiftieth of a picture."""
TALLEST = 0.7
"""The most across its tallest depth edges, as a mean over half a side's length of them. An orbit
of 8 degrees opens a tenth of the picture behind one this tall, and a wider fill looks made up."""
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
    steps = step_height(values, max(1, round(0.02 * values.numel() ** 0.5))).flatten()
    step = steps.topk(1 + len(steps) // 50).values.mean()
    return 1 + offsets / max(1.0, float(depth) / DEEPEST, float(step) / TALLEST)
