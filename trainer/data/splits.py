"""A source's training and held-out clips, each shard from its own random numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from camvig_core.errors import CamViGError

from .shards import Clip, TrainingData, write_shards

SHARD = 32

MakeClips = Callable[[np.random.Generator, int, bool], list[Clip]]
"""From random numbers, how many clips are wanted, and whether they are to be held out."""


@dataclass(frozen=True)
class Splits:
    """The keys that all sources have in common."""

    clips: int = 10_000
    held_out: int = 64
    """Above one shard, both counts are rounded up to whole shards, so that a dataset can grow."""
    whole: bool = False
    """All 17 frames, for the paper's tokenizer, and not just the key frames."""
    on_device: ClassVar[bool] = False
    """Whether making clips may use a GPU. If not, they are made by a worker on each core."""

    def __post_init__(self) -> None:
        if self.clips < 1 or self.held_out < 1:
            raise CamViGError("clips and held_out must be at least 1.")

    def write(self, folder: Path, seed: int, make: MakeClips) -> TrainingData:
        def shard(held_out: bool, count: int, number: int) -> list[Clip]:
            rng = np.random.default_rng([seed, held_out, number])
            return make(rng, min(SHARD, count), held_out)

        train, held_out = (
            write_shards(
                folder / name,
                -(-count // SHARD),
                partial(shard, name != "train", count),
                self.on_device,
            )
            for name, count in (("train", self.clips), ("held_out", self.held_out))
        )
        return TrainingData([train], [held_out])


@dataclass(frozen=True)
class ClipSource(Splits):
    """A source that is read from disk."""

    path: str = ""

    @property
    def location(self) -> Path:
        if not self.path:
            raise CamViGError("It needs a path.")
        return Path(self.path).expanduser()
