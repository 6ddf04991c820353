"""Pinhole geometry in picture fractions: (0, 0) is the top left corner, (1, 1) the bottom right.

Axes are OpenCV's. Disparity is inverse z-depth, so the sky is 0 and needs no special case.
"""

import torch
from torch import Tensor

from ..image.raster import pixel_centres


def focal_lengths(fov: Tensor, aspect: float) -> Tensor:
    """Return (..., 2) fx over the width and fy over the height, given horizontal degrees."""
    fx = 0.5 / torch.tan(torch.deg2rad(fov) / 2)
    return torch.stack([fx, fx * aspect], -1)


def rays_through(points: Tensor, focal: Tensor) -> Tensor:
    """Return the (..., 3) directions, with z = 1, through (..., 2) points of the picture."""
    slopes = (points - 0.5) / focal
    return torch.cat([slopes, torch.ones_like(slopes[..., :1])], -1)


def camera_flow(disparity: Tensor, world_from_camera: Tensor, focal: Tensor) -> Tensor:
    """Return the (..., frames, H, W, 2) flow of the first frame's pixels in a static scene.

    `disparity` is (..., H, W); the poses are (..., frames, 4, 4), relative to the first; `focal` is
    (..., frames, 2). Points that end up behind a camera are sent far outside its picture.
    """
    start = pixel_centres(disparity.shape[-2], disparity.shape[-1], disparity.device)
    focal = focal[..., None, None, :]
    position = world_from_camera[..., None, None, :3, 3]
    offsets = (
        rays_through(start, focal[..., :1, :, :, :]) - position * disparity[..., None, :, :, None]
    )
    seen = offsets @ world_from_camera[..., None, :3, :3]
    return seen[..., :2] / seen[..., 2:].clamp(min=1e-2) * focal + 0.5 - start
