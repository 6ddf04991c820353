"""Where a path's frames are cut from the photo: round the aim, and on real pixels."""

import numpy as np
import torch

from ..camera.moves import Point
from ..camera.path import CameraPath
from ..camera.pinhole import Cameras
from ..camera.pivot import seen_along
from ..camera.projection import focal_lengths
from ..progress import ignore
from ..render.crop import MAX_CROP, border_points, crop_zoom
from ..scene.survey import Survey
from .headroom import HEADROOM

IN_VIEW = 0.4
"""The aim stays within this share of a frame from its middle, at the price of invented pixels."""
LOWEST_AIM = 1 / 6
"""Of a frame, below its middle. Headroom pushes the aim no lower than this, the lower third."""
_FRAMES = 129
_ZOOMS = np.geomspace(1, MAX_CROP, 600)


def cropped_to(
    path: CameraPath, aim: Point | None, top: Point | None, survey: Survey, inside: bool
) -> CameraPath:
    """A reframed path with every frame shifted by one share of itself, so that the move is kept.

    It centres on `aim`, but leaves room above the subject's `top`. If `inside`, it is also zoomed
    just enough that no frame looks past the photo's border.
    """
    key = Cameras.of_photo(path.photo_fov, survey.aspect)
    some = path.resampled(min(len(path), _FRAMES))
    # From here on, places are measured from each frame's middle, in shares of the frame.
    track = np.zeros((1, 2)) if aim is None else _track(some, aim, survey)
    low, high = _real_pixels(Cameras.along(some, survey.aspect), key, survey)
    fits = (high - low >= 1 / _ZOOMS[:, None] - 1e-5).all(1)
    side = 1 / _ZOOMS[fits.argmax() if fits.any() else -1] if inside else 1
    wanted = (track.min(0) + track.max(0)) / 2
    if top is not None:
        clear = _track(some, top, survey)[:, 1].min() + (0.5 - HEADROOM) * side
        wanted[1] = min(wanted[1], max(clear, track[:, 1].max() - LOWEST_AIM * side))
    offset = _within(wanted, low, high, side / 2)
    if not inside:
        if aim is not None:
            offset = _within(offset, track.max(0), track.min(0), -IN_VIEW)
        photo = Cameras.along(path, survey.aspect)[path.photo_frame :][:1]
        offset = _within(offset, *_real_pixels(photo, key, survey), 0.5)

    focal = focal_lengths(path.fov, path.aspect or survey.aspect).numpy()
    path = path.with_frames(*path.arrays(), path.shift + offset.round(6) / focal)
    if not inside:
        return path
    return path.zoomed(crop_zoom(survey.disparity, key, Cameras.along(path, survey.aspect), ignore))


def lost_share(path: CameraPath, survey: Survey) -> float:
    """About how much of a frame's width or height it costs to keep inside the photo."""
    frames = Cameras.along(path.resampled(_FRAMES), survey.aspect)
    low, high = _real_pixels(frames, Cameras.of_photo(path.photo_fov, survey.aspect), survey)
    return float(1 - (high - low).min())


def _track(path: CameraPath, point: Point, survey: Survey) -> np.ndarray:
    seen = seen_along(path, torch.tensor([point]).float(), survey.aspect)
    return np.nan_to_num(seen[:, 0].double().numpy() - 0.5)


def _real_pixels(frames: Cameras, key: Cameras, survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """The top left and bottom right of what the photo fills in every frame."""
    seen = frames.rays_in(key).in_viewers(*border_points(survey.disparity)) - 0.5
    top, bottom, left, right = seen.reshape(len(frames) * 2, 4, -1, 2).swapaxes(0, 1)
    before, after = (left[..., 0], top[..., 1]), (right[..., 0], bottom[..., 1])
    # A border that is behind the camera is in no frame.
    return (
        np.array([np.nanmax(side, initial=-1e3) for side in before]),
        np.array([np.nanmin(side, initial=1e3) for side in after]),
    )


def _within(place: np.ndarray, low: np.ndarray, high: np.ndarray, room: float) -> np.ndarray:
    """The nearest place that has `room` on both sides, or else halfway between them."""
    middle = (low + high) / 2
    return place.clip(np.minimum(low + room, middle), np.maximum(high - room, middle))
