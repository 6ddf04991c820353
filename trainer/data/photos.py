"""Real photos as a recipe's data source: with their masks, or with cut-outs pasted on."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch

from .photo_folder import Cutout
from .shards import TrainingData
from .stills import STILL_SIZE, Still, StillSource, subject_among

PASTED_SHARE = 0.4
"""Of the photos that have no mask."""


@dataclass(frozen=True)
class PhotoSource(StillSource):
    """Goes through the photos in turn, and round again with other crops if more are wanted."""

    clips: int = 1024

    def build(self, folder: Path, seed: int) -> TrainingData:
        photos = self.photos
        cutouts = cache(photos.cutouts)

        def make(rng: np.random.Generator, numbers: range, held_out: bool) -> list[Still]:
            files = photos.photos(held_out)
            return [
                photo_still(*photos.read(files[number % len(files)]), cutouts(held_out), rng)
                for number in numbers
            ]

        data = self.write_stills(folder, seed, make)
        return replace(data, photos=[(photos, *data.stills[0])])


def photo_still(
    photo: np.ndarray, things: np.ndarray, cutouts: list[Cutout], rng: np.random.Generator
) -> Still:
    """A random crop of an (H, W, 3) uint8 photo, whose (H, W) things may all be 0."""
    sides = np.maximum(1, things.shape * rng.uniform(0.8, 1.1, 2).clip(max=1)).astype(int)
    top, left = rng.integers(things.shape - sides + 1)
    crop = np.s_[top : top + sides[0], left : left + sides[1]]
    mirror = np.s_[:, :: rng.choice([1, -1])]
    size = (STILL_SIZE, STILL_SIZE)
    photo = cv2.resize(photo[crop][mirror], size, interpolation=cv2.INTER_AREA)
    things = cv2.resize(things[crop][mirror], size, interpolation=cv2.INTER_NEAREST_EXACT)
    pasted = np.zeros(size, np.uint8)
    if cutouts and not things.any() and rng.random() < PASTED_SHARE:
        for number in range(1, rng.choice([2, 2, 3, 4])):
            layer = _placed(cutouts[rng.integers(len(cutouts))], sides[1] / sides[0], rng)
            photo = (photo * (1 - layer[..., 3:]) + layer[..., :3]).clip(0, 255).astype(np.uint8)
            pasted[layer[..., 3] > 0.5] = number
        things = pasted
    subject = subject_among(things)
    return Still(
        torch.from_numpy(photo),
        torch.from_numpy(things.astype(np.int16)),
        # A photo's own subject may well be unmarked, so having none marked says nothing.
        subject=torch.from_numpy(subject) if subject.mean() > 0.06 else None,
        pasted=torch.from_numpy(pasted) if pasted.any() else None,
    )


def _placed(cutout: Cutout, aspect: float, rng: np.random.Generator) -> np.ndarray:
    """(S, S, 4) premultiplied colours and alpha. It rises from the lower border, as a thing in
    the foreground does, so that it never has to stand on ground of unknown depth."""
    pixels = cutout.pixels[:, :: rng.choice([1, -1])].astype(np.float32)
    alpha = pixels[..., 3:] / 255
    pixels = np.dstack([pixels[..., :3] * alpha * rng.uniform(0.75, 1.1), alpha])
    shape = pixels.shape[1] / pixels.shape[0] / aspect
    height = STILL_SIZE * min(rng.uniform(0.4, 1.15), rng.uniform(0.4, 0.8) / shape)
    size = max(1, round(height * shape)), max(1, round(height))
    hidden = rng.uniform(0.02, 0.1 if cutout.cropped else 0.35)
    left = rng.uniform(0.1, 0.9) * STILL_SIZE - size[0] / 2
    move = np.array([[1, 0, left], [0, 1, STILL_SIZE - (1 - hidden) * height]])
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.warpAffine(small, move, (STILL_SIZE, STILL_SIZE))
