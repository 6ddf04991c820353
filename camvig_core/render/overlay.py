"""A flat picture with alpha that stands in the scene, such as a title."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Box, Cameras
from ..image.raster import quantise, resize, scaled, shape_of

SHARPEST = 1.5
"""Its pixels to one of its first frame's. More would shimmer, and fewer blur in a push in."""
RIM = 0.04
"""Of its width or height: clear, and wider than a cell, whose corners must lie on the texture."""


@dataclass(frozen=True, eq=False)
class Overlay:
    texture: np.ndarray
    """(h, w, 4) uint8, multiplied by alpha."""
    box: Box
    camera: Cameras
    disparity: float
    """It faces this one camera, at this disparity, and covers `box` of its picture."""

    @classmethod
    def of(cls, picture: Tensor, camera: Cameras, disparity: float, width: int) -> "Overlay":
        """An (H, W, 4) picture in 0..1 that fills the camera's, which is `width` pixels wide."""
        picture = picture.detach().cpu()
        texture = torch.dstack([picture[..., :3] * picture[..., 3:], picture[..., 3:]])
        # A small one is enlarged too, or its rim could be narrower than its own soft edge.
        scale = np.clip(1, width / picture.shape[1], SHARPEST * width / picture.shape[1])
        whole = quantise(resize(texture, scaled(shape_of(picture), scale))).numpy()
        x, y, across, down = cv2.boundingRect(whole[..., 3])
        rim, size = math.ceil(RIM * max(whole.shape)) + 2, np.tile(whole.shape[1::-1], 2)
        shown = np.pad(whole[y : y + down, x : x + across], ((rim, rim), (rim, rim), (0, 0)))
        box = np.array([x - rim, y - rim, x + across + rim, y + down + rim]) / size
        return cls(shown, tuple(box), camera, disparity)

    def in_white(self) -> "Overlay":
        """As it is drawn into a video's alpha."""
        return replace(self, texture=self.texture[..., 3:].repeat(4, 2))
