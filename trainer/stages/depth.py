"""Trains the depth network on rendered scenes and real photos. Recipes call it "anchored"."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.clip import GRID
from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.depth.model import DepthModel
from camvig_core.models.depth.network import FINEST_GRID, UPSAMPLING, Prediction
from camvig_core.models.model import CamViG

from ..data.depth_examples import DepthExamples, is_exact, is_labelled
from ..data.shards import ClipSet, ShardSet, TrainingData
from ..run.parallel import World
from ..task import Batch, Task
from .depth_losses import curvature_loss, mask_loss, ramp_loss, slope_loss, spread
from .refit import fit_feature_statistics, refit_input, shares_trunk

Example = tuple[DepthExamples, int]
MOST_VALIDATED = 192
VALIDATION_BATCH = 8
WEIGHTS = {"value": 1.0, "coarse": 0.5, "subject": 0.08}
"""Weights of the losses that have no setting."""
FRONT_WEIGHT = 3.0
"""Weight of the near side of an outline, so that rims and thin parts do not sink backwards."""
NEAR_WEIGHT = 2.0
"""Weight of curvature in the nearer part of a picture, where its subject usually is."""


@dataclass(frozen=True)
class Settings:
    feature_dropout: float = 0.15
    """Share of DINOv2's channels that are hidden from each example."""
    slope_weight: float = 2.0
    """Weight of the gradient loss, which keeps outlines sharp."""
    curvature_weight: float = 3.0
    """Weight of the curvature loss, which keeps round things round and flat things flat."""
    ramp_weight: float = 4.0
    """Weight of the ramp loss, which makes each pixel at an outline join one side of it."""
    spread_weight: float = 0.0
    """Above 0, a prediction is scaled and shifted to its target before the other losses, and the
    scale is charged apart with this weight. Otherwise an unsure network flattens the scene."""
    guess_weight: float = 0.3
    """Weight of a real photo against a rendered one. At 0, real photos are left out."""
    teacher: str = "bundled"
    """The checkpoint whose depth network gives the real photos' pseudo-labels their range, and
    labels the photos that have none. "self" means the weights that the stage begins with."""
    grid: int = GRID
    """DINOv2 patches along each side of a training picture."""

    def __post_init__(self) -> None:
        if not 0 <= self.feature_dropout < 1:
            raise CamViGError("feature_dropout must be from 0 to below 1.")
        for name in (name for name in vars(self) if name.endswith("_weight")):
            if not getattr(self, name) >= 0:
                raise CamViGError(f"{name} must be 0 or more.")
        if not GRID <= self.grid <= FINEST_GRID:
            raise CamViGError(f"grid must be from {GRID} to {FINEST_GRID}.")


class DepthTask(Task):
    unit = "pictures"

    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        if (depth := model.depth) is None:
            raise CamViGError('The "anchored" stage needs the small preset.')
        self.reader = depth.network.requires_grad_()  # stored snapshots use this name
        self.settings, self.seed = settings, seed
        train, held_out = _with_depth(data.train), _with_depth(data.held_out)
        for stills, held in data.stills:
            if settings.guess_weight or is_exact(stills):
                train, held_out = [*train, stills], [*held_out, held]
        if not (train and held_out):
            raise CamViGError('The "anchored" stage needs depth: add a source other than video.')
        new_backbone, teacher = not self.reader.feature_mean.any(), depth
        if settings.teacher != "self" and (new_backbone or not all(map(is_exact, train))):
            teacher = _teacher(settings.teacher)
        if new_backbone:
            fit_feature_statistics(depth, train[0], settings.grid)
            if teacher is not depth and shares_trunk(depth.network, teacher.network):
                refit_input(depth, teacher, train, settings.grid)

        def examples(sets: list[ShardSet]) -> list[Example]:
            made = [DepthExamples(x, depth.config.backbone, settings.grid, teacher) for x in sets]
            return [(each, index) for each in made for index in range(len(each.photos))]

        # Our own labels favour the weights that made them, so they validate only as a last resort.
        every = examples([*filter(is_labelled, held_out)] or held_out)
        self.examples = examples(train)
        self.held_out = every[:: -(-len(every) // MOST_VALIDATED)]

    def batch(self, examples: range) -> Batch:
        count, rows = len(self.examples), []
        for number in examples:
            order = np.random.default_rng([self.seed, number // count]).permutation(count)
            source, index = self.examples[order[number % count]]
            row, dropout = source[index], self.settings.feature_dropout
            generator = torch.Generator().manual_seed(hash((self.seed, number)))
            # Outlines must be found whatever the colours, contrast and noise.
            gamma, noise = torch.rand(2, generator=generator).tolist()
            varied = row["pixels"][torch.randperm(3, generator=generator)].pow(0.7 + gamma)
            row["pixels"] = varied + 0.02 * noise * torch.randn(varied.shape, generator=generator)
            kept = torch.rand(1, 1, row["features"].shape[-1], generator=generator) >= dropout
            rows.append(row | {"kept": kept / (1 - dropout)})
        return _stacked(rows)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.losses(self._predict(batch), batch)
        means = {name: each.mean() for name, each in losses.items()}
        return {"loss": self._total(means), **means}

    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """Return each loss for each example, before the losses are weighted against each other."""
        found, truth = prediction.disparity, batch["disparity"]
        mean = truth.mean((1, 2, 3), keepdim=True)
        # Dividing by the deviation makes shallow scenes count as much as deep ones.
        weight = 0.3 / (truth.std((2, 3), keepdim=True) + 0.12)
        weight = weight * torch.where(batch["exact"], 1, self.settings.guess_weight).view_as(mean)
        aligned = self._aligned(found, found, truth)
        error = (aligned - truth) * weight
        coarse = self._aligned(prediction.coarse, found, truth) - F.avg_pool2d(truth, UPSAMPLING)
        scale_error = (spread(truth) / spread(found)).log().abs().flatten()
        shift_error = (found - truth).mean((1, 2, 3)).abs()
        near = torch.where(truth > mean, NEAR_WEIGHT, 1)
        losses = {
            "value": (error.abs() * torch.where(batch["front"], FRONT_WEIGHT, 1)).mean((1, 2, 3)),
            "coarse": (coarse * weight).abs().mean((1, 2, 3)),
            "slope": slope_loss(error),
            "curvature": curvature_loss(error, batch["edges"], near),
            "ramp": ramp_loss(aligned * weight, truth * weight),
            "spread": scale_error + 2 * shift_error,
        }
        if (logits := prediction.subject) is not None:
            losses["subject"] = mask_loss(logits, batch["subject"], batch["subject_weight"])
        return losses

    def validate(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {"error": [], "correlation": [], "relief": []}
        for first in range(0, len(self.held_out), VALIDATION_BATCH):
            batch = self._on_device(self.held_out[first : first + VALIDATION_BATCH])
            found, truth = self._predict(batch).disparity, batch["disparity"]
            relief = (spread(found) / spread(truth)).flatten()
            error = (self._aligned(found, found, truth) - truth).abs().mean((1, 2, 3))
            figures["error"].append(error + self.settings.spread_weight * relief.log().abs())
            ours, theirs = (x.flatten(1) - x.flatten(1).mean(1, True) for x in (found, truth))
            figures["correlation"].append(F.cosine_similarity(ours, theirs))
            figures["relief"].append(relief)
        return {name: float(torch.cat(values).mean()) for name, values in figures.items()}

    def preview(self) -> Tensor:
        """Show some held-out pictures, each beside its predicted and its target disparity."""
        batch = self._on_device(self.held_out[:: 1 + len(self.held_out) // VALIDATION_BATCH])
        maps = torch.cat([self._predict(batch).disparity, batch["disparity"]], 3) / 3
        return torch.cat([batch["pixels"], maps.clamp(0, 1).expand(-1, 3, -1, -1)], 3).movedim(1, 3)

    def _total(self, losses: dict[str, Tensor]) -> Tensor:
        weights = WEIGHTS | {
            "slope": self.settings.slope_weight,
            "curvature": self.settings.curvature_weight,
            "ramp": self.settings.ramp_weight,
            "spread": self.settings.spread_weight,
        }
        return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum(0)

    def _aligned(self, values: Tensor, found: Tensor, truth: Tensor) -> Tensor:
        """Apply to `values` the scale and shift that give `found` the truth's spread and mean."""
        if not self.settings.spread_weight:
            return values
        ours, theirs = (each.mean((1, 2, 3), keepdim=True) for each in (found, truth))
        return (values - ours) * (spread(truth) / spread(found)) + theirs

    def _predict(self, batch: Batch) -> Prediction:
        features = self.reader.standardised(batch["features"]).mul_(batch.get("kept", 1))
        return self.reader(features, batch["pixels"])

    def _on_device(self, examples: list[Example]) -> Batch:
        batch = _stacked([source[index] for source, index in examples])
        return {name: value.to(self.reader.feature_mean.device) for name, value in batch.items()}


def _teacher(name: str) -> DepthModel:
    file = checkpoint.BUNDLED if name == "bundled" else Path(name).expanduser()
    if (depth := checkpoint.load(file).depth) is None:
        raise CamViGError(f"The teacher {name} has no depth network.")
    return depth.to(World.current().device)


def _with_depth(sets: list[ClipSet]) -> list[ShardSet]:
    return [clips for clips in sets if clips.has(0, "nearness") and not clips.made_up_depth]


def _stacked(rows: list[Batch]) -> Batch:
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
