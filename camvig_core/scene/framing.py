"""The cameras of a video's frames: a path's, cut to the video's shape and cropped."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..camera.pinhole import Cameras, centred
from ..progress import Pulse
from ..render.motion import Motion
from .finish import Finish
from .reach import crop_zoom


@dataclass(frozen=True)
class Framing:
    cameras: Cameras
    motion: Motion | None

    @classmethod
    def of(
        cls,
        along: Cameras,
        photo: Tensor,
        disparity: Tensor,
        field: Tensor | None,
        finish: Finish,
        pulse: Pulse,
    ) -> "Framing":
        """`along` see the whole photo, whose `disparity` this is. `field` is the scene's motion."""
        (width, height), times = finish.size_for(photo), torch.linspace(0, 1, len(along))
        shares = width / photo.shape[1], height / photo.shape[0]

        def zoomed(zoom: float) -> Framing:
            window = shares[0] / max(shares) / zoom, shares[1] / max(shares) / zoom
            motion = None
            if field is not None and finish.scene_motion:
                motion = Motion(finish.scene_motion * field, times, window)
            return cls(along.framing(centred(*window)), motion)

        framing, zoom = zoomed(1.0), 1.0
        # Scene motion does not shrink with the window, so its room takes a few rounds to find.
        for _ in range(finish.crop * (6 if framing.motion else 1)):
            zoom *= crop_zoom(disparity, along[:1], framing.widest, pulse, zoom)
            framing = zoomed(zoom)
        return framing

    @property
    def widest(self) -> Cameras:
        """What the frames may see of a still scene."""
        return self.cameras.framing(self.motion.reach) if self.motion else self.cameras
