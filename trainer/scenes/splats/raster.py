"""Renders Gaussians, with gsplat if it works and they are on a GPU, and otherwise in torch."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from camvig_core.camera.poses import inverted

from ..base import View
from .gaussians import Gaussians, colours

TILE = 8
BATCH = 512  # splats blended at once, before asking whether a tile is opaque yet
BLUR = 0.3  # square pixels added to every splat, as when it was trained
LEAST_ALPHA = 1 / 255


def render_splats(
    splats: Gaussians, near: float, world_from_camera: np.ndarray, focal: np.ndarray, size: int
) -> View:
    """Render over white, leaving out splats whose centres are not at least `near` ahead."""
    raster = _with_gsplat if splats.means.is_cuda and has_gsplat() else _with_torch
    camera_from_world = splats.means.new_tensor(inverted(world_from_camera))
    layers = raster(splats, near, camera_from_world, splats.means.new_tensor(focal) * size, size)
    rgb, depth, opacity = layers.cpu().split([3, 1, 1], 2)
    depth = torch.where(opacity > 0.5, depth / opacity, torch.inf)
    return View((rgb + 1 - opacity).clamp(0, 1).numpy(), depth[..., 0].numpy())


@cache
def has_gsplat() -> bool:
    """Return whether gsplat has its kernels. Without a CUDA toolkit it imports but cannot run."""
    try:
        from gsplat.cuda._backend import _C as kernels
    except (ImportError, OSError, RuntimeError):  # absent, or the build failed
        return False
    return kernels is not None


def _with_gsplat(
    splats: Gaussians, near: float, camera_from_world: Tensor, focal: Tensor, size: int
) -> Tensor:
    from gsplat import rasterization

    fx, fy = focal.tolist()
    layers, opacity, _ = rasterization(
        means=splats.means,
        quats=splats.quaternions,
        scales=splats.scales,
        opacities=splats.opacities,
        colors=splats.harmonics,
        viewmats=camera_from_world[None],
        Ks=focal.new_tensor([[[fx, 0, size / 2], [0, fy, size / 2], [0, 0, 1]]]),
        width=size,
        height=size,
        near_plane=near,
        eps2d=BLUR,
        sh_degree=splats.degree,
        render_mode="RGB+D",
    )
    return torch.cat([layers[0], opacity[0]], 2)


def _with_torch(
    splats: Gaussians, near: float, camera_from_world: Tensor, focal: Tensor, size: int
) -> Tensor:
    """Return (size, size, 5) sums of weight times RGB, depth and 1."""
    rotation = camera_from_world[:3, :3]
    seen = splats.means @ rotation.T + camera_from_world[:3, 3]
    depth, slopes = seen[:, 2:], seen[:, :2] / seen[:, 2:]
    widest = 1.3 * size / 2 / focal
    margin = 4 * splats.scales.amax(1, keepdim=True) / depth * (1 + widest) + 2 / focal
    shown = ((depth > near) & (slopes.abs() < widest + margin)).all(1).nonzero()[:, 0]
    shown = shown[depth[shown, 0].argsort(stable=True)]
    depth, slopes = depth[shown], slopes[shown]

    # Rows are each splat's scaled axes: in the camera's frame, then in pixels.
    axes = _axes(splats.quaternions[shown]) * splats.scales[shown, :, None] @ rotation.T
    axes = axes[..., :2] - axes[..., 2:] * slopes.clamp(-widest, widest)[:, None]
    axes = axes * (focal / depth)[:, None]
    variance, skew = axes.square().sum(1) + BLUR, axes.prod(2).sum(1, keepdim=True)
    determinant = (variance.prod(1, keepdim=True) - skew**2).clamp(min=BLUR**2)
    conic = torch.cat([variance.flip(1) / 2, -skew], 1) / determinant
    centres = slopes * focal + size / 2
    shapes = torch.cat([centres, conic, splats.opacities[shown, None]], 1)
    rgb = colours(splats.harmonics[shown], F.normalize(seen[shown] @ rotation))
    paint = torch.cat([rgb, depth, torch.ones_like(depth)], 1)

    radii = (2 * (shapes[:, 5:] / LEAST_ALPHA).clamp(min=1).log() * variance).sqrt()
    low, high = centres - radii, centres + radii
    picture = focal.new_zeros(size, size, 5)
    along = torch.arange(size, device=focal.device) + 0.5
    for top in range(0, size, TILE):
        row = ((high[:, 1] > top) & (low[:, 1] < top + TILE)).nonzero()[:, 0]
        starts, ends = low[row, 0], high[row, 0]
        for left in range(0, size, TILE):
            touching = row[(ends > left) & (starts < left + TILE)]
            x, y = slice(left, left + TILE), slice(top, top + TILE)
            _blend(picture[y, x], along[x], along[y], shapes, paint, touching)
    return picture


def _blend(
    tile: Tensor, x: Tensor, y: Tensor, shapes: Tensor, paint: Tensor, order: Tensor
) -> None:
    """Composite splats into a (len(y), len(x), 5) tile, front to back."""
    for first in range(0, len(order), BATCH):
        batch = order[first : first + BATCH]
        centre_x, centre_y, xx, yy, xy, opacity = shapes[batch].T
        dx, dy = x[:, None] - centre_x, y[:, None, None] - centre_y
        # A splat so vast that its shape overflows is left out.
        power = (xx * dx**2 + yy * dy**2 + xy * dx * dy).nan_to_num(20).clamp(0, 20)
        alpha = F.threshold((opacity * torch.exp(-power)).clamp(max=0.999), LEAST_ALPHA, 0)
        through = (1 - alpha).cumprod(2) / (1 - alpha) * (1 - tile[..., 4:])
        tile += (alpha * through) @ paint[batch]
        if tile[..., 4].min() > 0.999:
            return


def _axes(quaternions: Tensor) -> Tensor:
    """Return (N, 3, 3) whose rows are the x, y and z axes, rotated by unit wxyz quaternions."""
    real, vector = quaternions[:, None, :1], quaternions[:, None, 1:]
    basis = torch.eye(3, device=quaternions.device)[None]
    twist = 2 * torch.linalg.cross(vector, basis)
    return basis + real * twist + torch.linalg.cross(vector, twist)
