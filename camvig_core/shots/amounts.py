"""Searches for the largest amount of a move that a photo can bear, and for the better side."""

from collections.abc import Callable
from functools import partial

LEAST_SHARE = 0.3
"""A move is never cut to less than this share of its default amount, or it would not be seen."""
LEANS = (0.15, -0.15, 0.35, -0.35)
"""A swing may be shifted off the photo's camera by these shares of itself; right is positive."""
LEAST_GAIN = 1.15
"""A lean is taken only if it lets the move be this much larger."""
_HALVINGS = 5


def best_move(holds: Callable[[float, float], bool], either_side: bool) -> tuple[float, float]:
    """Return the share of the default amount, and the lean, of the largest move that holds.

    `holds(lean, share)` says whether the photo can bear that move.
    """
    share, lean = _largest(partial(holds, 0.0), LEAST_SHARE), 0.0
    for other in LEANS if either_side else ():
        if (wanted := share * LEAST_GAIN) <= 1 and holds(other, wanted):
            share, lean = _largest(partial(holds, other), wanted), other
    return share, lean


def _largest(holds: Callable[[float], bool], low: float) -> float:
    """Bisect for the largest share from `low` to 1 that holds. If none does, return `low`."""
    if holds(high := 1.0):
        return high
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
