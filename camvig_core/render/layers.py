"""The data that the renderer draws: key views, each of which is a layered depth image.

A key view's picture is what its camera frames. Its extent is that picture plus a margin on each
side. A tear is a depth discontinuity, where a layer opens to show the next one as the camera moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Box, Cameras
from ..image.raster import Shape, shape_of

MOST_DISPARITY = 20.0
LEAST_JUMP = 0.06
"""The smallest step in disparity that tears open. Smaller ones stretch."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A textured depth map over a key view's whole extent, torn wherever its disparity jumps."""

    colour: Tensor
    """(H, W, 3) uint8."""
    alpha: Tensor
    """(H, W) uint8. It is 0 on both sides of every tear, so that the matte draws the outline."""
    painted: Tensor
    """(H, W) uint8: 255 where `colour` is invented. Elsewhere the layer shows the picture."""
    disparity: Tensor
    """(h, w) float32 inverse depth, at a lower resolution than the maps above."""


def cover_of(layers: Sequence[Layer]) -> Tensor:
    """Return the layers' (H, W) uint8 greatest alpha: how much they hide from their own camera."""
    return reduce(torch.maximum, (layer.alpha for layer in layers))


@dataclass(frozen=True)
class Layout:
    """The size in pixels of a picture and of its margins, which together make its extent."""

    picture: Shape
    margins: tuple[int, int, int, int]
    """Left, top, right and bottom."""

    @property
    def shape(self) -> Shape:
        """The height and width of the extent."""
        left, top, right, bottom = self.margins
        return self.picture[0] + top + bottom, self.picture[1] + left + right

    @property
    def box(self) -> Box:
        """The extent, in fractions of the picture."""
        (left, top, right, bottom), (height, width) = self.margins, self.picture
        return -left / width, -top / height, 1 + right / width, 1 + bottom / height


@dataclass(frozen=True, eq=False)
class KeyView:
    """The scene as seen from one camera: its picture, a margin, and the layers hidden behind."""

    pose: Tensor
    """(4, 4) camera-to-world."""
    fov: float
    """The picture's horizontal field of view in degrees, without the margins."""
    margins: tuple[int, int, int, int]
    layers: tuple[Layer, ...]
    """From front to back. The last is the background, which is opaque and has no tears."""
    border: Tensor
    """(4, 2) the least disparity of all, and the greatest along each side. They decide how much
    margin a move needs."""

    @property
    def layout(self) -> Layout:
        (height, width), (left, top, right, bottom) = shape_of(self.layers[0].alpha), self.margins
        return Layout((height - top - bottom, width - left - right), self.margins)

    def camera(self, aspect: float) -> Cameras:
        """Return the camera of the picture, without its margins."""
        return Cameras.of(self.pose[None].double().numpy(), np.array([self.fov]), aspect)

    def in_picture(self, plane: Tensor) -> Tensor:
        """Crop the margins off a map of the extent, which may have any resolution."""
        (height, width), (left, top, right, bottom) = self.layout.shape, self.margins
        rows, columns = (
            slice(before * count // side, count - after * count // side)
            for before, after, count, side in zip(
                (top, left), (bottom, right), plane.shape, (height, width), strict=False
            )
        )
        return plane[rows, columns].contiguous()

    @property
    def disparity_range(self) -> tuple[float, float]:
        maps = [layer.disparity.numpy() for layer in self.layers]
        return float(min(map(np.min, maps))), float(max(map(np.max, maps)))
