"""A data source that fits a radiance field to posed photos, and renders clips from it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from camvig_core.camera.formats import PosedView
from camvig_core.clip import SIZE
from camvig_core.errors import CamViGError

from ..data.shards import TrainingData
from ..run.parallel import World
from ..stored import write_record
from .field.camera import psnr, render_field
from .field.fit import FitSettings, fit_field
from .field.photos import load_photo, read_capture
from .field.radiance import RadianceField
from .filming import HELD_OUT_EVERY, FilmedSource, camera_bytes
from .photograph import write_demo_capture
from .survey import Renderer, Survey


@dataclass(frozen=True)
class CaptureSource(FilmedSource):
    """`path` is a transforms.json, COLMAP or LLFF capture: its folder or its pose file."""

    height: int = 192
    """The photos are shrunk to this many pixels for the fit."""
    fit: FitSettings = field(default_factory=FitSettings)
    demo: bool = False
    """Use photos of a rendered scene in place of `path`, to try the whole chain with no data."""

    def check(self) -> None:
        if self.height < 32:
            raise CamViGError(f"height must be at least 32, not {self.height}.")
        if self.demo and self.path:
            raise CamViGError("Give a path or demo = true, not both.")
        for view in [] if self.demo else read_capture(self.location):
            load_photo(view, 16)

    def inputs(self) -> list[Path | bytes]:
        if self.demo:
            return []
        views = read_capture(self.location)
        return [camera_bytes(views), *(view.image for view in views if view.image)]

    def build(self, folder: Path, seed: int) -> TrainingData:
        return self.film(folder, seed, partial(self.reconstruct, folder, seed))

    def reconstruct(self, folder: Path, seed: int) -> tuple[Renderer, Survey]:
        if self.demo and not (folder / "capture").exists():
            write_demo_capture(folder / "capture", seed)
        views = read_capture(folder / "capture" if self.demo else self.location)
        file = folder / "field.safetensors"
        if not file.exists():
            self._fit(views, file, seed)
        # The field is always read back, so a resumed build renders what an unbroken one would.
        renderer = partial(render_field, RadianceField.load(file).to(World.current().device))
        return renderer, Survey.of(renderer, views)

    def _fit(self, views: list[PosedView], file: Path, seed: int) -> None:
        photos = [
            load_photo(view, self.height) for n, view in enumerate(views) if n % HELD_OUT_EVERY
        ]
        fitted = fit_field(photos, self.fit, seed, World.current().device)
        held_out = {view.name: load_photo(view, SIZE) for view in views[::HELD_OUT_EVERY]}
        scores = {
            name: psnr(fitted, photo) for name, photo in held_out.items() if photo.valid.any()
        }
        mean = float(np.mean(list(scores.values()))) if scores else None
        write_record(file.with_suffix(".json"), {"psnr": mean, "held_out": scores})
        fitted.save(file)
        if scores:
            tqdm.write(f"Radiance field: {mean:.1f} dB on {len(scores)} held-out photos")
