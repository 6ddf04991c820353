"""Procedural scenes as a recipe's data source."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from camvig_core.errors import CamViGError

from ...data.paths import Moves
from ...data.render import render_clip
from ...data.shards import Clip, TrainingData, write_shards
from .library import FURNITURE, Library, load_library
from .scene import RenderedScene

SHARD = 32
VIEWS_A_SCENE = 4
OVERSAMPLED_PHOTO = 288


@dataclass(frozen=True)
class RenderedSource:
    clips: int = 2000
    held_out: int = 128
    """Clips from other scenes."""
    moving_share: float = 0.1
    """Share of the scenes in which things move. Their clips are uncontrolled video."""
    whole: bool = False
    """All 17 frames, for the paper's tokenizer, and not just the key frames."""
    moves: Moves = "any"
    furniture: str = str(FURNITURE)
    """Folder of Sweet Home 3D libraries; "" for plain shapes alone."""

    def check(self) -> None:
        if self.clips < 1 or self.held_out < 1:
            raise CamViGError("clips and held_out must be at least 1.")
        if self.furniture and not any(Path(self.furniture).glob("*.sh3f")):
            raise CamViGError(
                f"No .sh3f furniture libraries in {self.furniture}: install sweethome3d-furniture, "
                'name their folder, or set furniture = "" for plain shapes.'
            )

    def build(self, folder: Path, seed: int) -> TrainingData:
        @cache
        def library() -> Library:
            return load_library(
                folder / "library.safetensors", Path(self.furniture) if self.furniture else None
            )

        size = min(SHARD, self.clips, self.held_out)
        train, held_out = (
            write_shards(
                folder / name,
                -(-count // size),
                lambda number, split=split: self._shard(library(), size, [seed, split, number]),  # type: ignore[misc]
            )
            for split, (name, count) in enumerate(
                [("train", self.clips), ("held_out", self.held_out)]
            )
        )
        return TrainingData([train], [held_out])

    def _shard(self, library: Library, size: int, seed: list[int]) -> list[Clip]:
        rng = np.random.default_rng(seed)
        clips: list[Clip] = []
        while len(clips) < size:
            scene = RenderedScene(
                library, int(rng.integers(2**63)), rng.random() < self.moving_share
            )
            wanted = min(size, len(clips) + VIEWS_A_SCENE)
            for _ in range(4 * VIEWS_A_SCENE):
                if len(clips) < wanted:
                    clip = render_clip(
                        scene, rng, whole=self.whole, moves=self.moves, photo_size=OVERSAMPLED_PHOTO
                    )
                    clips += [clip] if clip else []
        return clips
