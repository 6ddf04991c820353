"""A flat picture with alpha that stands in the scene, such as a title."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Box, Cameras
from ..image.raster import quantise, resize, scaled, shape_of

MAX_OVERSAMPLING = 1.5
"""The most texels for each pixel of the frame. More would shimmer, and fewer blur in a push in."""
PADDING = 0.04
"""The transparent padding around the texture, as a share of its long side. It must be wider than
one of the renderer's tiles, whose corners have to lie on the texture."""


@dataclass(frozen=True, eq=False)
class Overlay:
    texture: np.ndarray
    """(h, w, 4) uint8 RGBA, premultiplied by alpha."""
    box: Box
    camera: Cameras
    disparity: float
    """The overlay faces `camera` at this disparity, and covers `box` of that camera's picture."""

    @classmethod
    def of(cls, picture: Tensor, camera: Cameras, disparity: float, width: int) -> "Overlay":
        """Place an (H, W, 4) picture in 0..1 so that it fills a frame of `width` pixels."""
        picture = picture.detach().cpu()
        texture = torch.dstack([picture[..., :3] * picture[..., 3:], picture[..., 3:]])
        # A small picture is enlarged, or its filtered edge could be wider than the padding.
        scale = np.clip(1, width / picture.shape[1], MAX_OVERSAMPLING * width / picture.shape[1])
        whole = quantise(resize(texture, scaled(shape_of(picture), scale))).numpy()
        x, y, across, down = cv2.boundingRect(whole[..., 3])
        padding, size = math.ceil(PADDING * max(whole.shape)) + 2, np.tile(whole.shape[1::-1], 2)
        shown = np.pad(
            whole[y : y + down, x : x + across], ((padding, padding), (padding, padding), (0, 0))
        )
        box = np.array([x - padding, y - padding, x + across + padding, y + down + padding]) / size
        return cls(shown, tuple(box), camera, disparity)

    def in_white(self) -> "Overlay":
        """Return the overlay in white, which is how it is drawn into a video's alpha."""
        return replace(self, texture=self.texture[..., 3:].repeat(4, 2))
