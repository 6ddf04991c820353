"""Reads the geometry that ComfyUI's own MoGe and Depth Anything 3 nodes give."""

import math
from typing import Any

import torch

from ...camvig_core import CamViGError, DepthMap

GEOMETRY = "MOGE_GEOMETRY,DA3_GEOMETRY"


def depth_maps_of(geometry: dict[str, Any]) -> tuple[DepthMap, ...]:
    """Return a map of distances for each photo, with the sky infinitely far."""
    if "depth" not in geometry:
        raise CamViGError("This geometry has no depth map.", setting="geometry")
    depth = geometry["depth"].float().cpu()
    if "mask" in geometry:  # MoGe marks the pixels that have a depth
        depth = depth.where(geometry["mask"].cpu().bool(), torch.inf)
    if "sky" in geometry:  # Depth Anything 3 gives the probability of sky
        depth = depth.where(geometry["sky"].cpu() < 0.5, torch.inf)
    return tuple(DepthMap(each, metric=True, estimated=True) for each in depth)


def lenses_of(geometry: dict[str, Any]) -> tuple[float, ...]:
    """Return each photo's horizontal field of view in degrees, or nothing if it is not known.

    MoGe measures its intrinsics in widths of the picture, and Depth Anything 3 in pixels of the
    size that it ran at. In both, the principal point is half the width.
    """
    matrices = geometry.get("intrinsics", torch.eye(3)).reshape(-1, 3, 3)
    focal, half_width = matrices[:, 0, 0], matrices[:, 0, 2]
    if not (half_width > 0).all():  # the identity stands for an unknown lens
        return ()
    return tuple(2 * math.degrees(angle) for angle in torch.atan2(half_width, focal).tolist())
