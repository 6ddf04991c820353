"""Procedural scenes as a recipe's data source."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from camvig_core.errors import CamViGError

from ...data.paths import Moves
from ...data.render import render_clip
from ...data.shards import Clip, TrainingData
from ...data.splits import Splits
from .library import FURNITURE, Library, archives_in, load_library
from .scene import RenderedScene
from .wear import worn

VIEWS_A_SCENE = 4
OVERSAMPLED_PHOTO = 288


@dataclass(frozen=True)
class RenderedSource(Splits):
    """Every shard has scenes of its own, so held-out clips share none with training."""

    clips: int = 2000
    held_out: int = 128
    moving_share: float = 0.1
    """Share of the scenes in which things move. Their clips are uncontrolled video."""
    moves: Moves = "any"
    furniture: str = str(FURNITURE)
    """Folder of Sweet Home 3D libraries; "" for plain shapes alone."""

    def check(self) -> None:
        if not 0 <= self.moving_share <= 1:
            raise CamViGError(f"moving_share must be from 0 to 1, not {self.moving_share:g}.")
        if self.furniture and not self.inputs():
            raise CamViGError(
                f"No .sh3f furniture libraries in {self.furniture}: install sweethome3d-furniture, "
                'name their folder, or set furniture = "" for plain shapes.'
            )

    def inputs(self) -> list[Path]:
        return archives_in(self._furniture)

    @property
    def _furniture(self) -> Path | None:
        return Path(self.furniture) if self.furniture else None

    def build(self, folder: Path, seed: int) -> TrainingData:
        @cache
        def library() -> Library:
            return load_library(folder / "library.safetensors", self._furniture)

        return self.write(folder, seed, lambda rng, count, _: self._clips(library(), count, rng))

    def _clips(self, library: Library, count: int, rng: np.random.Generator) -> list[Clip]:
        clips: list[Clip] = []
        while len(clips) < count:
            scene = RenderedScene(
                library, int(rng.integers(2**63)), rng.random() < self.moving_share
            )
            wanted = min(count, len(clips) + VIEWS_A_SCENE)
            for _ in range(4 * VIEWS_A_SCENE):
                if len(clips) < wanted:
                    clip = render_clip(
                        scene, rng, whole=self.whole, moves=self.moves, photo_size=OVERSAMPLED_PHOTO
                    )
                    clips += [clip] if clip else []
        wear = rng.spawn(1)[0]
        return [
            replace(clip, photo=torch.from_numpy(worn(clip.photo.numpy(), wear))) for clip in clips
        ]
