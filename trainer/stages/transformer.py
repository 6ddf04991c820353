"""Training the transformer, with the codec and the tokenizer frozen.

With `camera_share` 0 this is the paper's pre-training on continuation; above 0, its fine-tuning.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from camvig_core.camera.projection import camera_flow
from camvig_core.clip import CELLS, FRAMES, GRID, SIZE, SPAN
from camvig_core.errors import CamViGError
from camvig_core.models.codec.codec import TOKENS
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.digits import video_digits
from camvig_core.models.transformer.model import Prompt
from camvig_core.models.transformer.sampling import Sampling, sample

from ..data.augment import lagging, with_flips
from ..data.paths import random_camera
from ..data.shards import ClipSet, TrainingData
from ..data.tokens import TokenisedClips
from ..task import Batch, Task
from .codec import camera_moves

Example = tuple[TokenisedClips, int]
TINT_WEIGHT = 0.3


@dataclass(frozen=True)
class Settings:
    camera_share: float = 0.7
    """Share of the examples that come with their camera path. The rest are uncontrolled video."""
    cells: int = CELLS
    """Train on this many of an example's 256 cells, and a like share of its camera tokens."""
    symmetries: int = 1
    """Lookup-free tokens only: forms in which each training clip is tokenised. 2 adds its mirror
    image, 4 plays both backwards too, and 8 turns those upside down."""
    lag: float = 0.0
    """Lookup-free tokens only: most that an example's earlier tokens are held back."""
    fresh_share: float = 0.8
    """Anchored tokens only: share of camera examples that get a new path, not their own."""
    context_noise: float = 0.25
    """Anchored tokens only: relative noise on the earlier motion that a camera example is shown.
    Without it the model copies depth from the truth, which it will not have when sampling."""
    validation_clips: int = 32

    def __post_init__(self) -> None:
        if not (0 <= self.camera_share <= 1 and 0 <= self.fresh_share <= 1):
            raise CamViGError("camera_share and fresh_share must be from 0 to 1.")
        if not (1 <= self.cells <= CELLS and self.validation_clips >= 1):
            raise CamViGError(f"cells must be from 1 to {CELLS}, and validation_clips at least 1.")
        if not (self.symmetries in (1, 2, 4, 8) and 0 <= self.lag <= 1):
            raise CamViGError("symmetries must be 1, 2, 4 or 8, and lag from 0 to 1.")


class TransformerTask(Task):
    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        self.transformer = model.transformer.requires_grad_()
        self.settings, self.seed, self.moves = settings, seed, camera_moves(model)
        # In a tuple, so that the frozen parts are neither saved with the stage nor sharded.
        self._frozen = (model.codec, model.tokenizer)
        self._digits = (video_digits(),) if self.transformer.head.ordered else ()

        def examples(sets: list[ClipSet]) -> list[Example]:
            tokenised = [TokenisedClips(clips, model.tokenizer) for clips in sets]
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

    def batch(self, examples: range) -> Batch:
        rows = []
        for number in examples:
            rng = np.random.default_rng([self.seed, number])
            controlled = rng.random() < self.settings.camera_share
            pool = self.controlled if controlled else self.uncontrolled
            rows.append(self._varied(pool[rng.integers(len(pool))], controlled, rng))
        return self._collated(rows)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        kept, video = batch.get("kept"), batch["video"]
        states = self.transformer(
            _prompt(batch), batch.get("context", video), kept, batch.get("heard")
        )
        targets = video if kept is None else video.take_along_dim(kept[:, None], 2)
        losses = self.transformer.head.loss(states, targets).mean((1, 2))
        if not self._digits:
            return {"loss": losses.sum(1).mean()}
        motion, tint = losses[:, :2].sum(1).mean(), (losses[:, 2] * batch["true_tint"]).mean()
        return {"loss": motion + TINT_WEIGHT * tint, "motion": motion, "tint": tint}

    def validate(self) -> dict[str, float]:
        """The error of sampled motion, in pixels, where tokens hold it; otherwise the loss."""
        losses, errors = [], []
        for example in self.held_out:
            batch = self._held_out_batch(example)
            if self._digits and self.settings.camera_share:
                drawn = self._drawn(batch, Sampling(temperature=0))
                miss = self._digits[0].values(drawn.cpu()) - self._digits[0].values(
                    batch["video"].cpu()
                )
                errors.append(SIZE * float(miss[..., :2].norm(dim=-1).mean()))
            else:
                losses.append(float(self(batch)["loss"]))
        return {"error": float(np.mean(errors or losses))}

    def preview(self) -> Tensor:
        clips, index = self.held_out[0]
        anchor = clips.anchor(index)
        batch = self._held_out_batch(self.held_out[0])
        drawn = self._drawn(batch, Sampling())
        tokens = torch.cat([batch["photo"], drawn[0]]).view(-1, GRID, GRID).to(anchor.pixels.device)
        return self._frozen[1].decode(tokens, anchor).frames

    def _drawn(self, batch: Batch, sampling: Sampling) -> Tensor:
        # A graph would record sharded layers' exchanges, and keep its memory from training.
        return sample(self.transformer, _prompt(batch), sampling, 0, capture=False)

    def _held_out_batch(self, example: Example) -> Batch:
        batch = self._collated([_recorded(example, self.settings.camera_share > 0)])
        return {name: value.to(self.transformer.marks.device) for name, value in batch.items()}

    def _varied(self, example: Example, controlled: bool, rng: np.random.Generator) -> Batch:
        row, settings = _recorded(example, controlled), self.settings
        row["context"] = row["video"]
        if settings.lag and not self._digits:
            row["context"] = lagging(row["photo"], row["video"], settings.lag * rng.random(), rng)
        if controlled and self._digits:
            digits = self._digits[0]
            values, nearness = digits.values(row["video"]), example[0].nearness(example[1])
            if nearness is not None and (
                not _has(example, "poses") or rng.random() < settings.fresh_share
            ):
                row["poses"], row["focal"] = random_camera(rng, self.moves)
                values[..., :2] = camera_flow(nearness, row["poses"][::SPAN], row["focal"][::SPAN])[
                    1:
                ].flatten(1, 2)
                row["video"], row["true_tint"] = digits.tokens(values), torch.tensor(False)
            noise = rng.normal(size=(CELLS, 2)) + rng.normal(size=(len(values), 1, 2))
            values[..., :2] *= 1 + settings.context_noise * torch.tensor(noise).float()
            row["context"] = digits.tokens(values)
        if settings.cells < CELLS:
            for name, total in (("kept", CELLS), ("heard", TOKENS)):
                chosen = rng.choice(total, total * settings.cells // CELLS, replace=False)
                row[name] = torch.tensor(np.sort(chosen))
        return row

    @torch.no_grad()
    def _collated(self, rows: list[Batch]) -> Batch:
        batch, codec = (
            {name: torch.stack([row[name] for row in rows]) for name in rows[0]},
            self._frozen[0],
        )
        return batch | {
            "camera": codec.code_vectors(codec.encode(batch.pop("poses"), batch.pop("focal")))
        }


def _has(example: Example, name: str) -> bool:
    return example[0].clips.has(example[1], name)


def _recorded(example: Example, controlled: bool) -> Batch:
    clips, index = example
    tokens, cells, posed = (
        clips.tokens(index),
        clips.cells(index),
        controlled and _has(example, "poses"),
    )
    row = {
        "photo": tokens[0],
        "video": tokens[1:],
        "has_camera": torch.tensor(controlled),
        "true_tint": torch.tensor(True),
        "poses": clips.clips.read(index, "poses") if posed else torch.eye(4).repeat(FRAMES, 1, 1),
        "focal": clips.clips.read(index, "focal") if posed else torch.ones(FRAMES, 2),
    }
    return row if cells is None else row | {"cells": cells}


def _prompt(batch: Batch) -> Prompt:
    return Prompt(batch["photo"], batch.get("cells"), batch["camera"], batch["has_camera"])
