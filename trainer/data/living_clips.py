"""Turns photos into living clips: the camera is still, and the sky and water drift in a wind."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.clip import FRAME_TOKENS, FRAMES, LATENT_FRAMES
from camvig_core.errors import CamViGError
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer

from ..run.parallel import World
from .labels import read_labels
from .living import random_drift
from .paths import random_lens
from .scenery import fit_probe, scenery
from .shards import Record, Records, ShardSet, TrainingData
from .tokens import small_photo

OVERSAMPLING = 4
"""A photo with sky or water is drawn this many times as often as one without."""


class LivingClips:
    def __init__(
        self, stills: ShardSet, scenery: Records, tokenizer: AnchoredTokenizer, cell_width: int
    ) -> None:
        self.stills, self._scenery = stills, scenery
        # A copy on the CPU, since examples are drawn in DataLoader workers.
        self._tokenizer, self._cell_width = AnchoredTokenizer(tokenizer.config), cell_width

    def kinds(self, index: int) -> Tensor:
        return self._scenery.read(index, "kinds")

    def drawn(self, index: int, rng: np.random.Generator) -> Record:
        """Return a training example with a random wind, in the transformer stage's form."""
        tokenizer, photo = self._tokenizer, self.stills.read(index, "photo")
        times = torch.linspace(0, 1, LATENT_FRAMES)[1:, None, None]
        values = F.pad(times * random_drift(self.kinds(index), rng).flatten(0, 1), (0, 1))
        pixels, video = small_photo(photo), tokenizer.video_digits.tokens(values)
        return {
            "photo": tokenizer.photo_tokens(pixels).flatten(),
            "video": video,
            "context": video,
            "has_camera": torch.tensor(True),
            "revealed": torch.zeros(video.shape),
            "poses": torch.eye(4).repeat(FRAMES, 1, 1),
            "focal": torch.tensor(random_lens(rng)).float().repeat(FRAMES, 1),
            "pixels": pixels,
            "cells": torch.zeros(FRAME_TOKENS, self._cell_width),
            "features": self._scenery.read(index, "features"),
        }


Example = tuple[LivingClips, int]


def living_examples(
    data: TrainingData, model: CamViG, labels: Path, grid: int
) -> tuple[list[Example], list[Example]]:
    """Return the training examples, with repeats of those that move, and the held-out ones."""
    tokenizer, depth, width = model.tokenizer, model.config.depth, model.config.cell_width
    if not (isinstance(tokenizer, AnchoredTokenizer) and depth and width):
        raise CamViGError("Living clips need the small preset.")
    examples: tuple[list[Example], list[Example]] = [], []
    for folder, *splits in data.photos:
        # All processes must use one fit, because the shards that they share are named after it.
        with World.current().leader_first():
            probe = fit_probe(read_labels(labels), folder, depth.backbone, splits[0].folder)
        train, held_out = (
            LivingClips(each, scenery(each, probe, depth.backbone, grid), tokenizer, width)
            for each in splits
        )
        for index in range(len(train.stills)):
            examples[0].extend([(train, index)] * (OVERSAMPLING if train.kinds(index).any() else 1))
        examples[1].extend((held_out, index) for index in range(len(held_out.stills)))
    return examples
