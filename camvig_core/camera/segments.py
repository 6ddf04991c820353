"""Cutting a long path into segments, each within the range of one key view and its clip."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..clip import FRAMES, MOST_TRAVEL, MOST_TURN_DEGREES, MOST_ZOOM
from ..errors import CamViGError
from .branches import branches_of
from .limits import MAX_FOV, MIN_FOV
from .path import CameraPath
from .pinhole import Cameras
from .poses import made_rigid, sampled_at
from .spline import splined

SHIFT = 0.5
"""Through a long lens, a segment also ends when the picture has moved by this share of itself."""
MAX_SEGMENTS = 40
IN_RANGE = 1.02
"""A frame is drawn from the first key view for which its `range_used` is at most this."""

_SAMPLES = 257


@dataclass(frozen=True, eq=False)
class Segment:
    start: float
    """Where the segment starts, as a share of the whole path."""
    end: float
    """Where it ends. A segment that leads from the photo to frame 0 runs backwards."""
    pose: np.ndarray
    """The (4, 4) pose at its start, which is its key view's."""
    path: CameraPath
    """Its own cameras, relative to `pose`."""

    def cameras(self, aspect: float) -> Cameras:
        """Return the cameras of the segment's clip, in the whole path's world."""
        poses, fov = self.path.resampled(FRAMES).arrays()
        return Cameras.of(self.pose @ poses, fov, aspect)


def range_used(key: Cameras, cameras: Cameras) -> np.ndarray:
    """Return how far each camera is from the one `key` camera, as a share of one clip's range.

    It is the largest of the shares of travel, turn, shift of the picture, and zoom out.
    """
    relative = np.linalg.inv(key.poses[0]) @ cameras.poses
    position = relative[:, :3, 3]
    turn = np.arccos(((np.trace(relative, 0, 1, 2) - 2) / 2).clip(-1, 1))
    shift = np.linalg.norm(position[:, :2] + relative[:, :2, 2], axis=1) * key.focal.min()
    # Zooming in reveals nothing, so it needs no new clip.
    zoom = np.log(key.focal[0, 0] / cameras.focal[:, 0]) / np.log(MOST_ZOOM)
    travel = np.linalg.norm(position, axis=1) / MOST_TRAVEL
    return np.max([travel, np.degrees(turn) / MOST_TURN_DEGREES, shift / SHIFT, zoom], 0)


def segments_of(path: CameraPath, aspect: float) -> list[Segment]:
    """Cut a path wherever the camera is about to leave the range of every key view so far.

    The segments depend on the path's shape and not on its frame count, so their clips can be
    cached.
    """
    branches = branches_of(path, aspect)
    dense = [_densely_sampled(branch.path) for branch in branches]
    cameras = Cameras.joined(*(Cameras.along(each, aspect) for each in dense))
    starts, ends, covered = [0], [], np.zeros(len(cameras), bool)
    while True:
        start = starts[-1]
        within = range_used(cameras[start : start + 1], cameras) <= 1.003
        onward = within[start : start - start % _SAMPLES + _SAMPLES]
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
        branch, at = branches[start // _SAMPLES], np.linspace(start, end, FRAMES) % _SAMPLES
        poses, fov = sampled_at(*dense[start // _SAMPLES].arrays(), at)
        poses, fov = made_rigid(_rounded(poses)), _rounded(fov)
        first, last = np.interp(at[[0, -1]], (0, _SAMPLES - 1), (branch.start, branch.end))
        segments.append(Segment(first, last, poses[0], CameraPath.from_arrays(poses, fov)))
    return segments


def _densely_sampled(path: CameraPath) -> CameraPath:
    """Resample a path densely along a spline.

    Straight lines between its frames would depend on how many frames it has.
    """
    chords = path.resampled(_SAMPLES)
    if len(path) < 3:
        return chords
    parts = []
    for frames, straight in zip(path.arrays(), chords.arrays(), strict=True):
        curved = splined(frames, _SAMPLES)
        # A spline overshoots at a cut or a corner.
        sag = 0.002 * (1 + abs(straight))
        parts.append(curved.clip(straight - sag, straight + sag))
    poses, fov = parts
    poses[:, :3, :3] = Rotation.from_matrix(poses[:, :3, :3]).as_matrix()
    return CameraPath.from_arrays(poses, fov.clip(MIN_FOV, MAX_FOV))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Round away the float noise by which two samplings of one move differ.

    The odd constants keep a round amount from landing halfway between two steps.
    """
    return np.round(values * 997.0 + 0.137) / 997.0
