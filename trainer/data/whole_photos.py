"""The data source of the inpainter stage: real photos, reduced once and otherwise left whole."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from camvig_core.errors import CamViGError
from camvig_core.image.raster import scaled

from .photo_folder import CROWD
from .shards import Layout, Record, ShardSet, TrainingData, fill
from .splits import SHARD
from .stills import PhotoFolderSource

CANVAS = 448
"""A photo is stored in the top left corner of a square with this side."""
_LAYOUT: Layout = {
    "photo": (torch.uint8, [(CANVAS, CANVAS, 3)]),
    "segments": (torch.uint8, [(CANVAS, CANVAS)]),
    "size": (torch.int64, [(2,)]),
}


@dataclass(frozen=True)
class WholePhotoSource(PhotoFolderSource):
    """Holds each photo of a folder once. `clips` and `held_out` limit how many are taken."""

    clips: int = 1_000_000

    def build(self, folder: Path, seed: int) -> TrainingData:
        photos = self.photos

        def shard(files: list[Path], number: int) -> list[Record]:
            chosen = files[SHARD * number : SHARD * (number + 1)]
            return [_record(*photos.read(file)) for file in chosen]

        def split(name: str, count: int) -> ShardSet:
            # Whole shards, as in every source, so that a raised count only adds shards.
            limit = count if count < SHARD else SHARD * -(-count // SHARD)
            files = photos.photos(name == "held_out")[:limit]
            shards = -(-len(files) // SHARD)
            fill(folder / name, shards, partial(shard, files))
            return ShardSet(folder / name, _LAYOUT, shards)

        splits = split("train", self.clips), split("held_out", self.held_out)
        return TrainingData([], [], whole_photos=[splits])


def read_whole(photos: ShardSet, index: int, name: str) -> np.ndarray:
    """Return a stored "photo", or its numbered "segments", without the padding."""
    height, width = photos.read(index, "size").tolist()
    if not (0 < height <= CANVAS and 0 < width <= CANVAS):
        raise CamViGError(f"Photo {index} of {photos.folder} is damaged: delete it to remake it.")
    return photos.read(index, name).numpy()[:height, :width]


def _record(photo: np.ndarray, segments: np.ndarray) -> Record:
    height, width = scaled(photo.shape[:2], min(1.0, CANVAS / max(photo.shape[:2])))
    photo = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
    segments = cv2.resize(segments, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    padding = (0, CANVAS - height), (0, CANVAS - width)
    record = {
        "photo": torch.from_numpy(np.pad(photo, (*padding, (0, 0)))),
        "size": torch.tensor([height, width]),
    }
    if segments.any():
        record["segments"] = torch.from_numpy(np.pad(segments * (segments != CROWD), padding))
    return record
