"""Real photos as a recipe's data source, with their masks and a depth model's pseudo-labels."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from camvig_core.errors import CamViGError
from camvig_core.io.photo import read_photo, to_bytes, to_tensor
from camvig_core.models.depth.outside import OutsideDepth

from ..run.parallel import World
from .shards import TrainingData
from .stills import Still, StillSource, subject_among

LABEL_SIZE = 384
"""The depth model sees each whole photo as a square of this side."""
CROP_SIDES = (0.6, 1.1)
"""The range of a crop's side over the photo's. A draw above 1 keeps the whole side."""
CROP_STRETCH = 0.1
"""How far each side of a crop may differ from that draw."""
LEAST_MARKED_SUBJECT = 0.06
"""A photo's subject may well have no mask. Masks on a smaller share of it are not the subject."""


@dataclass(frozen=True)
class PhotoSource(StillSource):
    """Takes crops of the photos in turn, and starts again if more stills are wanted."""

    clips: int = 1024
    depth_model: str = ""
    """The `transformers` model, by repository or folder, whose depth maps are the pseudo-labels."""
    crops: int = 1
    """How many stills in a row come from one photo. They share one run of the depth model."""
    cropped: bool = True
    """If false, a still is the whole photo, which suits a stage that crops for itself."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crops < 1:
            raise CamViGError("crops must be at least 1.")

    def build(self, folder: Path, seed: int) -> TrainingData:
        photos = self.photos

        @cache
        def teacher() -> OutsideDepth:
            return OutsideDepth(self.depth_model).to(World.current().device)

        @lru_cache(1)
        def read(file: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
            return *photos.read(file), pseudo_label(teacher(), file) if self.depth_model else None

        def make(rng: np.random.Generator, numbers: range, held_out: bool) -> list[Still]:
            files = photos.photos(held_out)
            chosen = (files[n // self.crops % len(files)] for n in numbers)
            return [photo_still(*read(file), self.size, self.cropped, rng) for file in chosen]

        data = self.write_stills(folder, seed, make, on_device=bool(self.depth_model))
        return replace(data, photos=[(photos, *data.stills[0])])


@torch.no_grad()
def pseudo_label(teacher: OutsideDepth, file: Path) -> np.ndarray:
    """Return the teacher's (384, 384) disparity for a photo, with an unknown scale and shift."""
    shape = LABEL_SIZE, LABEL_SIZE
    square = Image.fromarray(to_bytes(read_photo(file))).resize(shape, Image.Resampling.BICUBIC)
    values = teacher(to_tensor(square), shape)
    return (1 / values.clamp(min=1e-3) if teacher.metric else values).numpy()


def photo_still(
    photo: np.ndarray,
    things: np.ndarray,
    label: np.ndarray | None,
    size: int,
    crop: bool,
    rng: np.random.Generator,
) -> Still:
    """Crop and mirror at random an (H, W, 3) uint8 photo, its (H, W) masks and any pseudo-label."""
    shares = rng.uniform(*CROP_SIDES) + rng.uniform(-CROP_STRETCH, CROP_STRETCH, 2)
    sides = np.maximum(1, things.shape * shares.clip(0 if crop else 1, 1)).astype(int)
    top, left = rng.integers(things.shape - sides + 1)
    direction = rng.choice([1, -1])

    def cropped(image: np.ndarray, interpolation: int) -> np.ndarray:
        part = image[top : top + sides[0], left : left + sides[1]][:, ::direction]
        return cv2.resize(part, (size, size), interpolation=interpolation)

    if label is not None:
        label = cropped(cv2.resize(label, things.shape[::-1]), cv2.INTER_LINEAR)
        label = (label - label.min()) / (np.ptp(label) + 1e-12)  # to fit half floats
    things = cropped(things, cv2.INTER_NEAREST_EXACT)
    subject = subject_among(things)
    shrinks = sides.min() > size
    return Still(
        torch.from_numpy(cropped(photo, cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)),
        torch.from_numpy(things.astype(np.int16)),
        subject=torch.from_numpy(subject) if subject.mean() > LEAST_MARKED_SUBJECT else None,
        pseudo_label=None if label is None else torch.from_numpy(label),
    )
