"""The interface of a 3D scene that the trainer can render from any pose."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Start:
    """The camera with which a clip begins."""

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
        """Return a random starting camera."""

    def render(
        self, world_from_camera: np.ndarray, focal: np.ndarray, size: int, time: float = 0.0
    ) -> View:
        """Render the camera's whole picture, resized to a square. A clip lasts from time 0 to 1."""

    def render_all(
        self, cameras: np.ndarray, focal: np.ndarray, size: int, times: np.ndarray
    ) -> Iterable[View]:
        """Render (N, 4, 4) cameras. A scene overrides this if it can render them as a batch."""
        return map(self.render, cameras, focal, [size] * len(cameras), times)

    def allows(self, world_from_camera: np.ndarray) -> bool:
        """Return whether all (N, 4, 4) cameras are in open space and see only observed space."""
