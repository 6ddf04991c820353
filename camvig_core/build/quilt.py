"""A fill as a grid of overlapping patches, each copied from somewhere in the picture.

A patch is four square tiles, and each tile lies under four patches. Patch (0, 0) begins a whole
patch above and to the left of the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn import functional as F

from ..image.raster import ramp, resize, scaled, shape_of
from ..render.layers import LEAST_JUMP

PATCH = 8
STRIDE = PATCH // 2
QUARTERS = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
BESIDE = torch.tensor([[-1, 0], [1, 0], [0, -1], [0, 1]])

ACROSS_COST, DOWN_COST = 0.02 / 128**2, 0.08 / 128**2
"""For a source's squared distance. Scenes change less from side to side than from sky to ground."""
DEPTH_COST = 0.01
RECOLOUR = 0.55
"""The share of the colour that it lacks which a patch takes on. All of it would carry a gradient
on ring after ring, to colours that the photo never had."""
UNLIKE = (0.08, 0.2)
"""Over this range of lack it comes to take all: nothing fits, and a stray colour would show."""


@dataclass(frozen=True)
class Hole:
    """(h, w) maps of cells."""

    known: Tensor
    wanted: Tensor
    usable: Tensor
    """What patches may be copied from."""
    disparity: Tensor
    """Of the picture's cells."""
    goal: Tensor
    """The disparity of the fill. Sources are about as near, and never much nearer."""

    def finer(self, scale: int) -> "Hole":
        return Hole(*(_repeated(each, scale) for each in vars(self).values()))


@dataclass(frozen=True)
class Quilt:
    offsets: Tensor
    """(rows, columns, 2) y and x in cells, from each patch to its source."""
    estimate: Tensor
    """(h, w, c) the fill on the cells."""

    def finer(self, scale: int) -> "Quilt":
        """The same fill, on cells that many times as fine: 1 or 2."""
        cells = scaled(shape_of(self.estimate), scale)
        rows, columns = (-(-side // STRIDE) + 3 for side in cells)
        offsets = _repeated(scale * self.offsets, scale)[scale - 1 :, scale - 1 :]
        return Quilt(offsets[:rows, :columns], resize(self.estimate, cells))

    def sewn(self, picture: Tensor, wanted: Tensor) -> Tensor:
        """The (H, W, 3) uint8 picture, with the patches' own pixels on the tiles that have any of
        the (h, w) wanted cells. All the patches on those must have sources, and a tile must be a
        whole number of pixels wide."""
        size, cell = shape_of(picture), len(picture) / len(wanted)
        side, tiles = round(STRIDE * cell), tiled(wanted).any(2).nonzero()
        spare = (0, -size[0] % side), (0, -size[1] % side), (0, 0)
        sewn = np.pad(picture.numpy(), spare, "edge")
        windows = sliding_window_view(sewn, (side, side, 3))[:, :, 0]
        offsets = self.offsets[(tiles + QUARTERS[:, None] - 1).unbind(-1)]
        sources = (tiles - 2) * side + (offsets * cell).round().long()
        sources = sources.clamp_(min=0).minimum(torch.tensor(windows.shape[:2]) - 1)
        parts = [windows[y, x].reshape(-1, side**2, 3) for y, x in sources.mT.numpy()]
        rising = np.meshgrid(*[taper(2 * side)[:side].numpy()] * 2)
        across, down = (np.tile(each.ravel(), (len(tiles), 1)) for each in rising)
        upper, lower = (
            cv2.blendLinear(a, b, 1 - across, across) for a, b in (parts[:2], parts[2:])
        )
        blended = cv2.blendLinear(upper, lower, 1 - down, down).reshape(-1, side, side, 3)
        y, x = (tiles - 2).T.numpy()
        sewn.reshape(len(sewn) // side, side, -1, side, 3)[y, :, x] = blended
        return torch.from_numpy(sewn[: size[0], : size[1]].copy())


def taper(side: int) -> Tensor:
    """(side,) a patch's weight across it. Those of overlapping patches add up to 1."""
    return torch.sin((torch.arange(side) + 0.5) * torch.pi / side) ** 2


def padded(cells: Tensor) -> Tensor:
    """An (h, w, ...) map, with zeros wherever else a patch reaches."""
    below, beside = (PATCH + -side % STRIDE for side in shape_of(cells))
    return F.pad(cells, (0, 0) * (cells.ndim - 2) + (PATCH, beside, PATCH, below))


def tiled(cells: Tensor) -> Tensor:
    """(rows + 1, columns + 1, STRIDE², ...) from an (h, w, ...) map."""
    squares = padded(cells).unflatten(1, (-1, STRIDE)).unflatten(0, (-1, STRIDE))
    return squares.transpose(1, 2).flatten(2, 3)


def largest(cells: Tensor) -> Tensor:
    """The largest value in the patch that has each cell at its top left."""
    values = cv2.dilate(cells.float().numpy(), np.ones((PATCH, PATCH), np.uint8), anchor=(0, 0))
    return torch.from_numpy(values[: 1 - PATCH, : 1 - PATCH].copy())


def of_patches(cells: Tensor) -> Tensor:
    """(rows, columns) the largest value under each patch of the grid."""
    return largest(padded(cells))[::STRIDE, ::STRIDE]


def whereabouts(corners: Tensor, disparity: Tensor) -> Tensor:
    """(..., 3), such that the squared distance between two is what their separation costs."""
    places = torch.cat([corners, (disparity[..., None] + 0.3).log()], -1)
    return places * torch.tensor([DOWN_COST, ACROSS_COST, DEPTH_COST]).sqrt()


def intrusion(disparity: Tensor, goals: Tensor) -> Tensor:
    """What a source pays for being nearer than the fill, and so of the foreground."""
    return (disparity - (1.1 * goals + LEAST_JUMP)).clamp_(0, 0.2)


def recolouring(lack: Tensor) -> Tensor:
    """What to add to patches, from the (..., c) mean that they lack."""
    return lack * (RECOLOUR + (1 - RECOLOUR) * ramp(lack.norm(dim=-1, keepdim=True), *UNLIKE))


def _repeated(cells: Tensor, scale: int) -> Tensor:
    return cells.repeat_interleave(scale, 0).repeat_interleave(scale, 1)
