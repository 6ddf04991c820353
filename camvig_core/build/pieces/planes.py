"""A plane for each cell, in one solve: stiff within a piece, hinged between pieces, free at cuts.

Along a straight line in space disparity is linear in the picture, so the photo's straight edges
act as rods across the hinges.
"""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .cells import Borders, Cells

ACROSS, DOWN = 1, 2
"""Where a plane's slopes stand among its factors."""
ROD = 0.03
SNAPPED = 0.04
"""A rod that the estimate bends by more than this runs from one thing on to another."""
PLUMB = 0.03
LEANING = 1.0
"""An upright rod is held plumb, so that buildings do not lean, unless its disparity changes by
more than this to a side: then it lies on the ground."""
ROD_STEP = 0.025
"""In sides of the picture, between the points that a rod keeps in line."""
ROD_OFFSET = 0.005
"""A rod lies this far to each side of its edge, since an outline has two depths."""


def cell_moments(cells: Cells, disparity: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """(cells, 4, 4) sums of products of 1, x, y and disparity, weighted by trust and area."""
    terms = [
        np.ones(trust.size),
        *(each.ravel().astype(float) for each in (*cells.points, disparity)),
    ]
    moments = np.empty((len(cells.areas), 4, 4))
    for i in range(4):
        weighted = terms[i] * trust.ravel() / trust.size
        for j in range(i + 1):
            sums = np.bincount(cells.labels.ravel(), weighted * terms[j])
            moments[:, i, j] = moments[:, j, i] = sums
    return moments


def solve_planes(
    cells: Cells,
    borders: Borders,
    moments: np.ndarray,
    joins: np.ndarray,
    stiffness: np.ndarray,
    rods: np.ndarray,
    rises: np.ndarray,
) -> np.ndarray:
    """(cells, 3) factors of 1, x and y. A border resists a crease by its stiffness, and by its
    join any gap other than its rise: how much nearer its first cell is to be than its second."""
    count, pairs = len(moments), borders.cells.T
    middles = np.stack([borders.means(axis) for axis in cells.points], 1)
    share = borders.lengths / (cells.labels.size / count) ** 0.5
    gaps = _terms(middles)[:, None] * [[1], [-1]]
    equations = [_rows(pairs, gaps, joins * share, count)]
    for slope in np.eye(3)[1:]:
        equations.append(_rows(pairs, np.array([slope, -slope]), stiffness * share, count))
    held, rods = _held_by(rods, cells, borders.cells[:, (joins == 0) | (rises != 0)])
    heights, levels = (moments[held, 0, axis] / moments[held, 0, 0] for axis in (2, 3))
    sound = abs(levels @ [1, -2, 1]) < SNAPPED
    equations.append(_rows(held, _terms(rods) * [[1], [-2], [1]], ROD * sound, count))
    across, down = abs(rods[:, 2] - rods[:, 0]).T
    standing = abs(levels @ [1, 0, -1]) < LEANING * abs(heights @ [1, 0, -1])
    plumb = sound & standing & (across < 0.1 * down)
    equations.append(_rows(held, _terms(rods) * [[1], [0], [-1]], PLUMB * plumb, count))
    stacked = sparse.vstack(equations, format="csr")

    fit = np.ascontiguousarray(moments[:, :3, :3])
    system = stacked.T @ stacked + sparse.bsr_array((fit, np.arange(count), np.arange(count + 1)))
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    asked = equations[0].T @ (np.sqrt(joins * share) * rises)
    return factors.solve(moments[:, :3, 3].ravel() + asked).reshape(-1, 3)


def drawn(planes: np.ndarray, cells: Cells) -> np.ndarray:
    """(H, W) disparity."""
    (level, across, down), (x, y), labels = planes.T.astype(np.float32), cells.points, cells.labels
    return level[labels] + across[labels] * x + down[labels] * y


def pulled(
    moments: np.ndarray,
    slopes: np.ndarray | float,
    strength: np.ndarray,
    axes: tuple[int, ...] = (ACROSS, DOWN),
) -> np.ndarray:
    """Moments that also ask for (cells, axes) slopes, as firmly as points would that vary by
    `strength` sides squared."""
    moments, weight = moments.copy(), (strength * moments[:, 0, 0])[:, None]
    moments[:, axes, axes] += weight
    moments[:, axes, 3] += weight * slopes
    return moments


def find_rods(lightness: np.ndarray) -> np.ndarray:
    """(n, 3, 2) evenly spaced points beside the straight edges of an (H, W) picture in 0..1."""
    side, triples = lightness.size**0.5, [np.zeros((0, 3, 2))]
    if min(lightness.shape) < 16:
        return triples[0]
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 0.5)
    found = detector.detect((255 * lightness).astype(np.uint8))[0]
    ends = np.zeros((0, 2, 2)) if found is None else (found.reshape(-1, 2, 2) + 0.5) / side
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    for (start, end), length in zip(
        ends[lengths > 3 * ROD_STEP], lengths[lengths > 3 * ROD_STEP], strict=True
    ):
        line = np.linspace(start, end, int(length / ROD_STEP) + 1)
        aside = (end - start)[::-1] * [1, -1] * max(ROD_OFFSET, 2 / side) / length
        along = np.stack([line[:-2], line[1:-1], line[2:]], 1)
        triples += [along + aside, along - aside]
    points = np.concatenate(triples)
    return points[((points > 0) & (points * side < np.flip(lightness.shape) - 1)).all((1, 2))]


def _held_by(rods: np.ndarray, cells: Cells, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) cells under each rod that crosses none of the (2, m) cuts, and those rods."""
    count = len(cells.areas)
    along = np.linspace(rods[:, 0], rods[:, 2], 25, axis=1) * cells.labels.size**0.5
    x, y = np.moveaxis(along.round().astype(int), 2, 0)
    under = cells.labels[y, x]
    first, second = np.sort([under[:, :-1], under[:, 1:]], axis=0)
    whole = ~np.isin(first * count + second, cuts[0] * count + cuts[1]).any(1)
    return under[whole, ::12], rods[whole]


def _terms(points: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones_like(points[..., :1]), points], -1)


def _rows(
    cells: np.ndarray, terms: np.ndarray, weights: np.ndarray, count: int
) -> sparse.csr_array:
    """An equation for each row of (n, k) cells, from (n, k, 3) factors on their planes."""
    entries = terms * np.sqrt(weights)[:, None, None]
    columns = 3 * cells[..., None] + np.arange(3)
    starts = np.arange(len(cells) + 1) * 3 * cells.shape[1]
    return sparse.csr_array((entries.ravel(), columns.ravel(), starts), (len(cells), 3 * count))
