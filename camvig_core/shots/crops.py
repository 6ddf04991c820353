"""Cuts a path's frames from the photo: round the subject, and on real pixels.

Positions here are in shares of a frame, measured from its middle.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..camera.path import CameraPath
from ..camera.pinhole import WHOLE, Cameras
from ..camera.projection import focal_lengths
from ..image.border import WIDEST_LINE
from ..progress import ignore
from ..render.crop import MAX_CROP, border_points, crop_zoom, opening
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
    open_part: np.ndarray
    """(2, 2) corners of the part of a frame that no plain border covers."""

    @classmethod
    def of(cls, path: CameraPath, target: Target | None, survey: Survey, inside: bool) -> "Crop":
        """Centre a window on the target, as far as its box and then the photo's border allow.

        If `inside`, the window is small enough that no frame looks past the border.
        """
        some = path.resampled(min(len(path), _FRAMES))
        real = _real_pixels(some, survey)
        open_part = opening(survey.picture, survey.aspect, path.aspect or survey.aspect)
        side = float(np.clip(_ratios(real, open_part).min(), 1 / MAX_CROP, 1)) if inside else 1.0
        window = side * open_part
        if target is None:
            return cls(_within(np.zeros(2), real, window), side, None, open_part)
        track, kept = target.aim_track(some), target.extent(some)
        aim = np.stack([track.min(0), track.max(0)])
        offset = _around(aim.mean(0), kept, window)
        offset[1] = min(offset[1], (kept - window)[0, 1])  # if only one end fits, it is the head
        offset = _within(offset, real, window)
        if not inside:
            at_photo = _real_pixels(path.sampled(np.array([path.photo_frame])), survey)
            offset = _within(_around(offset, aim, 2 * IN_VIEW * window), at_photo, window)
        return cls(offset, side, kept, open_part)

    @property
    def keeps_target(self) -> bool:
        first, last = self.offset + self.side * self.open_part
        return self.kept is None or np.max([first - self.kept, self.kept - last]) <= 1e-3

    def widened(self, survey: Survey, most_side: float = np.inf) -> "Crop":
        """Return the nearest window that holds the target's box, though it passes the border.

        It grows to no more than `most_side`. It never passes bars or a frame, because what lies
        under them is only a mirror image.
        """
        if abs(np.subtract(survey.picture, WHOLE)).max() > 2 * WIDEST_LINE:
            return self
        assert self.kept is not None
        side = float(np.clip(_ratios(self.kept, self.open_part).max(), self.side, most_side))
        offset = _around(self.offset, self.kept, side * self.open_part)
        return replace(self, offset=offset, side=side)

    def shifted(self, path: CameraPath, photo_aspect: float) -> CameraPath:
        """Return the path with each lens shifted to the window's middle."""
        focal = focal_lengths(path.fov, path.aspect or photo_aspect).numpy()
        return path.with_frames(*path.arrays(), path.shift + self.offset.round(6) / focal)


def least_zoom(path: CameraPath, survey: Survey) -> float:
    """Return the least zoom at which no frame looks past the photo's border."""
    photo = Cameras.of_photo(path.photo_fov, survey.aspect)
    frames = Cameras.along(path, survey.aspect)
    return crop_zoom(survey.disparity, survey.picture, photo, frames, ignore)


def _real_pixels(path: CameraPath, survey: Survey) -> np.ndarray:
    """Return the (2, 2) top left and bottom right of what the photo fills in every frame."""
    photo = Cameras.of_photo(path.photo_fov, survey.aspect)
    rays = Cameras.along(path, survey.aspect).rays_in(photo)
    seen = rays.in_viewers(*border_points(survey.disparity, survey.picture)) - 0.5
    top, bottom, left, right = seen.reshape(len(path) * 2, 4, -1, 2).swapaxes(0, 1)
    # A border that is behind the camera is NaN, and limits no frame.
    first = [np.nanmax(side, initial=-1e3) for side in (left[..., 0], top[..., 1])]
    last = [np.nanmin(side, initial=1e3) for side in (right[..., 0], bottom[..., 1])]
    return np.array([first, last])


def _ratios(box: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return one box's width and height over another's."""
    return (box[1] - box[0]) / (other[1] - other[0])


def _within(offset: np.ndarray, box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Move a window the least that puts it inside a box. If it cannot fit, centre it on the box.

    `window` holds its (2, 2) corners, measured from `offset`.
    """
    least, most = box - window
    middle = (least + most) / 2
    return offset.clip(np.minimum(least, middle), np.maximum(most, middle))


def _around(offset: np.ndarray, box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Move a window the least that puts a box inside it. If it cannot fit, centre it on the box."""
    return _within(offset, box[::-1], window[::-1])
