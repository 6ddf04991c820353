"""What the renderer draws: key views, each a few textured layers of one extent."""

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
    """A surface over the whole extent, torn wherever its disparity jumps."""

    colour: Tensor
    """(H, W, 3) uint8."""
    alpha: Tensor
    """(H, W) uint8. It is 0 on both sides of every tear, so that outlines are its own."""
    painted: Tensor
    """(H, W) uint8: 255 where `colour` is invented. Elsewhere the layer shows the picture."""
    disparity: Tensor
    """(h, w) float32."""


def cover_of(layers: Sequence[Layer]) -> Tensor:
    """(H, W) uint8: how much they hide of the next layer, from their own camera."""
    return reduce(torch.maximum, (layer.alpha for layer in layers))


@dataclass(frozen=True)
class Layout:
    """A picture and its margins, which together are its extent, in pixels."""

    picture: Shape
    margins: tuple[int, int, int, int]
    """Left, top, right and bottom."""

    @property
    def shape(self) -> Shape:
        left, top, right, bottom = self.margins
        return self.picture[0] + top + bottom, self.picture[1] + left + right

    @property
    def box(self) -> Box:
        """The extent, in fractions of the picture."""
        (left, top, right, bottom), (height, width) = self.margins, self.picture
        return -left / width, -top / height, 1 + right / width, 1 + bottom / height


@dataclass(frozen=True, eq=False)
class KeyView:
    """All that is known or invented from one camera: its picture, a margin, and what is behind."""

    pose: Tensor
    """(4, 4) camera-to-world."""
    fov: float
    """Of the picture, without its margin."""
    margins: tuple[int, int, int, int]
    layers: tuple[Layer, ...]
    """The front one, then the hidden ones. The last is the background: opaque, with no tears."""
    border: Tensor
    """(4, 2) the least and greatest disparity along each side, by which the margins were sized."""

    @property
    def layout(self) -> Layout:
        (height, width), (left, top, right, bottom) = shape_of(self.layers[0].alpha), self.margins
        return Layout((height - top - bottom, width - left - right), self.margins)

    def camera(self, aspect: float) -> Cameras:
        """Of the picture."""
        return Cameras.of(self.pose[None].double().numpy(), np.array([self.fov]), aspect)

    def in_picture(self, plane: Tensor) -> Tensor:
        """The part of a map of the extent, of any size, that the picture covers."""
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
