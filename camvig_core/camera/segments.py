"""Cut a path into segments that one generated clip can cover."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from ..clip import FRAMES, MOST_TRAVEL, MOST_TURN_DEGREES, MOST_ZOOM
from ..errors import CamViGError
from .branches import branches_of
from .limits import MAX_FOV, MIN_FOV
from .path import CameraPath
from .pinhole import Cameras
from .poses import made_rigid, sampled_at

SHIFT = 0.5
"""Through a long lens, a segment also ends when the picture has moved by this share of itself."""
MAX_SEGMENTS = 40
IN_RANGE = 1.02
"""Of all the key views that a camera strains no more than this, the first is its home."""

_STATIONS = 257


@dataclass(frozen=True, eq=False)
class Segment:
    start: float
    end: float
    """In 0..1 of the whole path. One that leads from the photo to frame 0 runs backwards."""
    pose: np.ndarray
    """(4, 4) at its start, where its key view stands."""
    path: CameraPath
    """From there on."""

    def cameras(self, aspect: float) -> Cameras:
        """Of its clip's frames, in the whole path's world."""
        poses, fov = self.path.resampled(FRAMES).arrays()
        return Cameras.of(self.pose @ poses, fov, aspect)


def strain(key: Cameras, cameras: Cameras) -> np.ndarray:
    """(n,) share of one clip's range that the cameras use, from the one `key` camera."""
    relative = np.linalg.inv(key.poses[0]) @ cameras.poses
    position = relative[:, :3, 3]
    turn = np.arccos(((np.trace(relative, 0, 1, 2) - 2) / 2).clip(-1, 1))
    shift = np.linalg.norm(position[:, :2] + relative[:, :2, 2], axis=1) * key.focal.min()
    # Zooming in reveals nothing, so it needs no new clip.
    zoom = np.log(key.focal[0, 0] / cameras.focal[:, 0]) / np.log(MOST_ZOOM)
    travel = np.linalg.norm(position, axis=1) / MOST_TRAVEL
    return np.max([travel, np.degrees(turn) / MOST_TURN_DEGREES, shift / SHIFT, zoom], 0)


def segments_of(path: CameraPath, aspect: float) -> list[Segment]:
    """A new one starts wherever the camera is about to leave the range of every key view so far.

    They depend on the path's shape and not on its frame count, so their clips can be cached.
    """
    branches = branches_of(path, aspect)
    stations = [_stations(branch.path) for branch in branches]
    cameras = Cameras.joined(*(Cameras.along(each, aspect) for each in stations))
    starts, ends, covered = [0], [], np.zeros(len(cameras), bool)
    while True:
        start = starts[-1]
        within = strain(cameras[start : start + 1], cameras) <= 1.003
        onward = within[start : start - start % _STATIONS + _STATIONS]
        ends.append(start + int(np.append(onward, False).argmin()) - 1)
        covered |= within
        if covered.all():
            break
        if len(starts) == MAX_SEGMENTS:
            raise CamViGError(
                f"The path needs over {MAX_SEGMENTS} generated clips, each covering at most "
                f"{MOST_TURN_DEGREES:g} degrees or {MOST_TRAVEL:g} of the scene's depth.",
                "make the move smaller",
            )
        starts.append(max(int(covered.argmin()) - 1, start + 1))
    if len(starts) == 1:
        return [Segment(0, 1, np.eye(4), branches[0].path)]
    segments = []
    for start, end in zip(starts, ends, strict=True):
        branch, at = branches[start // _STATIONS], np.linspace(start, end, FRAMES) % _STATIONS
        poses, fov = sampled_at(*stations[start // _STATIONS].arrays(), at)
        poses, fov = made_rigid(_rounded(poses)), _rounded(fov)
        first, last = np.interp(at[[0, -1]], (0, _STATIONS - 1), (branch.start, branch.end))
        segments.append(Segment(first, last, poses[0], CameraPath.from_arrays(poses, fov)))
    return segments


def _stations(path: CameraPath) -> CameraPath:
    """On the curve through the frames, since the chords between them depend on the length."""
    chords = path.resampled(_STATIONS)
    if len(path) < 3:
        return chords
    parts = []
    for frames, straight in zip(path.arrays(), chords.arrays(), strict=True):
        curved = CubicSpline(np.linspace(0, 1, len(path)), frames)(np.linspace(0, 1, _STATIONS))
        # A spline overshoots at a cut or a corner.
        sag = 0.002 * (1 + abs(straight))
        parts.append(curved.clip(straight - sag, straight + sag))
    poses, fov = parts
    poses[:, :3, :3] = Rotation.from_matrix(poses[:, :3, :3]).as_matrix()
    return CameraPath.from_arrays(poses, fov.clip(MIN_FOV, MAX_FOV))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drops the float noise by which two samplings of one move differ. The odd numbers keep
    round amounts from landing halfway between two steps."""
    return np.round(values * 997.0 + 0.137) / 997.0
