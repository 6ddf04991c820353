"""Cells merge into pieces for as long as they look alike, lie in one plane and have no step."""

import numpy as np

from .cells import Borders

MOST_COST = 1.2
STEP_COST = 9.0
FEATURE_COST = 1.8
BEND_COST = 2.5
"""Of a step of 1, of features at right angles, and of a shift of 1 by the pair's joint plane."""
SMALL = 0.005
"""Share of the picture. A piece much smaller than this is a sliver, and joins across any step."""
CRUMB = 0.001
"""A smaller share is never a piece of its own."""
USUAL = 0.02
GROWTH = 0.15
"""Beyond the usual share, pieces grow this much choosier, as a power of their area."""


def merge(
    borders: Borders,
    steps: np.ndarray,
    areas: np.ndarray,
    features: np.ndarray,
    moments: np.ndarray,
    things: np.ndarray,
) -> np.ndarray:
    """(cells,) piece numbers. Each border has a step. Each cell has a share of the picture, unit
    features, (4, 4) weighted sums of products of 1, x, y and disparity, and a thing or 0."""
    count = len(areas)
    sums = np.column_stack([areas, moments.reshape(count, -1), features * areas[:, None]])
    (first, second), lengths, rises = borders.cells, borders.lengths, steps * borders.lengths
    free = (things[first] == 0) & (things[second] == 0)
    first, second, lengths, rises = first[free], second[free], lengths[free], rises[free]
    pieces = np.arange(count)
    while len(first):
        costs = _costs(sums, first, second, rises / lengths)
        rank = costs.argsort(kind="stable").argsort()
        best = np.full(count, len(rank))
        np.minimum.at(best, np.r_[first, second], np.r_[rank, rank])
        chosen = (best[first] == rank) & (best[second] == rank) & (costs < MOST_COST)
        if not chosen.any():
            break
        sums[first[chosen]] += sums[second[chosen]]
        becomes = np.arange(count)
        becomes[second[chosen]] = first[chosen]
        pieces = becomes[pieces]
        first, second = np.sort([becomes[first], becomes[second]], axis=0)
        apart = first != second
        pairs, same = np.unique((first * count + second)[apart], return_inverse=True)
        first, second = np.divmod(pairs, count)
        lengths, rises = np.bincount(same, lengths[apart]), np.bincount(same, rises[apart])
    return np.unique(np.where(things > 0, -things, pieces), return_inverse=True)[1]


def sums_by(pieces: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(pieces, c) sums of the (cells, c) rows."""
    return np.stack([np.bincount(pieces, column) for column in rows.T], 1)


def _unlikeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine distance between rows."""
    dots = (np.einsum("nc,nc->n", *pair) for pair in ((first, second), (first,) * 2, (second,) * 2))
    return 1 - next(dots) / np.sqrt(next(dots) * next(dots) + 1e-30)


def _costs(
    sums: np.ndarray, first: np.ndarray, second: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    a, b = sums[first], sums[second]
    area = a[:, 0] * b[:, 0] / (a[:, 0] + b[:, 0])
    ours, theirs = a[:, 1:17].T, b[:, 1:17].T
    added = misfit(ours + theirs) - misfit(ours) - misfit(theirs)
    level = ((ours[3] + theirs[3]) / (ours[0] + theirs[0])).clip(0.7)
    bend = np.sqrt(added.clip(0) * (1 / ours[0] + 1 / theirs[0])) / level
    unlike = FEATURE_COST * _unlikeness(a[:, 17:], b[:, 17:]) + BEND_COST * bend
    costs = (
        STEP_COST * steps * np.sqrt(area / SMALL).clip(max=1) + (area / USUAL) ** GROWTH * unlike
    )
    # A crumb joins its best neighbour whatever the cost, but only once the others have merged.
    crumb = np.minimum(a[:, 0], b[:, 0]) < CRUMB
    return np.where(crumb, np.minimum(costs, MOST_COST * (1 - 0.01 / (1 + costs))), costs)


def misfit(moments: np.ndarray) -> np.ndarray:
    """The weighted squared error of the best plane, from (16, n) sums of products."""
    m = moments.reshape(4, 4, -1)
    (xx, xy, xd), (_, yy, yd), (_, _, dd) = m[1:, 1:] - m[0, 1:, None] * m[0, 1:] / m[0, 0]
    xx, yy = xx + 1e-5 * m[0, 0], yy + 1e-5 * m[0, 0]
    return dd - (yy * xd**2 - 2 * xy * xd * yd + xx * yd**2) / (xx * yy - xy**2)
