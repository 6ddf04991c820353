"""Cuts a path's frames from the photo: round the subject, and on real pixels.

Positions here are in shares of a frame, measured from its middle.
"""

from dataclasses import dataclass

import numpy as np

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras
from ..camera.projection import focal_lengths
from ..progress import ignore
from ..render.crop import MAX_CROP, border_points, crop_zoom
from ..scene.survey import Survey
from .target import Target

IN_VIEW = 0.4
"""Without a zoom, the aim stays this near to the frame's middle, even if that invents pixels."""
_FRAMES = 129


@dataclass(frozen=True, eq=False)
class Crop:
    """One window that is cut from every frame alike, so that the move itself is unchanged."""

    offset: np.ndarray
    """(2,) the window's middle."""
    side: float
    """Its width and height, which is 1 with no zoom."""
    kept: np.ndarray | None
    """(2, 2) corners of all that the target's box covers along the path."""

    @classmethod
    def of(cls, path: CameraPath, target: Target | None, survey: Survey, inside: bool) -> "Crop":
        """Centre a window on the target, as far as its box and then the photo's border allow.

        If `inside`, the window is small enough that no frame looks past the border.
        """
        some = path.resampled(min(len(path), _FRAMES))
        real = _real_pixels(some, survey)
        side = float(np.clip(np.diff(real, axis=0).min(), 1 / MAX_CROP, 1)) if inside else 1.0
        if target is None:
            return cls(_within(np.zeros(2), real, side), side, None)
        track, kept = target.aim_track(some), target.extent(some)
        aim = np.stack([track.min(0), track.max(0)])
        offset = _around(aim.mean(0), kept, side)
        offset[1] = min(offset[1], kept[0, 1] + side / 2)  # if only one end fits, it is the head
        offset = _within(offset, real, side)
        if not inside:
            at_photo = _real_pixels(path.sampled(np.array([path.photo_frame])), survey)
            offset = _within(_around(offset, aim, 2 * IN_VIEW), at_photo, 1)
        return cls(offset, side, kept)

    @property
    def keeps_target(self) -> bool:
        return self.kept is None or abs(self.kept - self.offset).max() <= self.side / 2 + 1e-3

    def widened(self) -> "Crop":
        """Return the nearest window that holds the target's box, though it passes the border."""
        assert self.kept is not None
        side = max(self.side, float(np.diff(self.kept, axis=0).max()))
        return Crop(_around(self.offset, self.kept, side), side, self.kept)

    def shifted(self, path: CameraPath, photo_aspect: float) -> CameraPath:
        """Return the path with each lens shifted to the window's middle."""
        focal = focal_lengths(path.fov, path.aspect or photo_aspect).numpy()
        return path.with_frames(*path.arrays(), path.shift + self.offset.round(6) / focal)


def least_zoom(path: CameraPath, survey: Survey) -> float:
    """Return the least zoom at which no frame looks past the photo's border."""
    photo = Cameras.of_photo(path.photo_fov, survey.aspect)
    return crop_zoom(survey.disparity, photo, Cameras.along(path, survey.aspect), ignore)


def _real_pixels(path: CameraPath, survey: Survey) -> np.ndarray:
    """Return the (2, 2) top left and bottom right of what the photo fills in every frame."""
    photo = Cameras.of_photo(path.photo_fov, survey.aspect)
    rays = Cameras.along(path, survey.aspect).rays_in(photo)
    seen = rays.in_viewers(*border_points(survey.disparity)) - 0.5
    top, bottom, left, right = seen.reshape(len(path) * 2, 4, -1, 2).swapaxes(0, 1)
    # A border that is behind the camera is NaN, and limits no frame.
    first = [np.nanmax(side, initial=-1e3) for side in (left[..., 0], top[..., 1])]
    last = [np.nanmin(side, initial=1e3) for side in (right[..., 0], bottom[..., 1])]
    return np.array([first, last])


def _within(offset: np.ndarray, box: np.ndarray, side: float) -> np.ndarray:
    """Move a window the least that puts it inside a box. If it cannot fit, centre it on the box."""
    middle = box.mean(0)
    return offset.clip(np.minimum(box[0] + side / 2, middle), np.maximum(box[1] - side / 2, middle))


def _around(offset: np.ndarray, box: np.ndarray, side: float) -> np.ndarray:
    """Move a window the least that puts a box inside it. If it cannot fit, centre it on the box."""
    return _within(offset, box[::-1], -side)
