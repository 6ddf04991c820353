"""Trains the depth network on rendered scenes and real photos. Recipes call it "anchored"."""

import copy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.clip import GRID
from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.depth.dino import PATCH
from camvig_core.models.depth.model import DepthModel
from camvig_core.models.depth.network import FINEST_GRID, Prediction
from camvig_core.models.model import CamViG

from ..data.depth_examples import DepthExamples, is_exact, is_labelled
from ..data.features import run_backbone
from ..data.shards import ClipSet, ShardSet, TrainingData
from ..run.parallel import World
from ..task import Batch, Task
from .depth_losses import curvature_loss, mask_loss, ramp_loss, slope_loss, spread
from .depth_targets import Targets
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
DOUBTED_SHARE, DOUBTED_WEIGHT = 0.1, 0.15
"""A pseudo-label is probably wrong along its outlines, and in this share of the pixels with the
largest errors. Both get this weight, so that renders decide where outlines and thin things lie."""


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
    guess_detail: float = 1.0
    """A further factor for real photos in the gradient and curvature losses. Lower it for a depth
    model that gets a scene's layout right but flattens the things in it."""
    guess_repeats: int = 1
    """How often each real photo is shown in one pass over the data."""
    zoom: float = 1.0
    """Above 1, each example is a new crop, enlarged by up to this factor, mirrored and recoloured.
    DINOv2 must then run in every step, which needs a GPU to be quick."""
    teacher: str = "bundled"
    """The checkpoint whose depth network gives the real photos' pseudo-labels their range, and
    labels the photos that have none. "self" means the weights that the stage begins with."""
    grid: int = GRID
    """DINOv2 patches along each side of a training picture."""

    def __post_init__(self) -> None:
        if not 0 <= self.feature_dropout < 1:
            raise CamViGError("feature_dropout must be from 0 to below 1.")
        for name in (name for name in vars(self) if name.endswith(("_weight", "_detail"))):
            if not getattr(self, name) >= 0:
                raise CamViGError(f"{name} must be 0 or more.")
        if not (1 <= self.zoom <= 4 and 1 <= self.guess_repeats <= 1000):
            raise CamViGError("zoom must be from 1 to 4, and guess_repeats from 1 to 1000.")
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

        # In a list, so that the teacher is no submodule and stays out of the snapshots.
        self._teachers = [] if all(map(is_exact, train)) else [copy.deepcopy(teacher)]
        self._config = depth.config

        def examples(photos: ShardSet) -> list[Example]:
            source = DepthExamples(photos, depth.config, settings.grid, settings.zoom)
            return [(source, index) for index in range(len(photos))]

        self.examples: list[Example] = []
        for photos in train:
            self.examples += examples(photos) * (1 if is_exact(photos) else settings.guess_repeats)
        # Our own labels favour the weights that made them, so they validate only as a last resort.
        every = [x for each in [*filter(is_labelled, held_out)] or held_out for x in examples(each)]
        self.held_out = every[:: -(-len(every) // MOST_VALIDATED)]

    def batch(self, examples: range) -> Batch:
        count, rows = len(self.examples), []
        for number in examples:
            order = np.random.default_rng([self.seed, number // count]).permutation(count)
            source, index = self.examples[order[number % count]]
            rows.append(source.read(index, np.random.default_rng([self.seed, 1, number])))
        return _stacked(rows)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.losses(*self._predict(batch))
        means = {name: each.mean() for name, each in losses.items()}
        return {"loss": self._total(means), **means}

    def losses(self, prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
        """Return each loss for each example, before the losses are weighted against each other."""
        found, truth, exact = prediction.disparity, targets.disparity, targets.exact
        # Dividing by the deviation makes shallow scenes count as much as deep ones.
        weight = 0.3 / (truth.std((2, 3), keepdim=True) + 0.12)
        weight = weight * torch.where(exact, 1, self.settings.guess_weight)
        aligned = self._aligned(found, found, truth)
        error, soft = (aligned - truth) * weight, targets.edges & ~exact
        worst = error.detach().abs()[..., ::4, ::4].flatten(2).quantile(1 - DOUBTED_SHARE, 2, True)
        trust = torch.where(soft | (error.abs() > worst[..., None]) & ~exact, DOUBTED_WEIGHT, 1)
        detail = torch.where(exact, 1, self.settings.guess_detail)
        near = torch.where(truth > truth.mean((2, 3), keepdim=True), NEAR_WEIGHT, 1)
        bent, edges, near = (
            F.avg_pool2d(each.float(), self._config.upsampling // 8)
            for each in (error, targets.edges, near * detail)
        )
        coarse = self._aligned(prediction.coarse, found, truth)
        coarse = coarse - F.avg_pool2d(truth, self._config.upsampling)
        scale_error = (spread(truth) / spread(found)).log().abs().flatten()
        shift_error = (found - truth).mean((1, 2, 3)).abs()
        losses = {
            "value": (error.abs() * torch.where(targets.front, FRONT_WEIGHT, trust)).mean(
                (1, 2, 3)
            ),
            "coarse": (coarse * weight).abs().mean((1, 2, 3)),
            "slope": slope_loss(error, trust * detail),
            "curvature": curvature_loss(bent, edges > 0, near),
            "ramp": ramp_loss(aligned * weight, truth * weight, soft),
            "spread": scale_error + 2 * shift_error,
        }
        if (logits := prediction.subject) is not None:
            maps = targets.subject, targets.subject_weight
            losses["subject"] = mask_loss(logits, *(_shrunk(x, logits.shape[2]) for x in maps))
        return losses

    def validate(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {"error": [], "correlation": [], "relief": []}
        for first in range(0, len(self.held_out), VALIDATION_BATCH):
            batch = self._on_device(self.held_out[first : first + VALIDATION_BATCH])
            prediction, targets = self._predict(batch)
            found, truth = prediction.disparity, targets.disparity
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
        maps = torch.cat([each.disparity for each in self._predict(batch)], 3) / 3
        photo = _shrunk(batch["photo"].movedim(3, 1) / 255, maps.shape[2])
        return torch.cat([photo, maps.clamp(0, 1).expand(-1, 3, -1, -1)], 3).movedim(1, 3)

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

    def _predict(self, batch: Batch) -> tuple[Prediction, Targets]:
        """Run the network on a batch, and work out the batch's targets."""
        photo, grid = batch["photo"].movedim(3, 1) / 255, self.settings.grid
        if self.training and self.settings.zoom > 1:
            photo = _recoloured(photo)

        @cache
        def features(backbone: str) -> Tensor:
            if "features" in batch and backbone == self._config.backbone:
                return batch["features"]
            return run_backbone(_shrunk(photo, PATCH * grid), backbone)

        guess = None
        with torch.no_grad():
            for teacher in self._teachers:
                seen = teacher.network.standardised(features(teacher.config.backbone))
                guess = teacher.network(seen, _shrunk(photo, teacher.config.upsampling * grid))
                guess = replace(guess, disparity=teacher.widened(guess))
        seen = self.reader.standardised(features(self._config.backbone))
        pixels = _shrunk(photo, self._config.upsampling * grid)
        if self.training:
            kept = torch.ones_like(seen[:, :1, :1])
            seen *= F.dropout(kept, self.settings.feature_dropout)
            pixels = _degraded(pixels)
        return self.reader(seen, pixels), Targets.of(batch, guess)

    def _on_device(self, examples: list[Example]) -> Batch:
        batch = _stacked([source.read(index) for source, index in examples])
        return {name: value.to(self.reader.feature_mean.device) for name, value in batch.items()}


def _shrunk(maps: Tensor, side: int) -> Tensor:
    if maps.shape[2] == side:
        return maps
    return F.interpolate(maps, (side, side), mode="bicubic", antialias=True).clamp(0, 1)


def _recoloured(photos: Tensor) -> Tensor:
    """Vary the saturation, tone curve and white balance of (B, 3, H, W) photos at random."""
    saturation, gamma, *gains = torch.rand(5, len(photos), 1, 1, 1, device=photos.device)
    photos = photos.mean(1, keepdim=True).lerp(photos, 1.5 * saturation.sqrt()).clamp(0, 1)
    return (photos ** (0.7 + 0.7 * gamma) * (0.88 + 0.2 * torch.cat(gains, 1))).clamp(0, 1)


def _degraded(pixels: Tensor) -> Tensor:
    """Vary the decoder's guide, since outlines must be found whatever the colours and noise."""
    gamma, noise = torch.rand(2, len(pixels), 1, 1, 1, device=pixels.device)
    order = torch.rand_like(pixels[..., :1, :1]).argsort(1).expand_as(pixels)
    return pixels.gather(1, order) ** (0.7 + gamma) + 0.02 * noise * torch.randn_like(pixels)


def _teacher(name: str) -> DepthModel:
    file = checkpoint.BUNDLED if name == "bundled" else Path(name).expanduser()
    if (depth := checkpoint.load(file).depth) is None:
        raise CamViGError(f"The teacher {name} has no depth network.")
    return depth.to(World.current().device)


def _with_depth(sets: list[ClipSet]) -> list[ShardSet]:
    return [clips for clips in sets if clips.has(0, "nearness") and not clips.made_up_depth]


def _stacked(rows: list[Batch]) -> Batch:
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
