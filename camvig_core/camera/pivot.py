"""Converting between a point picked on the photo and a 3D point of the scene."""

import torch
from torch import Tensor

from ..errors import CamViGError
from .limits import MAX_TRAVEL, check_aspect, check_fov, check_range
from .moves import Point
from .path import DEFAULT_FOV, CameraPath
from .projection import focal_lengths, rays_through

# A pick on the sky would swing the camera so far that nothing else stayed in the picture.
PICKED_DEPTHS = (0.1, 10.0)


def pivot_at(
    x: float, y: float, aspect: float, fov: float = DEFAULT_FOV, depth: float | Tensor = 1.0
) -> Point:
    """Return the 3D point seen at fractions `x` and `y` of a photo.

    `aspect` is the photo's width over its height. `depth` is the point's distance in median depths,
    or an (H, W) disparity map of any size and scale.
    """
    _check_point(x, y)
    check_aspect(aspect)
    check_fov(fov)
    if isinstance(depth, Tensor):
        if depth.ndim != 2 or not depth.numel() or not (depth >= 0).all():
            raise CamViGError("The depth map must be [H, W], without negative or NaN values.")
        depth = depth_at(x, y, depth, float(depth.float().median()))
    check_range("The pivot's depth, in median depths,", depth, 0.01, MAX_TRAVEL)
    ray = rays_through(torch.tensor([x, y]), focal_lengths(torch.tensor(float(fov)), aspect))
    return float(ray[0]) * depth, float(ray[1]) * depth, depth


def seen_along(path: CameraPath, points: Tensor, aspect: float) -> Tensor:
    """Project (N, 3) points to (frames, N, 2) picture fractions; NaN if behind the camera."""
    path = path.fitted()
    seen = (points - path.poses[:, None, :3, 3]) @ path.poses[:, :3, :3]
    depth = seen[..., 2:].where(seen[..., 2:] > 1e-3, torch.nan)
    slopes = seen[..., :2] / depth - torch.from_numpy(path.shift).float()[:, None]
    return slopes * focal_lengths(path.fov, path.aspect or aspect)[:, None] + 0.5


def depth_at(x: float, y: float, disparity: Tensor, unit: float = 1.0) -> float:
    """Return the depth at a point of an (H, W) disparity map, in which `unit` is a depth of 1."""
    _check_point(x, y)
    height, width = disparity.shape
    row, column = min(int(y * height), height - 1), min(int(x * width), width - 1)
    # We take a median, so that a pick near an outline lands on one side of it.
    reach = max(height, width) // 100
    around = disparity[
        max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
    ]
    depth = (unit + 1e-9) / (float(around.float().median()) + 1e-9)
    return min(max(depth, PICKED_DEPTHS[0]), PICKED_DEPTHS[1])


def _check_point(x: float, y: float) -> None:
    check_range("The pivot's x, a fraction of the width,", x, 0, 1)
    check_range("The pivot's y, a fraction of the height,", y, 0, 1)
