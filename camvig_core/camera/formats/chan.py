"""Nuke and Blender .chan: frame, position, Euler degrees, vertical degrees. OpenGL axes, y up."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import CamViGError
from ..limits import check_choice, check_frames
from ..poses import assemble, fov_across, refuse_frames, refuse_wild_numbers, sampled_at
from .records import FLIP_Y_AND_Z, Track
from .text import format_rows

COLUMNS = (7, 8)
ROTATION_ORDERS = ("ZXY", "XYZ", "XZY", "YXZ", "YZX", "ZYX")
"""The axes in the order applied. The file does not say: Nuke uses ZXY, Blender's exporter XYZ."""


def parse(rows: np.ndarray, rotation_order: str, aspect: float) -> Track:
    refuse_wild_numbers(rows)
    numbers = rows[:, 0] - rows[0, 0]
    if (np.diff(numbers) <= 0).any() or (np.abs(numbers - numbers.round()) > 1e-6).any():
        raise CamViGError("Its first column must hold whole frame numbers that rise.")
    check_frames(count := round(numbers[-1]) + 1)
    axes, columns = _euler_axes(rotation_order)
    rotations = Rotation.from_euler(axes, rows[:, 4:7][:, columns], degrees=True).as_matrix()
    poses = assemble(rotations, rows[:, 1:4]) @ FLIP_Y_AND_Z
    has_lens = rows.shape[1] == 8
    vertical = rows[:, 7] if has_lens else np.full(len(rows), 90.0)
    refuse_frames((vertical <= 0) | (vertical >= 180), "has no field of view in its eighth column")
    # Frames that the file skips are filled in, so that its timing holds.
    at = np.interp(np.arange(count), numbers.round(), np.arange(len(rows)))
    poses, fov = sampled_at(poses, fov_across(vertical, aspect), at)
    return Track(poses, fov if has_lens else None)


def dump(poses: np.ndarray, fov: np.ndarray, rotation_order: str, aspect: float) -> str:
    axes, columns = _euler_axes(rotation_order)
    poses = FLIP_Y_AND_Z @ poses @ FLIP_Y_AND_Z
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles it picks are still right
        angles = Rotation.from_matrix(poses[:, :3, :3]).as_euler(axes, degrees=True)
    # Unwrapped, because a jump of 360 degrees spins the camera within one frame's motion blur.
    angles = np.unwrap(angles[:, np.argsort(columns)], period=360, axis=0)
    numbers = np.arange(1, len(poses) + 1)
    rows = np.column_stack([numbers, poses[:, :3, 3], angles, fov_across(fov, 1 / aspect)])
    return format_rows(rows, "\t") + "\n"


def _euler_axes(rotation_order: str) -> tuple[str, list[int]]:
    """scipy's name for the order, and which of rx, ry, rz each of its angles is."""
    check_choice("rotation order", rotation_order.upper(), ROTATION_ORDERS)
    axes = rotation_order.lower()
    return axes, ["xyz".index(axis) for axis in axes]
