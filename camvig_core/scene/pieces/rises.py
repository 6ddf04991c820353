"""Things stand out from what they hide, where the network sees an outline and hardly a step.

Unsure of a step's height, it gives too little, and small things would sink into walls.
"""

import numpy as np

from .cells import Borders, lengths

SURE = 0.3
"""The chance of an outline, along a border, from which it may be opened."""
SPARED = 0.8
"""The share of that chance which is overlooked within the subject."""
ALIKE = 0.7
"""Pieces whose features have a larger cosine are parts of one thing."""
LEAST_LEAD = 0.015
"""Where one piece is nearer than the other by less, which of them is in front is not known."""
RISE = 0.1


def outlines_between(
    pieces: np.ndarray,
    borders: Borders,
    edges: np.ndarray,
    features: np.ndarray,
    subject: np.ndarray,
) -> np.ndarray:
    """(borders,) bool: where one thing hides another, by the (H, W) chance of that. Each cell has
    a piece, features and a chance of being the subject."""
    sums = np.stack([np.bincount(pieces, each) for each in features.T], 1)
    first, second = (sums / lengths(sums).clip(1e-9)[:, None])[pieces[borders.cells]]
    chance = borders.means(edges) * (1 - SPARED * subject[borders.cells].min(0))
    return (chance > SURE) & ((first * second).sum(1) < ALIKE)


def rises_of(
    disparity: np.ndarray, pieces: np.ndarray, borders: Borders, outlines: np.ndarray
) -> np.ndarray:
    """(borders,) how much nearer the first cell is to be than the second. It is 0 but on those
    `outlines` where the (H, W) disparity has too low a step."""
    first, second = pieces[borders.cells]
    order = np.sign(second - first)
    gaps, rise = borders.gaps(disparity) * order, RISE * borders.means(disparity).clip(1)
    # Two pieces are judged by their whole outline, or it would zigzag between them.
    pairs = np.minimum(first, second) * len(pieces) + np.maximum(first, second)
    pairs, weights = np.unique(pairs, return_inverse=True)[1], borders.lengths * outlines
    leads = (np.bincount(pairs, weights * gaps) / np.bincount(pairs, weights).clip(1))[pairs]
    low = outlines & (abs(leads) > LEAST_LEAD) & (gaps * leads > 0) & (abs(gaps) < rise)
    return low * order * np.sign(leads) * rise
