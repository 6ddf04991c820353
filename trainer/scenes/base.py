"""What the trainer asks of anything that it can photograph from any pose."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Start:
    world_from_camera: np.ndarray
    """(4, 4), OpenCV axes."""
    focal: np.ndarray
    """(2,) fx over width and fy over height."""


@dataclass(frozen=True)
class View:
    rgb: np.ndarray
    """(size, size, 3) float32 in 0..1."""
    depth: np.ndarray
    """(size, size) float32 z-depth in the scene's units, infinite for sky."""
    velocity: np.ndarray | None = None
    """(size, size, 3) how far each pixel's surface travels in the world from time 0 to 1."""


class Scene(Protocol):
    def start(self, rng: np.random.Generator) -> Start:
        """A random starting camera."""

    def render(
        self, world_from_camera: np.ndarray, focal: np.ndarray, size: int, time: float = 0.0
    ) -> View:
        """The camera's whole picture, squashed to a square. A clip lasts from time 0 to 1."""

    def allows(self, world_from_camera: np.ndarray) -> bool:
        """False if any of (N, 4, 4) cameras is inside geometry or looks at unobserved space."""
