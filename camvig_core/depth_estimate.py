"""What a depth network says of a photo, before it is cut into pieces."""

from dataclasses import dataclass

from torch import Tensor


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
