"""Training the anchored tokenizer's depth network, on rendered scenes and on real photos."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.clip import CELL, GRID
from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.depth.network import Reading
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.anchored import FINEST_GRID, AnchoredTokenizer

from ..data.depth_examples import DepthExamples, is_exact
from ..data.features import dino_features
from ..data.shards import ClipSet, ShardSet, TrainingData
from ..run.parallel import World
from ..task import Batch, Task
from .depth_losses import (
    EDGE_RARITY,
    PAIRED,
    embedding_loss,
    layout_of,
    map_loss,
    slope_loss,
    spread,
)
from .refit import refit_input, shares_trunk

Example = tuple[DepthExamples, int]
MOST_VALIDATED = 192
MASKED = 2.0
WEIGHTS = {"value": 1.0, "coarse": 0.5, "edges": 0.6, "subject": 0.08, "embedding": 0.15}
"""Each makes its loss's pull on the shared trunk a fair share of disparity's."""


@dataclass(frozen=True)
class Settings:
    feature_dropout: float = 0.15
    """Share of DINOv2's channels hidden from each example."""
    slope_weight: float = 2.0
    """Of errors in slope, which keep outlines sharp and planes flat."""
    spread_weight: float = 0.0
    """Above 0, shape is judged at the true spread, and the spread apart, with this weight.
    Judged together, an unsure network does best by flattening the scene."""
    guess_weight: float = 0.3
    """Of the detail in a real photo's disparity, which is guessed, away from its masks. At 0 real
    photos are left out altogether."""
    teacher: str = "bundled"
    """The checkpoint whose estimates, cut into pieces, are those guesses. "self" is the weights
    that the stage begins with."""
    grid: int = GRID
    """Cells a side at which photos are read."""

    def __post_init__(self) -> None:
        if not 0 <= self.feature_dropout < 1:
            raise CamViGError("feature_dropout must be from 0 to below 1.")
        for name in ("slope_weight", "spread_weight", "guess_weight"):
            if not getattr(self, name) >= 0:
                raise CamViGError(f"{name} must be 0 or more.")
        if not GRID <= self.grid <= FINEST_GRID:
            raise CamViGError(f"grid must be from {GRID} to {FINEST_GRID}.")


class AnchoredTask(Task):
    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        tokenizer = model.tokenizer
        if not isinstance(tokenizer, AnchoredTokenizer):
            raise CamViGError('The "anchored" stage needs the small preset.')
        self.reader = tokenizer.depth_network.requires_grad_()  # its name in stored runs
        self.settings, self.seed = settings, seed
        train, held_out = _with_depth(data.train), _with_depth(data.held_out)
        for stills, held in data.stills:
            if settings.guess_weight or is_exact(stills):
                train, held_out = [*train, stills], [*held_out, held]
        if not (train and held_out):
            raise CamViGError('The "anchored" stage needs depth: add a source other than video.')
        new_backbone, teacher = not self.reader.feature_mean.any(), tokenizer
        if settings.teacher != "self" and (new_backbone or (data.stills and settings.guess_weight)):
            teacher = _teacher(settings.teacher)
        if new_backbone:
            first = dino_features(train[0], tokenizer.config.backbone, settings.grid)
            some = range(0, len(first), 1 + len(first) // 128)
            features = torch.stack([first.read(n, "features") for n in some]).flatten(0, 2)
            self.reader.feature_mean.copy_(features.mean(0))
            self.reader.feature_scale.copy_(1 / (features.std(0) + 0.05))
            if teacher is not tokenizer and shares_trunk(self.reader, teacher.depth_network):
                refit_input(tokenizer, teacher, train, settings.grid)

        def examples(sets: list[ShardSet]) -> list[Example]:
            made = [
                DepthExamples(each, tokenizer.config.backbone, settings.grid, teacher)
                for each in sets
            ]
            return [(each, index) for each in made for index in range(len(each.photos))]

        # A guess favours the weights that made it, so it is judged by only if there is no truth.
        every = examples([*filter(is_exact, held_out)] or held_out)
        self.examples = examples(train)
        self.held_out = every[:: -(-len(every) // MOST_VALIDATED)]

    def batch(self, examples: range) -> Batch:
        count, rows = len(self.examples), []
        for number in examples:
            order = np.random.default_rng([self.seed, number // count]).permutation(count)
            source, index = self.examples[order[number % count]]
            row, dropout = source[index], self.settings.feature_dropout
            generator = torch.Generator().manual_seed(hash((self.seed, number)))
            # Outlines must be found whatever the colours, contrast and grain.
            gamma, grain = torch.rand(2, generator=generator).tolist()
            varied = row["pixels"][torch.randperm(3, generator=generator)].pow(0.7 + gamma)
            row["pixels"] = varied + 0.02 * grain * torch.randn(varied.shape, generator=generator)
            kept = torch.rand(1, 1, row["features"].shape[-1], generator=generator) >= dropout
            row["kept"] = kept / (1 - dropout)
            row["places"] = torch.randperm(row["things"].numel(), generator=generator)[:PAIRED]
            rows.append(row)
        return _stacked(rows)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        reading, settings = self._read(batch), self.settings
        losses = self._disparity_losses(reading, batch)
        for name, rarity in (("edges", EDGE_RARITY), ("subject", 1.0)):
            if (logits := getattr(reading, name)) is not None:
                losses[name] = map_loss(logits, batch[name], batch[f"{name}_weight"], rarity)
        if reading.embedding is not None:
            losses["embedding"] = embedding_loss(
                reading.embedding, batch["things"], batch["places"]
            )
        weights = WEIGHTS | {"slope": settings.slope_weight, "spread": settings.spread_weight}
        means = {name: each.mean() for name, each in losses.items()}
        return {"loss": torch.stack([weights[name] * means[name] for name in means]).sum(), **means}

    def validate(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {"error": [], "correlation": [], "relief": []}
        for first in range(0, len(self.held_out), 8):
            batch = self._on_device(self.held_out[first : first + 8])
            found, truth = self._read(batch).disparity, batch["disparity"]
            relief = (spread(found) / spread(truth)).flatten()
            error = (self._matched(found, found, truth) - truth).abs().mean((1, 2, 3))
            figures["error"].append(error + self.settings.spread_weight * relief.log().abs())
            ours, theirs = (
                each.flatten(1) - each.flatten(1).mean(1, True) for each in (found, truth)
            )
            figures["correlation"].append(F.cosine_similarity(ours, theirs))
            figures["relief"].append(relief)
        return {name: float(torch.cat(values).mean()) for name, values in figures.items()}

    def preview(self) -> Tensor:
        batch = self._on_device(self.held_out[:: 1 + len(self.held_out) // 8])
        maps = torch.cat([self._read(batch).disparity, batch["disparity"]], 3) / 3
        return torch.cat([batch["pixels"], maps.clamp(0, 1).expand(-1, 3, -1, -1)], 3).movedim(1, 3)

    def _disparity_losses(self, reading: Reading, batch: Batch) -> dict[str, Tensor]:
        found, truth = reading.disparity.float(), batch["disparity"]
        trust = torch.where(batch["exact"], 1.0, self.settings.guess_weight)
        # Shallow scenes count as much as deep ones.
        weight = 0.3 / (truth.std((2, 3), keepdim=True) + 0.12)
        error = (self._matched(found, found, truth) - truth) * weight
        # A guess teaches outlines and flat things. Its layout is the teacher's, mistakes and all.
        error = error - layout_of(error) * ~batch["exact"][:, None, None, None]
        coarse = (self._matched(reading.coarse, found, truth) - F.avg_pool2d(truth, CELL)) * weight
        level = (found - truth).mean((1, 2, 3)).abs()
        lacking = (spread(truth) / spread(found)).log().flatten()
        # A masked thing's flatness and outline are the surest that a real photo has.
        care = torch.lerp(trust[:, None, None, None], trust.new_tensor(MASKED), batch["marked"])
        return {
            "value": (error.abs() * care).mean((1, 2, 3)),
            "coarse": batch["exact"] * coarse.abs().mean((1, 2, 3)),
            "slope": slope_loss(error, care),
            "spread": lacking.abs() + 2 * level,
        }

    def _matched(self, values: Tensor, found: Tensor, truth: Tensor) -> Tensor:
        """`values`, scaled and shifted as would give `found` the truth's spread and mean."""
        if not self.settings.spread_weight:
            return values
        ours, theirs = (each.mean((1, 2, 3), keepdim=True) for each in (found, truth))
        return (values - ours) * (spread(truth) / spread(found)) + theirs

    def _read(self, batch: Batch) -> Reading:
        features = self.reader.standardised(batch["features"]).mul_(batch.get("kept", 1))
        return self.reader(features, batch["pixels"])

    def _on_device(self, examples: list[Example]) -> Batch:
        batch = _stacked([source[index] for source, index in examples])
        return {name: value.to(self.reader.feature_mean.device) for name, value in batch.items()}


def _teacher(name: str) -> AnchoredTokenizer:
    file = checkpoint.BUNDLED if name == "bundled" else Path(name).expanduser()
    tokenizer = checkpoint.load(file).tokenizer
    if not isinstance(tokenizer, AnchoredTokenizer):
        raise CamViGError(f"The teacher {name} has no depth network.")
    return tokenizer.to(World.current().device)


def _with_depth(sets: list[ClipSet]) -> list[ShardSet]:
    return [clips for clips in sets if clips.has(0, "nearness")]


def _stacked(rows: list[Batch]) -> Batch:
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
