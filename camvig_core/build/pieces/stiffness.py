"""A piece that is nearly flat becomes a plane. One with corners and hollows keeps them."""

import numpy as np

from .merging import misfit, sums_by

FLAT_SUBJECT, FLAT = 1e-3, 2e-4
"""The most squared disparity, times its share of the picture, that flattening may cost the subject
and any other piece. People and animals cost less than the first, and beds more."""
SETTING = 0.1
"""A piece with more than that share of the picture is a room or a landscape, unless it is the
subject. However flat, it must give way to what stands on it."""
DEEP = 4.0
"""At this many times any of those limits, a piece is wholly supple."""
RIGID, STIFF, SUPPLE = 0.2, 0.002, 1e-5
"""Against creases: in a flat subject, in another flat piece, and in a supple one."""
SUPPLE_JOIN = 0.01
"""Against gaps. A flat piece's joins are 1, which alone would lock its cells into one plane."""


def stiffness_of(
    pieces: np.ndarray, moments: np.ndarray, subject: np.ndarray, marked: np.ndarray
) -> np.ndarray:
    """(2, cells) how firmly each one's piece resists a gap, and a crease. The boolean `subject` and
    `marked` say which cells are of the subject, and which of a thing that is known to be rigid."""
    sums = sums_by(pieces, moments.reshape(-1, 16)).T
    costs, sizes = misfit(sums)[pieces], sums[0, pieces]
    excess = np.where(subject, costs / FLAT_SUBJECT, np.maximum(costs / FLAT, sizes / SETTING))
    give = ~marked * np.log(excess.clip(1, DEEP)) / np.log(DEEP)
    flat = np.where(subject, RIGID, STIFF)
    return np.stack([SUPPLE_JOIN**give, flat ** (1 - give) * SUPPLE**give])
