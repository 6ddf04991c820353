"""Finished shots: named moves, each with its timing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..camera.moves import EASINGS

Timing = Callable[[np.ndarray], np.ndarray]
"""From time in 0..1 to a share of the amount. The camera is at the photo where this is 0."""

_eased = EASINGS["ease_in_out"]


def _arriving(time: np.ndarray) -> np.ndarray:
    return 1 - _eased(time)


def _passing(time: np.ndarray) -> np.ndarray:
    return _eased(time) - 0.5


def _sine(time: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * time) / 2


def _low_cosine(time: np.ndarray) -> np.ndarray:
    """Flattened, because the ground opens up faster than the sides do."""
    return 0.6 * np.cos(2 * np.pi * time) / 2


@dataclass(frozen=True)
class Preset:
    moves: dict[str, Timing]
    """Of one kind. Each rides on the one before."""
    amount: float
    """In their unit, from one end of the move to the other."""
    seconds: float = 4.0
    loops: bool = False


PRESETS = {
    "push_in": Preset({"forward": _eased}, 0.22),
    "pull_out": Preset({"forward": _arriving}, 0.22),
    "slide_left": Preset({"left": _passing}, 0.12),
    "slide_right": Preset({"right": _passing}, 0.12),
    "rise": Preset({"orbit_up": _passing}, 9),
    "orbit": Preset({"orbit_right": _passing}, 12),
    "sway": Preset({"orbit_right": _sine}, 9, 5, loops=True),
    "circle": Preset({"orbit_right": _sine, "orbit_up": _low_cosine}, 8, 5, loops=True),
    "vertigo": Preset({"dolly_zoom": _eased}, 1.45, 3),
}
