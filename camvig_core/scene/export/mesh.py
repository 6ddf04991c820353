"""Triangulates a surface, with large triangles where it is flat and none across a tear."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch import Tensor

from ...image.raster import dilate, erode, pool, shape_of
from ...render.layers import LEAST_JUMP
from .surfaces import Surface, placed

EMPTY, MATTE, SOLID = range(3)
COARSEST = 8
"""The largest spacing of vertices, in grid cells. A cell is two pixels of the disparity map wide.
This keeps a triangle no wider than the transparent band beside a tear."""
MOST_BEND = 0.006
"""A region gets more vertices if its disparity curves by more than this. A triangle then errs by
half as much, which is under half a pixel at a width of 1280 in an ordinary move."""
MOST_SLIP = 0.2
"""The largest texture error, in cells. It arises because a viewer maps the texture linearly onto a
triangle, while the photo saw the triangle in perspective."""


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray
    """(n, 3) in the camera's frame."""
    places: np.ndarray
    """(n, 2) texture coordinates, in 0..1."""
    triangles: np.ndarray
    """(m, 3), anticlockwise as the camera sees them."""
    kinds: np.ndarray
    """(m,) whether each triangle is EMPTY, partly transparent (MATTE) or SOLID."""
    cells: Tensor
    """The kind of each cell of the grid on whose corners the vertices lie."""

    @classmethod
    def of(cls, surface: Surface) -> "Mesh":
        shape = surface.disparity.shape

        def padded(plane: np.ndarray) -> Tensor:
            """Pad to odd sides, so that the grid's corners lie just outside the surface."""
            return torch.from_numpy(np.pad(plane, [(1, 2 - side % 2) for side in shape], "edge"))

        def in_cells(mask: np.ndarray) -> Tensor:
            touched = pool(torch.from_numpy(mask).float(), shape) > 0
            return dilate(padded(touched.numpy()), 1)[1::2, 1::2]

        disparity = padded(surface.disparity)
        high, low = (extreme(disparity, 1)[1::2, 1::2] for extreme in (dilate, erode))
        torn = in_cells(surface.alpha == 0) & (high - low > 2 * LEAST_JUMP * low.clamp(min=1))
        shown = in_cells(surface.alpha > 0) & ~torn
        cells = (shown * torch.where(in_cells(surface.alpha < 255), MATTE, SOLID)).byte()

        corners = disparity[::2, ::2].contiguous()
        chosen = _needed(corners, cells).nonzero().numpy()[:, ::-1]
        triangles = Delaunay(chosen).simplices
        a, b, c = chosen[triangles].transpose(1, 2, 0)
        area = (b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0]
        triangles = np.where(area[:, None] < 0, triangles, triangles[:, ::-1])[area != 0]
        x, y = chosen[triangles].mean(1).astype(int).T
        rays = placed(2 * chosen - 1, shape, surface.extent)
        points = rays / corners.numpy()[chosen[:, 1], chosen[:, 0], None]
        places = (rays[:, :2] - surface.box[0]) / (surface.box[1] - surface.box[0])
        return cls(points, places, triangles, cells.numpy()[y, x], cells)


def _needed(corners: Tensor, cells: Tensor) -> Tensor:
    """Choose which of the grid's corners become vertices.

    Cells where two kinds meet keep all their corners, so that no triangle lies over both.
    """

    def corners_of(marked: Tensor) -> Tensor:
        around = torch.nn.functional.pad(marked, (1, 1, 1, 1))
        return around[1:, 1:] | around[1:, :-1] | around[:-1, 1:] | around[:-1, :-1]

    chosen = corners_of(dilate(cells, 1) != cells)
    shown, stride = corners_of(cells > EMPTY), 1
    while stride < COARSEST:
        high, low = dilate(corners, stride), erode(corners, stride)
        rough = (high + low - 2 * corners).abs() > MOST_BEND * corners.clamp(min=1)
        rough |= stride * (high - low) / 2 > MOST_SLIP * low
        chosen[::stride, ::stride] |= (dilate(rough, stride // 2) & shown)[::stride, ::stride]
        stride *= 2
    rows, columns = (torch.tensor([*range(0, x, COARSEST), x - 1]) for x in shape_of(corners))
    chosen[rows[:, None], columns] = True
    return chosen
