"""Triangle soups with materials, and simple shapes. Y is up; units are metres."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

UNTEXTURED = -1


@dataclass(frozen=True)
class Mesh:
    corners: np.ndarray
    """(faces, 3, 3)"""
    normals: np.ndarray
    """(faces, 3, 3)"""
    uv: np.ndarray
    """(faces, 3, 2)"""
    part: np.ndarray
    """(faces,) row of `colour` and `texture`."""
    colour: np.ndarray
    """(parts, 3) multiplies the texture."""
    texture: np.ndarray
    """(parts,) number in the atlas."""

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.corners.reshape(-1, 3).T.copy(), axis=1)

    def placed(self, at: ArrayLike, turn: ArrayLike | None = None, scale: float = 1.0) -> "Mesh":
        """Return the mesh scaled, then turned by a (3, 3) rotation, then moved."""
        rotation = np.asarray(np.eye(3) if turn is None else turn, np.float32).T
        corners = self.corners.reshape(-1, 3) @ (rotation * np.float32(scale))
        return replace(
            self,
            corners=(corners + np.asarray(at, np.float32)).reshape(-1, 3, 3),
            normals=(self.normals.reshape(-1, 3) @ rotation).reshape(-1, 3, 3),
        )

    def painted(self, texture: int, colour: ArrayLike, repeats: float = 1.0) -> "Mesh":
        return replace(
            self,
            uv=self.uv * np.float32(repeats),
            colour=np.broadcast_to(np.asarray(colour, np.float32), self.colour.shape),
            texture=np.full_like(self.texture, texture),
        )


def joined(meshes: list[Mesh]) -> Mesh:
    firsts = np.cumsum([0] + [len(mesh.colour) for mesh in meshes])
    return Mesh(
        np.concatenate([mesh.corners for mesh in meshes]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.uv for mesh in meshes]),
        np.concatenate([mesh.part + first for mesh, first in zip(meshes, firsts, strict=False)]),
        np.concatenate([mesh.colour for mesh in meshes]),
        np.concatenate([mesh.texture for mesh in meshes]),
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-20)[..., None]


def sheet(points: np.ndarray, uv: np.ndarray) -> Mesh:
    """Return the smooth surface through a (rows, columns, 3) grid of points."""

    def triangles(grid: np.ndarray) -> np.ndarray:
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
        return np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, grid.shape[-1]).astype(np.float32)

    normals = unit(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    return _unpainted(triangles(points), triangles(normals), triangles(uv))


def _unpainted(corners: np.ndarray, normals: np.ndarray, uv: np.ndarray) -> Mesh:
    part, white = np.zeros(len(corners), np.int32), np.ones((1, 3), np.float32)
    return Mesh(corners, normals, uv, part, white, np.array([UNTEXTURED]))


def panel(corner: ArrayLike, across: ArrayLike, up: ArrayLike, whole: bool = False) -> Mesh:
    """Return a parallelogram, whose texture repeats every metre or is shown `whole`."""
    edges = np.array([across, up], np.float32)
    steps = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]], np.float32)
    corners = np.asarray(corner, np.float32) + steps @ edges
    normals = np.broadcast_to(unit(np.cross(*edges)), corners.shape)
    return _unpainted(corners, normals, steps if whole else steps * np.linalg.norm(edges, axis=1))


@cache
def _cube() -> Mesh:
    x, y, z = np.eye(3)
    low = -(x + z) / 2
    sides = (low, x, y), (low + z, x, y), (low, z, y), (low + x, z, y), (low + y, x, z), (low, x, z)
    return joined([panel(*side) for side in sides])


def box(width: float, height: float, depth: float) -> Mesh:
    """Return a box that stands on the origin."""
    size = np.array([width, height, depth], np.float32)
    sides = size[[[0, 1], [2, 1], [0, 2]]].repeat(4, 0)[:, None]
    return _unpainted(_cube().corners * size, _cube().normals, _cube().uv * sides)


def lathe(radii: np.ndarray, heights: np.ndarray, sides: int = 18) -> Mesh:
    """Return the surface of revolution of a profile about the y axis."""
    around = np.linspace(0, 1, sides + 1)
    x, z = np.outer(radii, np.cos(2 * np.pi * around)), np.outer(radii, np.sin(2 * np.pi * around))
    y = np.broadcast_to(heights[:, None], x.shape)
    return sheet(np.dstack([x, y, z]), np.dstack([np.broadcast_to(2 * around, x.shape), y]))


def height_field(heights: np.ndarray, extent: float) -> Mesh:
    """Return a square height field, centred on the origin."""
    side = np.linspace(-extent / 2, extent / 2, len(heights))
    x, z = np.meshgrid(side, side)
    return sheet(np.dstack([x, heights, z]), np.dstack([x, z]))
