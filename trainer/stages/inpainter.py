"""Trains the inpainter to fill random holes in real photos.

The loss is L1, plus feature distances in two frozen networks, plus a patch discriminator's.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvig_core.errors import CamViGError
from camvig_core.models.inpainter import STRIDE, Inpainter

from ..data.crops import collage, random_crop
from ..data.holes import random_hole, silhouettes_of
from ..data.shards import ShardSet, TrainingData
from ..data.whole_photos import read_whole
from ..run.parallel import World
from ..task import Adversary, Batch, Task
from .inpainter_losses import FeatureMaps, PatchDiscriminator

Photo = tuple[ShardSet, int]
COLLAGE_SHARE = 0.2
RIM_PIXELS, CENTRE_WEIGHT = 32, 0.25
"""A video shows mostly the rim of a hole, so the loss falls from 1 there towards this weight."""
MOST_SILHOUETTES = 4096
DISCRIMINATOR_RATE_SCALE, DISCRIMINATOR_BETAS = 0.13, (0.5, 0.99)
VALIDATION_BATCH = 8


@dataclass(frozen=True)
class Settings:
    crop: int = 224
    l1: float = 2.0
    """This and the next four are the weights of the loss's terms."""
    resnet: float = 1.0
    dino: float = 0.5
    adversarial: float = 0.1
    feature_matching: float = 0.1
    adversarial_after: int = 128_000
    """The two terms from the discriminator start after this many examples, and reach their full
    weight after twice as many. The discriminator itself trains from the start."""
    resnet_model: str = "microsoft/resnet-50"
    dino_model: str = "facebook/dinov2-small"
    validation_crops: int = 256

    def __post_init__(self) -> None:
        if self.crop not in range(2 * STRIDE, 1025, STRIDE):
            raise CamViGError(f"crop must be a multiple of {STRIDE} from 32 to 1024.")
        for name, value in vars(self).items():
            if not isinstance(value, str) and value < (least := int(name == "validation_crops")):
                raise CamViGError(f"{name} must be {least} or more, not {value}")


class InpainterTask(Task):
    unit = "crops"

    def __init__(self, model: Inpainter, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        self.inpainter, self.settings, self.seed = model.requires_grad_(), settings, seed
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.photos = [(each, n) for each, _ in data.whole_photos for n in range(len(each))]
        self.held_out = [(each, n) for _, each in data.whole_photos for n in range(len(each))]
        self.silhouettes = _silhouettes(self.photos)
        features = FeatureMaps(settings.resnet_model, settings.dino_model)
        self.discriminator = PatchDiscriminator(features.resnet_widths)
        # In a tuple, so that it is neither saved with the stage nor put in training mode.
        self._frozen = (features.to(World.current().device),)

    def adversary(self) -> Adversary:
        return Adversary(self.discriminator, DISCRIMINATOR_RATE_SCALE, DISCRIMINATOR_BETAS)

    def trained_blocks(self) -> list[nn.Module]:
        return [self.inpainter]

    def batch(self, examples: range) -> Batch:
        after = self.settings.adversarial_after
        ramp = np.clip(examples.start / after - 1, 0, 1) if after else 1
        batch = self._examples(self.photos, self.seed, examples, COLLAGE_SHARE)
        return batch | {"adversarial_ramp": torch.tensor(ramp, dtype=torch.float32)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """One optimizer trains both networks, since each one's loss holds the other constant."""
        real, weight, settings = batch["picture"], batch["weight"], self.settings
        painted = self.inpainter(real, batch["known"])
        terms, painted_maps, real_maps = self._distances(painted, batch)

        both = [torch.cat([a.detach(), b]) for a, b in zip(painted_maps, real_maps, strict=True)]
        logits, activations = self.discriminator(torch.cat([painted.detach(), real]), both)
        halves = (each.float().chunk(2) for each in logits)
        discrimination = _mean(
            (F.softplus(fake) + F.softplus(-true) for fake, true in halves), weight
        )

        constants = {name: w.detach() for name, w in self.discriminator.named_parameters()}
        logits, painted_activations = torch.func.functional_call(
            self.discriminator, constants, (painted, painted_maps)
        )
        targets = (each.detach().chunk(2)[1] for each in activations)
        differences = (
            (ours - target).abs().mean(1, keepdim=True) / target.abs().mean()
            for ours, target in zip(painted_activations, targets, strict=True)
        )
        contested = {
            "adversarial": _mean((F.softplus(-each.float()) for each in logits), weight),
            "feature_matching": _mean(differences, weight),
        }
        loss = _weighted_sum(terms, settings) + discrimination
        loss = loss + batch["adversarial_ramp"] * _weighted_sum(contested, settings)
        return {"loss": loss, **terms, **contested, "discrimination": discrimination}

    def validate(self) -> dict[str, float]:
        """The error leaves out the discriminator's terms, because it keeps changing."""
        numbers, scores = range(self.settings.validation_crops), []
        for first in numbers[::VALIDATION_BATCH]:
            batch = self._held_out(numbers[first : first + VALIDATION_BATCH])
            painted = self.inpainter(batch["picture"], batch["known"]).clamp(0, 1)
            terms = self._distances(painted, batch)[0]
            scores.append({"error": _weighted_sum(terms, self.settings), **terms})
        return {name: float(sum(row[name] for row in scores)) / len(scores) for name in scores[0]}

    def preview(self) -> Tensor:
        batch = self._held_out(range(min(VALIDATION_BATCH, self.settings.validation_crops)))
        real, known = batch["picture"], batch["known"]
        shown = real * known + (1 - known) / 2, self.inpainter(real, known), real
        return torch.cat(shown, 3).movedim(1, 3)

    def _distances(
        self, painted: Tensor, batch: Batch
    ) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
        """Return the reconstruction terms, then the ResNet's maps of the painted and real crops."""
        real, weight = batch["picture"], batch["weight"]
        ours, theirs = (self._frozen[0](each, batch["shift"]) for each in (painted, real))
        terms = {"l1": _mean([(painted - real).abs().mean(1, keepdim=True)], weight)}
        for name, *maps in zip(("resnet", "dino"), ours, theirs, strict=True):
            squares = ((a - b).square().sum(1, keepdim=True) for a, b in zip(*maps, strict=True))
            terms[name] = _mean(squares, weight)
        return terms, ours[0], theirs[0]

    def _held_out(self, numbers: range) -> Batch:
        batch = self._examples(self.held_out, 0, numbers, collage_share=0)
        return {name: value.to(World.current().device) for name, value in batch.items()}

    def _examples(
        self, photos: list[Photo], seed: int, numbers: range, collage_share: float
    ) -> Batch:
        side, pictures, depths = self.settings.crop, [], []

        def crop(rng: np.random.Generator) -> np.ndarray:
            return random_crop(read_whole(*photos[rng.integers(len(photos))], "photo"), side, rng)

        for number in numbers:
            picture = crop(rng := np.random.default_rng([seed, number]))
            if rng.random() < collage_share:
                picture = collage(picture, crop(rng), rng)
            pictures.append(picture)
            hole = random_hole(side, self.silhouettes, rng)
            depths.append(cv2.distanceTransform(hole, cv2.DIST_L2, 3))
        depth = torch.from_numpy(np.stack(depths))[:, None]  # in pixels from the hole's rim
        weight = CENTRE_WEIGHT + (1 - CENTRE_WEIGHT) * (-depth / RIM_PIXELS).exp()
        return {
            "picture": torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2),
            "known": (depth == 0).float(),
            "weight": (depth > 0) * weight,
            "shift": torch.from_numpy(rng.integers(-7, 7, 2)),  # half a patch either way
        }


def _silhouettes(photos: list[Photo]) -> list[np.ndarray]:
    found: list[np.ndarray] = []
    for shards, index in photos:
        if shards.has(index, "segments") and len(found) < MOST_SILHOUETTES:
            found += silhouettes_of(read_whole(shards, index, "segments"))
    return found


def _mean(maps: Iterable[Tensor], weight: Tensor) -> Tensor:
    """Average (B, 1, h, w) maps of any sizes over the holes, by the pixels' weights."""
    means = []
    for values in maps:
        pooled = F.adaptive_avg_pool2d(weight, values.shape[2:])  # type: ignore[arg-type]
        means.append((values.float() * pooled).sum() / pooled.sum())
    return torch.stack(means).mean()


def _weighted_sum(terms: dict[str, Tensor], settings: Settings) -> Tensor:
    return torch.stack([getattr(settings, name) * term for name, term in terms.items()]).sum()
