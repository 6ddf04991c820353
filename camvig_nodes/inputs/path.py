"""The value on a `path` wire: a camera path, with what later nodes must know of its origin."""

from dataclasses import dataclass, fields

import numpy as np
import torch

from ...camvig_core import CameraPath, CamViGError
from ...camvig_core.camera.moves import Point
from ...camvig_core.camera.pivot import seen_along
from ...camvig_core.camera.projection import focal_lengths
from ...camvig_core.render.framing import ROUNDED_SHAPE
from .declarations import advanced, frame_rate

DEFAULT_FPS = 24.0
FPS = advanced(frame_rate(DEFAULT_FPS, "The frame rate of the video output."))


@dataclass(frozen=True)
class PathNotes:
    fps: float = DEFAULT_FPS
    aim: Point | None = None
    """The point of the scene that the path was aimed at."""
    summary: str = ""
    """The amount and zoom that were chosen for the photo, as a phrase."""
    imported: bool = False
    """Whether the path comes from an ImportPath node."""
    batch: tuple[int, int] | None = None
    """For a path that was fitted to one photo of a batch: its index, and the batch's size."""


@dataclass(frozen=True, eq=False)
class _NotedPath(CameraPath):
    notes: PathNotes = PathNotes()


def with_notes(path: CameraPath, notes: PathNotes) -> CameraPath:
    return _NotedPath(**{x.name: getattr(path, x.name) for x in fields(CameraPath)}, notes=notes)


def notes_of(path: object) -> PathNotes:
    return path.notes if isinstance(path, _NotedPath) else PathNotes()


def photos_for(path: CameraPath | None, photos: int) -> range:
    """Return the indices of the photos in a batch that the path is for. Most paths are for all.

    ComfyUI runs a node once for each path of a list, and gives it the whole batch every time.
    """
    if (batch := notes_of(path).batch) is None or photos == 1:
        return range(photos)
    index, size = batch
    if size != photos:
        raise CamViGError(
            f"The paths were framed for {size} photos, and this is a batch of {photos}. "
            "Wire the same photos to both nodes."
        )
    return range(index, index + 1)


def at_photo(path: CameraPath) -> CameraPath:
    """Return a path for the same photo and lens that stays at the photo's own camera."""
    return with_notes(CameraPath.move("still", fov=path.photo_fov), notes_of(path))


def cropped_to_aim(path: CameraPath, photo_aspect: float, aspect: float) -> CameraPath:
    """Cut an aimed path's frames to another aspect, around its aim and not around their middle.

    The cut stays inside the path's own frames, so it shows nothing that they do not.
    """
    notes, own_aspect = notes_of(path), path.aspect or photo_aspect
    if notes.aim is None or abs(aspect / own_aspect - 1) < ROUNDED_SHAPE:
        return path
    seen = seen_along(path, torch.tensor([notes.aim]).float(), photo_aspect)
    track = np.nan_to_num(seen[:, 0].numpy() - 0.5)
    room = (1 - np.minimum([aspect / own_aspect, own_aspect / aspect], 1)) / 2
    offset = ((track.min(0) + track.max(0)) / 2).clip(-room, room)
    path = path.fitted().reframed()
    shift = path.shift + offset / focal_lengths(path.fov, own_aspect).numpy()
    path = path.with_frames(*path.arrays(), shift).cropped(photo_aspect, aspect)
    return with_notes(path, notes)
