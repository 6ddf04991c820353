"""RealEstate10K and CameraCtrl rows, and MotionCtrl's bare matrices: world-to-camera, OpenCV axes.

A row is time, fx, fy, cx, cy (fractions of the source picture), two spares and a 3x4 matrix.
Their loaders take the source to be 1280x720 and crop its middle to the output's shape.
"""

from typing import Any

import numpy as np

from ..poses import (
    assemble,
    focal_of,
    fov_of,
    inverted,
    made_rigid,
    refuse_frames,
    without_false_travel,
)
from .note import Note
from .records import WIDESCREEN, Track
from .text import format_rows, stack_matrices

COLUMNS = 19
SOURCE_SIZE = (1280, 720)


def parse(rows: np.ndarray, aspect: float | None, header: str = "") -> Track:
    """Read the rows. With an `aspect`, the lens is that of the source's centre crop."""
    fx, fy = rows[:, 1], rows[:, 2]
    refuse_frames(~((fx > 0) & (fy > 0)), "has a focal length that is not above zero")
    refuse_frames(fx > 100, "has a focal length in pixels, not as a fraction of the width")
    note = Note.found_in(header)
    if aspect := note.aspect or aspect:
        fx = np.maximum(fx, fy / aspect)
    poses = _camera_poses(rows[:, 7:].reshape(-1, 3, 4))
    return Track(poses, fov_of(fx), note.file_units, reframing=note.reframing(len(rows)))


def parse_motionctrl(document: list[Any]) -> Track:
    return Track(_camera_poses(stack_matrices(document)))


def to_rows(poses: np.ndarray, fov: np.ndarray, aspect: float) -> np.ndarray:
    """Return (frames, 19) rows for a 1280x720 source whose centre crop to `aspect` has `fov`."""
    rows = np.zeros((len(poses), COLUMNS))
    rows[:, 0] = np.arange(len(poses))
    rows[:, 1] = focal_of(fov) * min(1, aspect / WIDESCREEN)
    rows[:, 2] = rows[:, 1] * WIDESCREEN
    rows[:, 3:7] = 0.5, 0.5, *SOURCE_SIZE
    rows[:, 7:] = inverted(poses)[:, :3].reshape(-1, 12)
    return rows


def dump(track: Track, aspect: float) -> str:
    rows = to_rows(track.world_from_camera, np.asarray(track.fov), aspect)
    # Their loaders drop the first line, split on single spaces and trip over a blank last line.
    return f"{Note.of(track, aspect)}\n{format_rows(rows, ' ')}"


def _camera_poses(camera_from_world: np.ndarray) -> np.ndarray:
    made_rigid(camera_from_world)  # refuses what has no inverse
    rotations = camera_from_world[:, :3, :3]
    poses = np.linalg.inv(assemble(rotations, camera_from_world[:, :3, 3]))
    return without_false_travel(poses, np.ptp(np.linalg.norm(rotations, axis=2), axis=0).max())
