"""Turns a path into the cameras of a video's frames, allowing for the video's aspect and crop."""

from dataclasses import replace

from torch import Tensor

from ..camera.path import CameraPath
from ..camera.pinhole import WHOLE, Box, Cameras, centred
from ..camera.poses import focal_of
from ..io.photo import largest_part
from ..progress import CancelCheck
from .crop import crop_zoom
from .settings import RenderSettings

ROUNDED_SHAPE = 0.005
"""Rounding a video's sides to even numbers changes its aspect by up to about this share."""


def sized(settings: RenderSettings, path: CameraPath | None, photo: Tensor) -> RenderSettings:
    """Fill in a missing size with the largest crop of the photo that has the path's aspect."""
    if settings.size or path is None or path.aspect is None:
        return settings
    width, height = largest_part(photo.shape[1], photo.shape[0], path.aspect)
    return replace(settings, size=(max(round(width), 1), max(round(height), 1)))


def as_drawn(path: CameraPath, frames: Cameras, photo_aspect: float) -> CameraPath:
    """Return the path with the aspect and zoom that `frames`, its cameras, were drawn with."""
    (across, down), path = frames.focal[0], path.fitted().reframed()
    if abs(down / across / (path.aspect or photo_aspect) - 1) < ROUNDED_SHAPE:
        across = min(across, down / (path.aspect or photo_aspect))
    else:
        path = path.cropped(photo_aspect, down / across)
    return path.zoomed(across / float(focal_of(float(path.fov[0])))).simplest(photo_aspect)


def framed(
    path: CameraPath,
    photo: Tensor,
    disparity: Tensor,
    settings: RenderSettings,
    check_cancelled: CancelCheck,
    picture: Box = WHOLE,
) -> Cameras:
    """Return the cameras of the video's frames.

    Cropping needs the photo's (h, w) disparity, and the part of it inside any plain border.
    """
    (width, height), aspect = settings.size_for(photo), photo.shape[1] / photo.shape[0]
    along, key = Cameras.along(path, aspect), Cameras.of_photo(path.photo_fov, aspect)
    shares = width / (path.aspect or aspect), height

    def zoomed(zoom: float) -> Cameras:
        return along.framing(centred(*(share / max(shares) / zoom for share in shares)))

    if not settings.crop:
        return zoomed(1.0)
    zoom = crop_zoom(disparity, picture, key, zoomed(1.0), check_cancelled, "turn {crop} off")
    return zoomed(zoom)
