"""The base classes of data sources, which write a training split and a held-out split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from camvig_core.errors import CamViGError

from .shards import Clip, TrainingData, write_shards

SHARD = 32
"""Examples in a shard."""

MakeClips = Callable[[np.random.Generator, int, bool], list[Clip]]
"""Takes a generator, the number of clips to make, and whether they are to be held out."""


@dataclass(frozen=True)
class Splits:
    """The keys that all sources have in common."""

    clips: int = 10_000
    held_out: int = 64
    """Above one shard, both counts are rounded up to whole shards, so that a dataset can grow."""
    whole: bool = False
    """Whether to store all 17 frames, which the paper's tokenizer needs, or the five key frames."""
    on_device: ClassVar[bool] = False
    """Whether making clips may use a GPU. If not, they are made by a worker on each core."""

    def __post_init__(self) -> None:
        if self.clips < 1 or self.held_out < 1:
            raise CamViGError("clips and held_out must be at least 1.")

    def write(self, folder: Path, seed: int, make: MakeClips) -> TrainingData:
        """Make the missing shards. Each has its own seed, so they can be made in any order."""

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
