"""Turns a key view into Gaussian splats, a disc for each pixel, and writes them as a PLY."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...image.raster import dilate, erode, resize
from ...render.layers import LEAST_JUMP, KeyView
from .surfaces import VERSION, Surface, placed, surfaces_of

PHOTO_SIDE = 720
SIGMA = 0.65
"""A disc's standard deviation, in pixels. Smaller discs leave gaps, and larger ones blur."""
THICKNESS = 0.7
"""A disc's thickness, as a share of its width. Renderers that trace each pixel's ray through the
Gaussian, as ComfyUI's does, lose thinner ones to rounding and draw ragged edges."""
STEEPEST = 0.05
"""The largest relative change of depth across a pixel. Steeper discs would look like needles."""
_SH_C0 = 0.5 / math.sqrt(math.pi)  # the spherical harmonic of degree 0
_COLUMNS = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"


class Splats(NamedTuple):
    """Gaussians in OpenCV's axes, as in COLMAP, with the photo's camera at the origin."""

    positions: Tensor
    """(n, 3)."""
    sh: Tensor
    """(n, 3) colours, as coefficients of the spherical harmonic of degree 0."""
    opacities: Tensor
    """(n, 1) in 0..1."""
    scales: Tensor
    """(n, 3) standard deviations along each Gaussian's own axes."""
    rotations: Tensor
    """(n, 4) unit quaternions, w first."""


def splats_of(photo: Tensor, view: KeyView) -> Splats:
    front, *hidden = surfaces_of(photo, view, PHOTO_SIDE)
    nearest = _disparity(front)
    tables = _surface_splats(front, front.alpha > 0)
    for surface in hidden:
        # Where a hidden layer lies right against the front one, it can never be seen.
        apart = (front.alpha < 255) | (nearest - _disparity(surface) > LEAST_JUMP / 2)
        tables += _surface_splats(surface, dilate(torch.from_numpy(apart), 3).numpy())
    return Splats(*torch.from_numpy(np.concatenate(tables)).split([3, 3, 1, 3, 4], 1))


def as_ply(photo: Tensor, view: KeyView) -> bytes:
    """Return the view's splats as a file in 3DGS's layout."""
    splats = splats_of(photo, view)
    stored = splats._replace(opacities=splats.opacities.logit(), scales=splats.scales.log())
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment camvig {VERSION}",
        "comment camera_axes x right, y down, z forward, at the origin",
        f"comment camera_fov {view.fov:g}",
        f"comment camera_size {photo.shape[1]} {photo.shape[0]}",
        f"element vertex {len(splats.positions)}",
        *(f"property float {name}" for name in _COLUMNS.split()),
        "end_header\n",
    ]
    return "\n".join(header).encode() + np.hstack(stored, dtype="<f4").tobytes()


def _disparity(surface: Surface) -> np.ndarray:
    return resize(torch.from_numpy(surface.disparity), surface.alpha.shape).numpy()


def _surface_splats(surface: Surface, wanted: np.ndarray) -> list[np.ndarray]:
    """Return a surface's splats. Fills have little detail, so they get one for every 2x2 pixels."""
    fill = erode(torch.from_numpy(surface.invented), 2)
    coarse = np.zeros_like(wanted)
    coarse[::2, ::2] = (wanted & fill.numpy())[::2, ::2]
    return [_splats(surface, wanted & ~erode(fill, 1).numpy(), 1), _splats(surface, coarse, 2)]


def _splats(surface: Surface, wanted: np.ndarray, stride: int) -> np.ndarray:
    """Return (n, 14) rows of `Splats`' fields, for the wanted pixels, which lie `stride` apart."""
    y, x = np.nonzero(wanted & (surface.alpha > 0))
    if not len(y):
        return np.empty((0, len(_COLUMNS.split())), np.float32)
    disparity, shape = _disparity(surface), surface.alpha.shape
    distance = 1 / disparity[y, x, None]
    points = placed(np.column_stack([x, y]), shape, surface.box) * distance
    pixel = np.eye(2, 3) * ((surface.box[1] - surface.box[0]) / shape[::-1])[:, None]
    across, down = (
        step * distance - points * _slope(disparity, axis)[y, x, None]
        for step, axis in zip(pixel, (1, 0), strict=True)
    )
    # The two steps span an ellipse. Find its principal axes.
    turn = np.arctan2(2 * (across * down).sum(1), (across**2 - down**2).sum(1))[:, None] / 2
    major = across * np.cos(turn) + down * np.sin(turn)
    minor = down * np.cos(turn) - across * np.sin(turn)
    axes = np.stack([major, minor, np.cross(major, minor)], 2)
    lengths = np.linalg.norm(axes, axis=1)
    turns = Rotation.from_matrix(axes / lengths[:, None]).as_quat()[:, [3, 0, 1, 2]]
    lengths[:, 2] = THICKNESS * lengths[:, 1]
    # Discs overlap, so each gets a lower opacity, such that together they give the surface's alpha.
    density = -np.log(1 - surface.alpha[y, x, None] / 255.01) / (2 * math.pi * SIGMA**2)
    colour, opacity = (surface.colour[y, x] / 255 - 0.5) / _SH_C0, density.clip(max=0.99)
    return np.hstack([points, colour, opacity, SIGMA * stride * lengths, turns], dtype=np.float32)


def _slope(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the relative change of the values across each pixel, along an axis."""
    from scipy.ndimage import correlate1d  # slow to import, and no video needs it

    return (correlate1d(values, [-0.5, 0, 0.5], axis) / values).clip(-STEEPEST, STEEPEST)
