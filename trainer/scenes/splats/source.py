"""A data source that renders clips from a Gaussian-splat PLY file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from camvig_core.camera.formats import PosedView, read_views

from ...data.shards import TrainingData
from ...run.parallel import World
from ..base import View
from ..filming import FilmedSource, camera_bytes
from ..survey import Renderer, Survey, looking_at
from .gaussians import read_gaussians
from .raster import render_splats

GUESSED_CAMERAS = 48


@dataclass(frozen=True)
class SplatSource(FilmedSource):
    cameras: str = ""
    """The poses that the splats were trained on, in their coordinates. No photos are needed."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] = "-y"
    view: Literal["around", "within"] = "around"
    """With no `cameras`, they are guessed: around an object, or within a room, with `up` up."""

    def check(self) -> None:
        read_gaussians(self.location)
        self._views()

    def inputs(self) -> list[Path | bytes]:
        views = self._views()
        return [self.location, camera_bytes(views)] if views else [self.location]

    def build(self, folder: Path, seed: int) -> TrainingData:
        return self.film(folder, seed, self.reconstruct)

    def reconstruct(self) -> tuple[Renderer, Survey]:
        splats = read_gaussians(self.location)
        # Quantiles give the extent, because every scene has stray splats far away.
        low, high = np.quantile(splats.means.numpy(), [0.1, 0.9], axis=0)
        radius = float(np.linalg.norm(high - low) / 2 + splats.scales.median())
        splats = splats.to(World.current().device)

        def renderer(cameras: np.ndarray, focal: np.ndarray, size: int) -> Iterator[View]:
            for camera, lens in zip(cameras, focal, strict=True):
                yield render_splats(splats, 0.01 * radius, camera, lens, size)

        views = self._views() or self._guessed((low + high) / 2, radius)
        return renderer, Survey.of(renderer, views)

    def _views(self) -> list[PosedView]:
        return read_views(Path(self.cameras).expanduser()) if self.cameras else []

    def _guessed(self, middle: np.ndarray, radius: float) -> list[PosedView]:
        up, east, north = np.roll(np.eye(3), -"xyz".index(self.up[-1]), axis=0)
        up = -up if self.up[0] == "-" else up
        views = []
        for number, turn in enumerate(np.linspace(0, 2 * np.pi, GUESSED_CAMERAS, endpoint=False)):
            outward = np.cos(turn) * east + np.sin(turn) * north + 0.25 * (number % 3) * up
            eye = middle + outward * radius * (1.5 if self.view == "around" else 0.2)
            views.append(PosedView(str(number), looking_at(eye, middle, up), None))
        return views
