"""Stills are single pictures for training the depth network. They cost far less than clips."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.errors import CamViGError

from .photo_folder import PhotoFolder
from .shards import Layout, Record, ShardSet, TrainingData, fill
from .splits import SHARD, ClipSource

SIZES = (320, 448, 512, 640)
LEAST_SUBJECT = 0.025
"""The share of the picture below which nothing counts as its subject."""
_SHAPES: list[tuple[int, ...]] = [(size, size) for size in SIZES]
OF_A_STILL: Layout = {
    "photo": (torch.uint8, [(*shape, 3) for shape in _SHAPES]),
    "things": (torch.int16, _SHAPES),
    "subject": (torch.bool, _SHAPES),
    "disparity": (torch.float32, _SHAPES),
    "pseudo_label": (torch.float32, _SHAPES),
}


@dataclass(frozen=True)
class Still:
    photo: Tensor
    """(S, S, 3) uint8, resized to a square."""
    things: Tensor
    """(S, S) int16, one number for each thing; 0 where none is marked."""
    subject: Tensor | None = None
    """(S, S) bool: the subject's mask, if one is known."""
    disparity: Tensor | None = None
    """(S, S) exact disparity with a median of 1. Real photos have none."""
    pseudo_label: Tensor | None = None
    """(S, S) a depth model's disparity for a real photo, scaled to 0..1."""


MakeStills = Callable[[np.random.Generator, range, bool], list[Still]]
"""Makes stills from a random generator, their numbers in the split, and whether it is held out."""


@dataclass(frozen=True)
class PhotoFolderSource(ClipSource):
    """A source whose `path` is a folder of photos."""

    set_aside: int = 0
    """Photos that are never used at all, so that they can judge the result."""
    held_out_photos: int = 120
    """Photos that only held-out stills may use; at most a fifth of them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.set_aside < 0 or self.held_out_photos < 1:
            raise CamViGError("set_aside must be 0 or more, and held_out_photos at least 1.")

    @property
    def photos(self) -> PhotoFolder:
        return PhotoFolder(self.location, self.set_aside, self.held_out_photos)

    def check(self) -> None:
        self.photos.check()

    def inputs(self) -> list[Path]:
        return self.photos.files()


@dataclass(frozen=True)
class StillSource(PhotoFolderSource):
    """A source of stills, which `clips` and `held_out` count."""

    size: int = SIZES[0]
    """Pixels along each side of a still."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size not in SIZES:
            raise CamViGError(f"size is one of {', '.join(map(str, SIZES))}, not {self.size}.")

    def write_stills(
        self, folder: Path, seed: int, make: MakeStills, on_device: bool = False
    ) -> TrainingData:
        """Make the shards that the folder lacks. `on_device` is as for `fill`."""

        def shard(held_out: bool, count: int, number: int) -> list[Record]:
            numbers = range(SHARD * number, SHARD * number + min(SHARD, count))
            stills = make(np.random.default_rng([seed, held_out, number]), numbers, held_out)
            return [_record(still) for still in stills]

        def split(name: str, count: int) -> ShardSet:
            shards = -(-count // SHARD)
            fill(folder / name, shards, partial(shard, name != "train", count), on_device)
            return ShardSet(folder / name, OF_A_STILL, shards)

        return TrainingData(
            [], [], [(split("train", self.clips), split("held_out", self.held_out))]
        )


def _record(still: Still) -> Record:
    given = {name: value for name, value in vars(still).items() if value is not None}
    return {name: each.half() if each.is_floating_point() else each for name, each in given.items()}


def subject_among(things: np.ndarray, prominence: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the (S, S) mask of the largest and most central of the numbered things.

    It is empty if none is large. `prominence` weights each pixel.
    """
    bell = cv2.getGaussianKernel(len(things), 0.27 * len(things))
    attention = bell * bell.T * prominence
    weights = np.bincount(things.ravel(), attention.ravel()) / attention.sum()
    weights[0] = 0
    return (weights >= max(0.4 * weights.max(), LEAST_SUBJECT))[things]
