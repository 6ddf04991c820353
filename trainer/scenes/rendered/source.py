"""Procedural scenes as a recipe's data source."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from camvig_core.errors import CamViGError

from ...data.paths import Moves
from ...data.render import render_clip
from ...data.shards import Clip, TrainingData
from ...data.splits import Splits
from ...data.stills import Still, StillSource
from .borrowed import with_photos
from .library import FURNITURE, Library, archives_in, load_library
from .scene import RenderedScene
from .stills import LAYOUTS, rendered_stills
from .wear import worn

VIEWS_A_SCENE = 4
OVERSAMPLED_PHOTO = 288


@dataclass(frozen=True)
class RenderedSource(Splits):
    """Clips of procedural scenes. Each shard has new scenes, so the splits share none."""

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
        _archives(self.furniture)

    def inputs(self) -> list[Path]:
        return _archives(self.furniture)

    def build(self, folder: Path, seed: int) -> TrainingData:
        @cache
        def library() -> Library:
            return _library(folder, self.furniture)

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


@dataclass(frozen=True)
class RenderedStillSource(StillSource):
    """Stills of procedural scenes. Photos in `path` become textures and cut-outs in them."""

    clips: int = 2048
    furniture: str = str(FURNITURE)
    layouts: tuple[str, ...] = ()
    least_fov: float = 0.0
    """Degrees along the picture's long side. Scenes are drawn with one lens, whatever lens took
    the photo, and the true disparity of a telephoto portrait is flat under it. Subjects that are
    rendered with about that lens teach the shape that turns in an orbit."""

    def check(self) -> None:
        if not 0 <= self.least_fov <= 120:
            raise CamViGError(f"least_fov must be from 0 to 120, not {self.least_fov:g}.")
        if unknown := sorted(set(self.layouts) - set(LAYOUTS)):
            raise CamViGError(f"{unknown[0]!r} is no layout: use any of {', '.join(LAYOUTS)}.")
        _archives(self.furniture)
        if self.path:
            self.photos.check()

    def inputs(self) -> list[Path]:
        return _archives(self.furniture) + (self.photos.files() if self.path else [])

    def build(self, folder: Path, seed: int) -> TrainingData:
        @cache
        def library(held_out: bool) -> Library:
            plain = _library(folder, self.furniture)
            return with_photos(plain, self.photos, held_out) if self.path else plain

        def make(rng: np.random.Generator, numbers: range, held_out: bool) -> list[Still]:
            stills = rendered_stills(
                library(held_out), rng, self.size, self.layouts, self.least_fov
            )
            return list(islice(stills, len(numbers)))

        return self.write_stills(folder, seed, make)


def _archives(furniture: str) -> list[Path]:
    archives = archives_in(Path(furniture) if furniture else None)
    if furniture and not archives:
        raise CamViGError(
            f"No .sh3f furniture libraries in {furniture}: install sweethome3d-furniture, "
            'name their folder, or set furniture = "" for plain shapes.'
        )
    return archives


def _library(folder: Path, furniture: str) -> Library:
    return load_library(folder / "library.safetensors", Path(furniture) if furniture else None)
