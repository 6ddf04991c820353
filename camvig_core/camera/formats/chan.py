"""Nuke and Blender .chan files, in OpenGL's axes with y up.

A row is a frame number, a position, three Euler angles and the vertical field of view, in degrees.
"""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import CamViGError
from ..limits import check_choice, check_frames
from ..poses import (
    assemble,
    fov_across,
    refuse_frames,
    refuse_wild_numbers,
    relative_to_first,
    sampled_at,
)
from .note import Note
from .records import FLIP_Y_AND_Z, Track
from .text import format_rows

COLUMNS = (7, 8)
PROGRAMS = {"Nuke": "ZXY", "Blender": "XYZ"}
ROTATION_ORDERS = (*PROGRAMS, "ZXY", "XYZ", "XZY", "YXZ", "YZX", "ZYX")
"""A program, or the axes in the order in which they are applied. The file does not say which.
Blender's order also selects Blender's meaning of the lens column."""
BLENDER_SENSOR = 36 / 24
_SAME_POSE = 1e-3  # radians, and shares of the travel: about a pixel


def parse(rows: np.ndarray, rotation_order: str | None, aspect: float, header: str) -> Track:
    """Read the rows. With no order given or noted, Nuke's and Blender's must agree."""
    refuse_wild_numbers(rows)
    numbers = rows[:, 0] - rows[0, 0]
    if (np.diff(numbers) <= 0).any() or (np.abs(numbers - numbers.round()) > 1e-6).any():
        raise CamViGError("Its first column must hold whole frame numbers that rise.")
    check_frames(count := round(numbers[-1]) + 1)
    note = Note.found_in(header)
    if rotation_order is None and note.order is None:
        _refuse_ambiguous(rows)
    order, aspect = axis_order(rotation_order or note.order or "Nuke"), note.aspect or aspect
    if note.order not in (None, order):
        raise CamViGError(
            f"It was saved with the order {note.order}, not {order}.",
            "set {rotation_order} to that",
        )
    has_lens = rows.shape[1] == 8
    vertical = rows[:, 7] if has_lens else np.full(len(rows), 90.0)
    refuse_frames((vertical <= 0) | (vertical >= 180), "has no field of view in its eighth column")
    # Frames that the file skips are filled in, so that its timing holds.
    at = np.interp(np.arange(count), numbers.round(), np.arange(len(rows)))
    poses, fov = sampled_at(_poses(rows, order), fov_across(vertical, _shape(order, aspect)), at)
    if note.photo:  # its world is the photo's, with y up
        poses = FLIP_Y_AND_Z @ poses
    lens = fov if has_lens else None
    return Track(poses, lens, note.file_units, ("rotation_order",), note.reframing(count))


def dump(track: Track, rotation_order: str, aspect: float) -> str:
    order = axis_order(rotation_order)
    axes, columns = _euler_axes(order)
    poses = FLIP_Y_AND_Z @ track.world_from_camera @ FLIP_Y_AND_Z
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles it picks are still right
        angles = Rotation.from_matrix(poses[:, :3, :3]).as_euler(axes, degrees=True)
    # We unwrap the angles, because a jump of 360 degrees spins the camera in motion blur.
    angles = np.unwrap(angles[:, np.argsort(columns)], period=360, axis=0)
    numbers = np.arange(1, len(poses) + 1)
    vertical = fov_across(np.asarray(track.fov), 1 / _shape(order, aspect))
    rows = np.column_stack([numbers, poses[:, :3, 3], angles, vertical])
    return "\n".join([str(Note.of(track, aspect, order)), format_rows(rows, "\t"), ""])


def _refuse_ambiguous(rows: np.ndarray) -> None:
    nuke, blender = (relative_to_first(_poses(rows, order)) for order in PROGRAMS.values())
    apart, travel = np.abs(nuke - blender), np.abs(nuke[:, :3, 3]).max()
    if apart[:, :3, :3].max() > _SAME_POSE or apart[:, :3, 3].max() > _SAME_POSE * travel:
        raise CamViGError(
            "Its angles mean one move in Nuke and another in Blender, and it does not say which.",
            "set {rotation_order} to Nuke (ZXY) or Blender (XYZ)",
        )


def _poses(rows: np.ndarray, order: str) -> np.ndarray:
    axes, columns = _euler_axes(order)
    rotations = Rotation.from_euler(axes, rows[:, 4:7][:, columns], degrees=True).as_matrix()
    return assemble(rotations, rows[:, 1:4]) @ FLIP_Y_AND_Z


def _shape(order: str, aspect: float) -> float:
    """Return the picture's width over the height that the lens column spans.

    Blender's column spans its sensor's height. With Sensor Fit on Auto, it lays the sensor's width
    along the picture's longer side.
    """
    return BLENDER_SENSOR * min(aspect, 1) if order == PROGRAMS["Blender"] else aspect


def axis_order(choice: str) -> str:
    """Return the order of the axes, such as ZXY, for a program's name or an order in any case."""
    order = PROGRAMS.get(choice.title(), choice.upper())
    check_choice("rotation order", order, ROTATION_ORDERS)
    return order


def _euler_axes(order: str) -> tuple[str, list[int]]:
    """Return scipy's name for the order, and which of rx, ry and rz each of its angles is."""
    axes = order.lower()
    return axes, ["xyz".index(axis) for axis in axes]
