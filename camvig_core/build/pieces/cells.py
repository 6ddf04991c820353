"""Cells: small patches of the photo that no outline crosses, and the borders between them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

CELLS_A_SIDE = 38
SMALLEST_SIDE = 5
"""In pixels. A plane cannot be fitted to less."""
COLOUR_COST = 150.0
DISPARITY_COST = 300.0
"""Of a change of 1, in pixels of distance. Where colours are alike, disparity draws the outline."""
MOST_PULL = 14.0
"""Of disparity, for a pixel, so that a tall step in the wrong place yields to the photo."""


@dataclass(frozen=True)
class Cells:
    labels: np.ndarray
    """(H, W) numbered from 0 with no gaps."""

    @cached_property
    def areas(self) -> np.ndarray:
        """(cells,) in pixels."""
        return np.bincount(self.labels.ravel())

    @cached_property
    def points(self) -> np.ndarray:
        """(2, H, W) x and y, in sides of a square of the picture's area."""
        return np.indices(self.labels.shape, np.float32)[::-1] / np.float32(self.labels.size**0.5)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(cells,) from (H, W)."""
        return np.bincount(self.labels.ravel(), values.ravel()) / self.areas

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """(cells, c) means of an (h, w, c) map that covers the picture."""
        y, x = (
            (2 * np.arange(side) + 1) * count // (2 * side)
            for side, count in zip(self.labels.shape, values.shape, strict=False)
        )
        places = (y[:, None] * values.shape[1] + x).ravel()
        shape = len(self.areas), values.shape[0] * values.shape[1]
        overlaps = sparse.csr_array(
            (np.ones(len(places), np.float32), (self.labels.ravel(), places)), shape
        )
        return overlaps @ values.reshape(shape[1], -1) / self.areas[:, None].astype(np.float32)


class Borders:
    """One for each pair of cells that touch."""

    def __init__(self, cells: Cells) -> None:
        labels, width, count = cells.labels, cells.labels.shape[1], len(cells.areas)
        across = np.flatnonzero(np.diff(labels, axis=1, append=labels[:, -1:]))
        down = np.flatnonzero(np.diff(labels, axis=0))
        self.pixels = np.stack([np.r_[across, down], np.r_[across + 1, down + width]])
        """(2, n) flat places of the neighbours that lie in different cells."""
        first, second = np.sort(labels.ravel()[self.pixels], axis=0).astype(np.int64)
        pairs, self.of_pixels = np.unique(first * count + second, return_inverse=True)
        self.cells = np.stack(np.divmod(pairs, count))
        """(2, borders)"""
        self.lengths = np.bincount(self.of_pixels).astype(float)
        self._turned = np.where(labels.ravel()[self.pixels[0]] == first, 1, -1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(borders,) of an (H, W) map along each."""
        return np.bincount(self.of_pixels, values.ravel()[self.pixels].mean(0)) / self.lengths

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """(borders,) by how much an (H, W) map is higher on the first cell's side of each."""
        before, after = values.ravel()[self.pixels]
        return np.bincount(self.of_pixels, self._turned * (before - after)) / self.lengths


def grow_cells(lab: np.ndarray, disparity: np.ndarray, things: np.ndarray) -> Cells:
    """Each pixel goes to the seed that it reaches over the least change. (H, W, 3) colours are in
    0..1. No cell crosses from one of the (H, W) numbered `things` to another."""
    height, width = disparity.shape
    level = DISPARITY_COST * np.log(disparity + 0.3)
    across, down = (
        1
        + COLOUR_COST * lengths(np.diff(lab, axis=axis))
        + abs(np.diff(level, axis=axis)).clip(max=MOST_PULL)
        for axis in (1, 0)
    )
    costs = np.full((height, width, 4), np.inf)
    costs[1:, :, 0], costs[:, 1:, 1], costs[:, :-1, 2], costs[:-1, :, 3] = (
        down,
        across,
        across,
        down,
    )
    steps = np.array([-width, -1, 1, width], np.int32)
    ends = (np.arange(disparity.size, dtype=np.int32)[:, None] + steps).clip(0, disparity.size - 1)
    starts = np.arange(0, ends.size + 1, 4, dtype=np.int32)
    graph = sparse.csr_array((costs.ravel(), ends.ravel(), starts), (disparity.size,) * 2)
    seeds = _seeds(disparity, np.minimum(costs[..., 1:3].min(2), 1e3).astype(np.float32))
    owners = csgraph.dijkstra(graph, indices=seeds, return_predecessors=True, min_only=True)[2]
    numbers = np.zeros(disparity.size, np.int64)
    numbers[seeds] = np.arange(len(seeds))
    labels = numbers[owners].reshape(height, width) + len(seeds) * things.astype(np.int64)
    return Cells((np.cumsum(np.bincount(labels.ravel()) > 0) - 1)[labels])


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", vectors, vectors))


def disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(radius)) + 1,) * 2)


def _seeds(disparity: np.ndarray, busy: np.ndarray) -> np.ndarray:
    """The calmest pixel of each square of a grid, which is the least likely to be on an outline."""
    side = max(SMALLEST_SIDE, round(disparity.size**0.5 / CELLS_A_SIDE))
    slope = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    unrest = cv2.blur(busy + 3 * DISPARITY_COST * slope, (3, 3))
    spare = [(0, -length % side) for length in unrest.shape]
    padded = np.pad(unrest, spare, constant_values=np.inf)
    squares = padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2)
    y, x = np.divmod(squares.reshape(*squares.shape[:2], -1).argmin(2), side)
    rows, columns = side * np.indices(y.shape)
    return ((rows + y) * disparity.shape[1] + columns + x).ravel()
