"""The presets: finished shots, each made of named moves with an amount and a timing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..camera.moves import MOVES, Move

Timing = Callable[[np.ndarray], np.ndarray]
"""Maps eased time in 0..1 to a share of the amount. The camera is the photo's where this is 0."""


def _leaving(time: np.ndarray) -> np.ndarray:
    return time


def _arriving(time: np.ndarray) -> np.ndarray:
    return 1 - time


def _passing(time: np.ndarray) -> np.ndarray:
    return time - 0.5


def _sine(time: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * time) / 2


def _low_cosine(time: np.ndarray) -> np.ndarray:
    """Give a circle less height than width, because rising reveals more than swinging does."""
    return 0.6 * np.cos(2 * np.pi * time) / 2


@dataclass(frozen=True)
class Preset:
    moves: dict[str, Timing]
    """Named moves of one kind, each applied on top of the one before."""
    amount: float
    """In the moves' unit, from one end of the shot to the other, for the default lens."""
    seconds: float = 4.0
    loops: bool = False
    either_side: bool = False
    """Whether the name leaves open which side of the photo the camera goes to."""

    @property
    def move(self) -> Move:
        """The first of the moves, which sets the unit of the amount."""
        return MOVES[next(iter(self.moves))]

    def progress(self, time: np.ndarray, lean: float) -> dict[str, np.ndarray]:
        """Return each move's share of the amount at these eased times.

        `lean` shifts the first move to the right by that share. If it is negative, the move is
        shifted to the left and mirrored, so that it still heads for the side that it leans to.
        """
        first, *_ = shares = {name: timing(time) for name, timing in self.moves.items()}
        return shares | {first: np.copysign(1, lean) * shares[first] + lean}


PRESETS = {
    "push_in": Preset({"forward": _leaving}, 0.22),
    "pull_out": Preset({"forward": _arriving}, 0.22),
    "slide_left": Preset({"left": _passing}, 0.12),
    "slide_right": Preset({"right": _passing}, 0.12),
    "rise": Preset({"orbit_up": _passing}, 9),
    "orbit": Preset({"orbit_right": _passing}, 12, either_side=True),
    "sway": Preset({"orbit_right": _sine}, 9, 5, loops=True, either_side=True),
    "circle": Preset(
        {"orbit_right": _sine, "orbit_up": _low_cosine}, 8, 5, loops=True, either_side=True
    ),
    "vertigo": Preset({"dolly_zoom": _leaving}, 1.45, 3),
}
