"""Arithmetic on sequences of poses and lenses. Poses are camera-to-world, (frames, 4, 4)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ..errors import CamViGError

# Matrices printed with three decimals are off by up to 0.002; real shear is far larger.
RIGID_TOLERANCE = 0.01
LARGEST_NUMBER = 1e15
# The error of six printed decimals or of float32, as a share of the distance from the origin.
USUAL_ROUNDING = 1e-5
# That error is capped, in the file's units: a surveyed capture is far from its origin, yet exact.
LARGEST_USUAL_ROUNDING = 0.005
# A rotation with a larger error than this was typed by hand, and tells nothing of the rounding.
COARSEST_ROTATION = 2e-4


def assemble(rotations: ArrayLike, positions: ArrayLike) -> np.ndarray:
    """Return poses made of (..., 3, 3) rotations and (..., 3) positions, which broadcast."""
    batch = np.broadcast_shapes(np.shape(rotations)[:-2], np.shape(positions)[:-1])
    poses = np.zeros((*batch, 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, positions, 1
    return poses


def inverted(poses: np.ndarray) -> np.ndarray:
    """Return the inverses of rigid poses."""
    back = poses[..., :3, :3].swapaxes(-1, -2)
    return assemble(back, -(back @ poses[..., :3, 3:])[..., 0])


class BadFrameError(CamViGError):
    frame: int
    """The first frame that is refused."""

    @classmethod
    def at(cls, wrong: np.ndarray, cause: str, *remedies: str) -> "BadFrameError":
        error = cls(cause, *remedies)
        error.frame = int(wrong.argmax())
        return error


def refuse_frames(wrong: np.ndarray, why: str) -> None:
    """Refuse a path if any frame is `wrong`. `why` completes "The camera at frame N ..."."""
    if wrong.any():
        cause = f"The camera at frame {wrong.argmax()} (counting from 0) {why}."
        raise BadFrameError.at(wrong, cause)


@contextmanager
def naming_photos(names: Sequence[str]) -> Iterator[None]:
    """Add the photo's name to a refusal of a frame, since users know a capture by its photos."""
    try:
        yield
    except BadFrameError as error:
        name = names[error.frame]
        raise CamViGError(f"{error} Its photo is {name!r}." if name else str(error)) from None


def refuse_wild_numbers(by_frame: np.ndarray) -> None:
    sane = (np.abs(by_frame) < LARGEST_NUMBER).reshape(len(by_frame), -1).all(1)
    refuse_frames(~sane, "has a number that is NaN, infinite or absurdly large")


def made_rigid(matrices: np.ndarray) -> np.ndarray:
    """Return the nearest rigid poses to (frames, 3 or 4, 4) matrices, less any uniform scale.

    A mirrored world is kept. Some tools write one, and its relative poses are still right.
    """
    refuse_wild_numbers(matrices)
    left, stretch, right = np.linalg.svd(matrices[:, :3, :3])
    refuse_frames(stretch[:, 2] < 1e-9, "is not a rigid pose: its rotation is zero or flat")
    uneven = stretch[:, 2] < (1 - RIGID_TOLERANCE) * stretch[:, 0]
    refuse_frames(uneven, "is not a rigid pose: it is sheared or unevenly scaled")
    if matrices.shape[1] == 4:
        projective = (np.abs(matrices[:, 3, :3]) > RIGID_TOLERANCE).any(1)
        refuse_frames(projective, "is not a rigid pose: its last row is not 0 0 0 1 (transposed?)")
    return assemble(left @ right, matrices[:, :3, 3])


def relative_to_first(world_from_camera: np.ndarray) -> np.ndarray:
    """Return rigid poses in the first camera's axes."""
    back = world_from_camera[0, :3, :3].T
    offsets = world_from_camera[:, :3, 3] - world_from_camera[0, :3, 3]
    poses = assemble(back @ world_from_camera[:, :3, :3], offsets @ back.T)
    refuse_frames(np.linalg.det(poses[:, :3, :3]) < 0, "is a mirror image of the first camera")
    poses[0] = np.eye(4)
    return poses


def without_false_travel(poses: np.ndarray, rotation_error: float = 0.0) -> np.ndarray:
    """Put all of a file's poses at one position, if only rounding tells their positions apart.

    Fitting the path to a photo would magnify that rounding into travel. A position that was
    computed from a world-to-camera matrix also carries the `rotation_error`, which is how much the
    lengths of the rotations' rows vary between frames.
    """
    positions = poses[:, :3, 3]
    lever = max(float(np.linalg.norm(positions[0])), 1)
    usual = min(USUAL_ROUNDING * lever, LARGEST_USUAL_ROUNDING)
    # A row's length shows the rounding of one number, while a position sums several such errors.
    turned = 8 * min(rotation_error, COARSEST_ROTATION) * lever
    if np.ptp(positions, axis=0).max() < max(usual, turned):
        poses = poses.copy()
        poses[:, :3, 3] = positions[0]
    return poses


def focal_of(fov: ArrayLike) -> np.ndarray:
    """Return the focal length, in units of the picture's side that spans `fov` degrees."""
    return 0.5 / np.tan(np.radians(fov) / 2)


def fov_of(focal: ArrayLike) -> np.ndarray:
    """Return the degrees that a side spans, given the focal length in units of that side."""
    return np.degrees(2 * np.arctan2(0.5, focal))


def fov_across(fov: ArrayLike, ratio: float) -> np.ndarray:
    """Return the field of view along a side `ratio` times as long as the one that spans `fov`."""
    half = np.radians(np.clip(fov, 0, 180)) / 2
    return np.degrees(2 * np.arctan(np.tan(half) * ratio))


def turn_degrees(poses: np.ndarray) -> np.ndarray:
    """Return the angle of each pose's rotation, in degrees."""
    return np.degrees(Rotation.from_matrix(poses[:, :3, :3]).magnitude())


def sampled_at(
    poses: np.ndarray, fov: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate poses and fields of view at fractional frame numbers."""
    before = frames.astype(int)
    after = np.minimum(before + 1, len(poses) - 1)
    share = frames - before
    start, end = poses[before], poses[after]
    step = Rotation.from_matrix(start[:, :3, :3].swapaxes(1, 2) @ end[:, :3, :3]).as_rotvec()
    rotations = start[:, :3, :3] @ Rotation.from_rotvec(step * share[:, None]).as_matrix()
    positions = start[:, :3, 3] + (end - start)[:, :3, 3] * share[:, None]
    focal = focal_of(fov[before]) ** (1 - share) * focal_of(fov[after]) ** share
    return assemble(rotations, positions), fov_of(focal)


def subject_distance(poses: np.ndarray) -> float | None:
    """Return the distance to the point that all cameras keep facing, or None if there is none.

    The point is the least-squares meeting of their lines of sight. The distance is along the first
    camera's.
    """
    positions, forward = poses[:, :3, 3], poses[:, :3, 2]
    if forward[:, 2].min() > np.cos(np.radians(2)):  # nearly parallel lines meet nowhere useful
        return None
    across = np.eye(3) - forward[:, :, None] * forward[:, None, :]
    point = np.linalg.lstsq(across.sum(0), (across @ positions[..., None]).sum(0), rcond=None)[0]
    offsets = point[:, 0] - positions
    ahead = (offsets * forward).sum(1)
    if ahead.min() <= 0.4 * abs(ahead[0]):
        return None
    stray = np.linalg.norm(offsets - ahead[:, None] * forward, axis=1) / ahead
    swing = np.linalg.norm(forward - forward.mean(0), axis=1)
    return float(ahead[0]) if stray.mean() < 0.35 * swing.mean() else None
