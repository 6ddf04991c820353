"""A small piece is as near as what it hangs from or stands on.

Unsure of a wing, a statue or the top of a pole, the network puts it halfway between its owner and
what is behind, where it would lean away from the one or tear off both.
"""

from dataclasses import dataclass

import numpy as np

from ..depth_edges import LEAST_JUMP
from .cells import Borders

LARGEST = 0.012
"""Share of the picture. The network can judge a larger piece by itself."""
FREE = 0.45
"""The least share of its outline along which it stands before something."""
NECK = 0.4
"""The most along which it meets its owner. With more, it is a thing that the other partly hides."""
HALFWAY = 0.25
"""It has come at least this share of the way from what is behind, or it is of the background."""
ROUNDS = 3
"""A limb may hang from a limb."""


@dataclass(frozen=True)
class Limbs:
    cells: np.ndarray
    """(cells,) bool."""
    necks: np.ndarray
    outlines: np.ndarray
    """Both (borders,) bool: where one meets its owner, and where it stands before something."""


def limbs_of(
    levels: np.ndarray, pieces: np.ndarray, areas: np.ndarray, borders: Borders, free: np.ndarray
) -> Limbs:
    """Each cell has a disparity, a piece and a share of the picture. Only the `free` ones may be
    a limb or gain one."""
    ends, sizes = pieces[borders.cells], np.bincount(pieces, areas)
    levels, found = levels.copy(), np.zeros(len(pieces), bool)
    necks, outlines = np.zeros((2, len(borders.lengths)), bool)
    means = np.bincount(pieces, levels * areas) / sizes
    for piece in np.tile([n for n in np.argsort(-means) if sizes[n] < LARGEST], ROUNDS):
        own, around = pieces == piece, np.flatnonzero((ends[0] == piece) != (ends[1] == piece))
        beside = np.where(ends[0, around] == piece, *borders.cells[::-1, around])
        lengths, leads = borders.lengths[around], means[piece] - levels[beside]
        before, under = leads > LEAST_JUMP / 2, leads < -LEAST_JUMP / 4
        if not (free[own].all() and under.any()) or lengths @ before < FREE * lengths.sum():
            continue
        owner = np.bincount(pieces[beside], lengths * under).argmax()
        neck = under & (pieces[beside] == owner)
        if lengths @ under > NECK * lengths.sum() or not free[beside[neck]].all():
            continue
        lack, lead = (np.average(leads, weights=lengths * each) for each in (neck, before))
        if lead > HALFWAY * (lead - lack):
            levels[own], found[own] = means[piece] - lack, True
            necks[around] |= neck
            outlines[around] = ~neck & (leads - lack > LEAST_JUMP)
    return Limbs(found, necks, outlines & ~necks)
