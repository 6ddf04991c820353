"""A depth estimate as whole pieces, cut apart along the photo's outlines."""

from torch import Tensor

from ...depth_estimate import DepthEstimate
from .edges import snap


def in_pieces(estimate: DepthEstimate, photo: Tensor) -> Tensor:
    """(H, W) disparity for the (H, W, 3) photo. Depth edges are one pixel wide."""
    return snap(estimate.disparity, photo)
