"""The cameras of a video's frames: a path's, cut to the video's shape and cropped."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras, centred
from ..camera.poses import focal_of
from ..photo import largest_part
from ..progress import Pulse
from ..render.motion import Motion
from .crop import crop_zoom
from .finish import Finish

ROUNDED_SHAPE = 0.005
"""Even sides put a video's shape off by up to about this share."""


def sized(finish: Finish, path: CameraPath | None, photo: Tensor) -> Finish:
    """With no size asked for, a path that has a shape takes the most of the photo in that shape."""
    if finish.size or path is None or path.aspect is None:
        return finish
    width, height = largest_part(photo.shape[1], photo.shape[0], path.aspect)
    return replace(finish, size=(max(round(width), 1), max(round(height), 1)))


def as_drawn(path: CameraPath, frames: Cameras, photo_aspect: float) -> CameraPath:
    """The path whose frames these are, after the video's shape and crop have cut them."""
    (across, down), path = frames.focal[0], path.fitted().reframed()
    if abs(down / across / (path.aspect or photo_aspect) - 1) < ROUNDED_SHAPE:
        across = min(across, down / (path.aspect or photo_aspect))
    else:
        path = path.cropped(photo_aspect, down / across)
    return path.zoomed(across / float(focal_of(float(path.fov[0])))).simplest(photo_aspect)


@dataclass(frozen=True)
class Framing:
    cameras: Cameras
    motion: Motion | None

    @classmethod
    def of(
        cls,
        path: CameraPath,
        photo: Tensor,
        disparity: Tensor,
        field: Tensor | None,
        finish: Finish,
        pulse: Pulse,
    ) -> "Framing":
        """`disparity` is the photo's, and `field` the scene's motion."""
        (width, height), aspect = finish.size_for(photo), photo.shape[1] / photo.shape[0]
        along, key = Cameras.along(path, aspect), Cameras.of_photo(path.photo_fov, aspect)
        shares, times = (width / (path.aspect or aspect), height), torch.linspace(0, 1, len(path))
        # The field lies over the whole photo, of which a reframed path shows a part.
        part = key.focal[0] / along.focal[path.photo_frame]
        middle = tuple(path.shift[path.photo_frame] * key.focal[0])

        def zoomed(zoom: float) -> Framing:
            window = shares[0] / max(shares) / zoom, shares[1] / max(shares) / zoom
            motion = None
            if field is not None and finish.scene_motion:
                motion = Motion(finish.scene_motion * field, times, tuple(part * window), middle)
            return cls(along.framing(centred(*window)), motion)

        framing, zoom = zoomed(1.0), 1.0
        # Scene motion does not shrink with the window, so its room takes a few rounds to find.
        for _ in range(finish.crop * (6 if framing.motion else 1)):
            zoom *= crop_zoom(disparity, key, framing.widest, pulse, zoom, "turn {crop} off")
            framing = zoomed(zoom)
        return framing

    @property
    def widest(self) -> Cameras:
        """What the frames may see of a still scene."""
        return self.cameras.framing(self.motion.reach) if self.motion else self.cameras
