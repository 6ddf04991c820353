"""Things stand out from what they hide, where the network sees an outline and hardly a step.

Unsure of a step's height, it gives too little, and things would sink into walls.
"""

import numpy as np

from .cells import Borders, lengths
from .merging import sums_by

LIKELY = 0.35
"""The chance of an outline, along a border, from which it may be opened. Within the subject it
is overlooked."""
ALIKE = 0.6
"""Pieces whose features have a larger cosine are parts of one thing."""
LEAST_LEAD = 0.015
"""Where one piece is nearer than the other by less, which of them is in front is not known."""
SHORTEST = 0.25
"""In sides of the picture. Raising shorter outlines makes depth truer and pictures worse: tips
hook away from their shafts, and clutter tears."""
RISE = 0.1
"""The step that is asked for. It is only pulled towards, and must come out tall enough to tear."""


def outlines_between(
    pieces: np.ndarray,
    borders: Borders,
    edges: np.ndarray,
    features: np.ndarray,
    subject: np.ndarray,
) -> np.ndarray:
    """(borders,) bool: where one thing hides another, by the (H, W) chance of that. Each cell has
    a piece, features and a chance of being the subject."""
    sums = sums_by(pieces, features)
    first, second = (sums / lengths(sums).clip(1e-9)[:, None])[pieces[borders.cells]]
    chance = borders.means(edges) * (1 - subject[borders.cells].min(0))
    return (chance > LIKELY) & ((first * second).sum(1) < ALIKE)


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
    shared = np.bincount(pairs, weights)[pairs]
    leads = np.bincount(pairs, weights * gaps)[pairs] / shared.clip(1)
    plain = outlines & (shared > SHORTEST * disparity.size**0.5) & (abs(leads) > LEAST_LEAD)
    low = plain & (gaps * leads > 0) & (abs(gaps) < rise)
    return low * order * np.sign(leads) * rise
