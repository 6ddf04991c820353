"""A depth estimate as whole pieces, cut apart along the photo's outlines."""

import numpy as np
import torch
from torch import Tensor

from ...depth_estimate import DepthEstimate
from .cutting import cut
from .front import in_front

FARTHEST = 0.01
"""Above 0, so that a picture that is mostly sky still has a median to divide by."""


def in_pieces(
    estimate: DepthEstimate, photo: Tensor, subject_mask: Tensor | None = None, exact: bool = False
) -> Tensor:
    """(H, W) disparity with median 1 for the (H, W, 3) photo. Depth edges are one pixel wide, and
    the rest is smooth. What the (H, W) mask covers is kept whole and in front."""
    inside = (
        np.zeros(photo.shape[:2], bool)
        if subject_mask is None
        else (subject_mask > 0.5).cpu().numpy()
    )
    disparity = cut(estimate, photo.cpu(), inside.astype(int), exact)
    disparity = in_front(disparity, inside).clip(FARTHEST)
    return torch.from_numpy(disparity / np.median(disparity)).to(photo.device)
