"""Trains the transformer, with the codec and the tokenizer frozen.

A `camera_share` of 0 gives the paper's pre-training on video continuation. A larger one gives its
fine-tuning, on a mix of clips with and without a camera path.
"""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from camvig_core.camera.projection import camera_flow
from camvig_core.clip import FRAME_TOKENS, FRAMES, GRID, SIZE, SPAN
from camvig_core.errors import CamViGError
from camvig_core.models.depth.network import FINEST_GRID
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.digits import video_digits
from camvig_core.models.transformer.heads import OrdinalHead
from camvig_core.models.transformer.model import Prompt, Subset
from camvig_core.models.transformer.sampling import Sampling, sample

from ..data.augment import lagging, with_flips
from ..data.labels import SHIPPED_LABELS
from ..data.living_clips import LivingClips, living_examples
from ..data.paths import random_camera
from ..data.shards import ClipSet, TrainingData
from ..data.tokens import TokenisedClips, small_photo
from ..task import Batch, Task
from .codec import camera_moves
from .subsets import subset

Example = tuple[TokenisedClips, int]
DETAIL_VARIANCE = 2e-3
"""The variance of a picture's fine detail, which one tint for each token cannot express."""


@dataclass(frozen=True)
class Settings:
    camera_share: float = 0.7
    """Share of the examples that come with their camera path. The rest are uncontrolled video."""
    cells: int = FRAME_TOKENS
    """Train on this many of a latent frame's 256 tokens, and the same share of camera tokens."""
    symmetries: int = 1
    """Lookup-free tokens only: flip augmentation. 2 adds each clip's mirror image, 4 also plays
    both backwards, and 8 also turns those upside down."""
    lag: float = 0.0
    """Lookup-free tokens only: the largest share of the context's bits that keep their value from
    the frame before, as sampled bits tend to."""
    fresh_share: float = 0.8
    """Anchored tokens only: share of camera examples that get a new path, not their own."""
    context_noise: float = 0.25
    """Anchored tokens only: relative noise on the earlier motion that a camera example is shown.
    Without it the model copies depth from the truth, which it will not have when sampling."""
    fill_weight: float = 20.0
    """Anchored tokens only: the weight of the revealed tints' squared error, relative to that of
    no tint. The likelihood alone is dominated by plain skies, where there is nothing to learn."""
    living_share: float = 0.0
    """Anchored tokens only: share of all examples that are a real photo before a still camera,
    with its sky and water set in motion."""
    labels: str = ""
    """The file that marks sky and water in some of those photos. By default, the shipped one."""
    grid: int = GRID
    """DINOv2 reads those photos as this many patches on each side."""
    validation_clips: int = 32

    @property
    def labels_file(self) -> Path:
        return Path(self.labels).expanduser() if self.labels else SHIPPED_LABELS

    def __post_init__(self) -> None:
        shares = self.camera_share, self.fresh_share, self.living_share
        if not all(0 <= share <= 1 for share in shares):
            raise CamViGError("camera_share, fresh_share and living_share must be from 0 to 1.")
        if not (self.fill_weight >= 0 and GRID <= self.grid <= FINEST_GRID):
            raise CamViGError(f"fill_weight must be 0 or more, and grid {GRID} to {FINEST_GRID}.")
        if not (1 <= self.cells <= FRAME_TOKENS and self.validation_clips >= 1):
            raise CamViGError(
                f"cells must be from 1 to {FRAME_TOKENS}, and validation_clips at least 1."
            )
        if not (self.symmetries in (1, 2, 4, 8) and 0 <= self.lag <= 1):
            raise CamViGError("symmetries must be 1, 2, 4 or 8, and lag from 0 to 1.")


class TransformerTask(Task):
    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        self.transformer = model.transformer.requires_grad_()
        if surroundings := self.transformer.surroundings:  # its own stage trains all but one layer
            surroundings.requires_grad_(False).linear.requires_grad_()
        self.settings, self.seed, self.moves = settings, seed, camera_moves(model)
        # A tuple keeps the frozen parts from being saved with the stage, moved or sharded. The
        # codec is copied to the CPU because the data loader's workers run it.
        self._frozen = (deepcopy(model.codec).cpu(), model.tokenizer)
        self._digits = (video_digits(),) if self.transformer.head.ordered else ()

        def examples(sets: list[ClipSet]) -> list[Example]:
            tokenised = [TokenisedClips(clips, model) for clips in sets]
            return [(each, index) for each in tokenised for index in range(len(each.clips))]

        train = with_flips(data.train, 1 if self._digits else settings.symmetries)
        everything, held_out = examples(train), examples(data.held_out)
        self.uncontrolled = everything
        self.controlled = [
            e
            for e in everything
            if _has(e, "poses") or (self._digits and settings.fresh_share and _has(e, "nearness"))
        ]
        if settings.camera_share:
            self.uncontrolled = [e for e in everything if not _has(e, "poses")] or everything
            held_out = [e for e in held_out if _has(e, "poses")]
            if not (self.controlled and held_out):
                raise CamViGError(
                    "Camera training needs training and held-out clips with poses, and only some "
                    "rendered clips have them: raise clips and held_out, or lower moving_share."
                )
            self.transformer.camera_trained.fill_(True)
        self.held_out = held_out[:: max(1, len(held_out) // settings.validation_clips)][
            : settings.validation_clips
        ]
        self.living: list[tuple[LivingClips, int]] = []
        self.held_out_living = self.living
        if settings.living_share:
            self.living, self.held_out_living = living_examples(
                data, model, settings.labels_file, settings.grid
            )

    def batch(self, examples: range) -> Batch:
        rows = []
        for number in examples:
            rng = np.random.default_rng([self.seed, number])
            if self.living and rng.random() < self.settings.living_share:
                stills, index = self.living[rng.integers(len(self.living))]
                row = stills.drawn(index, rng)
                rows.append(row | subset(row["revealed"], self.settings.cells, rng))
                continue
            controlled = rng.random() < self.settings.camera_share
            pool = self.controlled if controlled else self.uncontrolled
            rows.append(self._augmented(pool[rng.integers(len(pool))], controlled, rng))
        return self._collated(rows)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        video, chosen = batch["video"], None
        targets, revealed = video, batch["revealed"]
        if "positions" in batch:
            chosen = Subset(batch["positions"], batch["camera_positions"], batch["weights"])
            targets, revealed = (
                x.take_along_dim(chosen.positions[:, None], 2) for x in (targets, revealed)
            )
        states = self.transformer(_prompt(batch), batch.get("context", video), chosen)
        losses = self.transformer.head.loss(states, targets)
        if not self._digits:
            return {"loss": losses.sum(3).mean()}
        # The tint of a token that reveals nothing is never used, so it takes no loss.
        motion, tint = losses[..., :2].sum(3).mean(), (losses[..., 2] * revealed.sqrt()).mean()
        head = self.transformer.head
        assert isinstance(head, OrdinalHead)
        truth = head.digits.values(targets)[..., 2]
        error, baseline = (
            (each.square() * revealed).sum((1, 2))
            for each in (head.centres(states)[..., 2] - truth, truth)
        )
        floor = DETAIL_VARIANCE * (revealed.sum((1, 2)) + 1)
        fill = ((error - baseline) / (baseline + floor)).mean()
        loss = motion + tint + self.settings.fill_weight * fill
        return {"loss": loss, "motion": motion, "tint": tint, "fill": fill}

    def validate(self) -> dict[str, float]:
        """Return the loss, or the sampled motion's error in pixels for anchored camera training."""
        losses, errors = [], []
        for example in self.held_out:
            batch = self._held_out_batch(example)
            if self._digits and self.settings.camera_share:
                drawn = self._sample(batch, Sampling(temperature=0))
                miss = self._digits[0].values(drawn.cpu()) - self._digits[0].values(
                    batch["video"].cpu()
                )
                errors.append(SIZE * float(miss[..., :2].norm(dim=-1).mean()))
            else:
                losses.append(float(self(batch)["loss"]))
        figures = {"error": float(np.mean(errors or losses))}
        return figures | (self._living_figures() if self.held_out_living else {})

    def preview(self) -> Tensor:
        clips, index = self.held_out[0]
        anchor = clips.anchor(index)
        batch = self._held_out_batch(self.held_out[0])
        drawn = self._sample(batch, Sampling())
        tokens = torch.cat([batch["photo"], drawn[0]]).view(-1, GRID, GRID).to(anchor.pixels.device)
        return self._frozen[1].decode(tokens, anchor).frames

    def _living_figures(self) -> dict[str, float]:
        """Return the share of sky and water that moves ("alive"), and of the rest ("stirred")."""
        moved, kinds = [], []
        for stills, index in self.held_out_living[: 4 * self.settings.validation_clips]:
            batch = self._on_device(stills.drawn(index, np.random.default_rng(index)))
            drawn = self._sample(batch, Sampling(motion_temperature=1))[0, -1].cpu()
            moved.append(SIZE * video_digits().values(drawn)[:, :2].norm(dim=1) > 1)
            kinds.append(stills.kinds(index).flatten() > 0)
        moves, lives = torch.cat(moved), torch.cat(kinds)
        return {
            name: float(moves[chosen].sum() / chosen.sum().clamp(min=1))
            for name, chosen in (("alive", lives), ("stirred", ~lives))
        }

    def _sample(self, batch: Batch, sampling: Sampling) -> Tensor:
        # A CUDA graph would record FSDP's communication, and hold memory that training needs.
        return sample(self.transformer, _prompt(batch), sampling, 0, capture=False)

    def _held_out_batch(self, example: Example) -> Batch:
        return self._on_device(self._recorded(example, self.settings.camera_share > 0))

    def _on_device(self, row: Batch) -> Batch:
        batch = self._collated([row])
        return {name: value.to(self.transformer.device) for name, value in batch.items()}

    def _augmented(self, example: Example, controlled: bool, rng: np.random.Generator) -> Batch:
        """Return one training example. Its "context" is the video as the model is shown it."""
        row, settings = self._recorded(example, controlled), self.settings
        row["context"] = row["video"]
        if settings.lag and not self._digits:
            row["context"] = lagging(row["photo"], row["video"], settings.lag * rng.random(), rng)
        if controlled and self._digits:
            digits = self._digits[0]
            values, disparity = digits.values(row["video"]), example[0].true_disparity(example[1])
            if disparity is not None and (
                not _has(example, "poses") or rng.random() < settings.fresh_share
            ):
                row["poses"], row["focal"] = random_camera(rng, self.moves)
                values[..., :2] = camera_flow(
                    disparity, row["poses"][::SPAN], row["focal"][::SPAN]
                )[1:].flatten(1, 2)
                row["video"], row["revealed"] = digits.tokens(values), 0 * row["revealed"]
            noise = rng.normal(size=(FRAME_TOKENS, 2)) + rng.normal(size=(len(values), 1, 2))
            values[..., :2] *= 1 + settings.context_noise * torch.tensor(noise).float()
            # True earlier tints would give the later ones away, so the model sees noise instead.
            values[..., 2] = torch.tensor(rng.normal(0, 0.02, values.shape[:2]))
            row["context"] = digits.tokens(values)
        return row | subset(row["revealed"], settings.cells, rng)

    def _recorded(self, example: Example, controlled: bool) -> Batch:
        """Return one example as it is stored."""
        clips, index = example
        tokens, posed = clips.tokens(index), controlled and _has(example, "poses")
        row = {
            "photo": tokens[0],
            "video": tokens[1:],
            "has_camera": torch.tensor(controlled),
            "revealed": clips.revealed(index) if self._digits else torch.zeros(tokens[1:].shape),
            "poses": clips.clips.read(index, "poses")
            if posed
            else torch.eye(4).repeat(FRAMES, 1, 1),
            "focal": clips.clips.read(index, "focal") if posed else torch.ones(FRAMES, 2),
        }
        if self._digits or self.transformer.surroundings:
            row["pixels"] = small_photo(clips.clips.read(index, "photo"))
        if embedding := self.transformer.feature_embedding:
            row["features"] = torch.zeros(FRAME_TOKENS, embedding.in_features)
        return row if (cells := clips.cells(index)) is None else row | {"cells": cells}

    @torch.no_grad()
    def _collated(self, rows: list[Batch]) -> Batch:
        codec = self._frozen[0]
        batch = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        camera = codec.encode(batch.pop("poses"), batch.pop("focal"))
        return batch | {"camera": codec.code_vectors(camera)}


def _has(example: Example, name: str) -> bool:
    return example[0].clips.has(example[1], name)


def _prompt(batch: Batch) -> Prompt:
    needed = batch["photo"], batch.get("cells"), batch["camera"], batch["has_camera"]
    return Prompt(*needed, batch.get("pixels"), batch.get("features"))
