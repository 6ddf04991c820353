"""Training the anchored tokenizer's reader on rendered nearness, the shape of all parallax."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.clip import CELL, SIZE
from camvig_core.errors import CamViGError
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer
from camvig_core.models.tokenizers.reader import Reading

from ..data.features import dino_features
from ..data.shards import ClipSet, Records, TrainingData
from ..task import Batch, Task

Example = tuple[ClipSet, Records, int]
MOST_VALIDATED = 192


@dataclass(frozen=True)
class Settings:
    feature_dropout: float = 0.15
    """Share of DINOv2's channels hidden from each example."""
    slope_weight: float = 2.0
    """Of errors in slope, which keep outlines sharp and planes flat."""

    def __post_init__(self) -> None:
        if not (0 <= self.feature_dropout < 1 and self.slope_weight >= 0):
            raise CamViGError("feature_dropout must be from 0 to below 1, slope_weight 0 or more.")


class AnchoredTask(Task):
    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        if not isinstance(model.tokenizer, AnchoredTokenizer):
            raise CamViGError('The "anchored" stage needs the small preset.')
        self.reader, self.settings, self.seed = (
            model.tokenizer.reader.requires_grad_(),
            settings,
            seed,
        )
        self.examples, self.held_out = (
            _with_nearness(data.train),
            _with_nearness(data.held_out)[:MOST_VALIDATED],
        )
        if not self.reader.feature_mean.any():
            features = _stacked(self.examples[:: 1 + len(self.examples) // 128])[
                "features"
            ].flatten(0, 2)
            self.reader.feature_mean.copy_(features.mean(0))
            self.reader.feature_scale.copy_(1 / (features.std(0) + 0.05))

    def batch(self, examples: range) -> Batch:
        count = len(self.examples)
        batch = _stacked(
            [
                self.examples[
                    np.random.default_rng([self.seed, n // count]).permutation(count)[n % count]
                ]
                for n in examples
            ]
        )
        kept = []
        for pixels, number in zip(batch["pixels"], examples, strict=True):
            generator = torch.Generator().manual_seed(hash((self.seed, number)))
            # Outlines must be found whatever the colours, contrast and grain.
            gamma, grain = torch.rand(2, generator=generator).tolist()
            varied = pixels[torch.randperm(3, generator=generator)].pow(0.7 + gamma)
            pixels.copy_(varied + 0.02 * grain * torch.randn(pixels.shape, generator=generator))
            kept.append(
                torch.rand(batch["features"].shape[-1], generator=generator)
                >= self.settings.feature_dropout
            )
        return batch | {
            "kept": torch.stack(kept)[:, None, None] / (1 - self.settings.feature_dropout)
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        reading, truth = self._read(batch), batch["nearness"]
        # Shallow scenes count as much as deep ones.
        weight = 0.3 / (truth.std((2, 3), keepdim=True) + 0.12)
        error = (reading.guide - truth) * weight
        coarse = ((reading.coarse - F.avg_pool2d(truth, CELL)) * weight).abs().mean()
        value, slope = error.abs().mean(), error.new_zeros(())
        for _ in range(4):
            slope = slope + (error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()) / 4
            error = F.avg_pool2d(error, 2)
        return {
            "loss": value + 0.5 * coarse + self.settings.slope_weight * slope,
            "value": value,
            "slope": slope,
        }

    def validate(self) -> dict[str, float]:
        errors, correlations = [], []
        for first in range(0, len(self.held_out), 8):
            batch = self._on_device(self.held_out[first : first + 8])
            guide, truth = self._read(batch).guide.flatten(1), batch["nearness"].flatten(1)
            errors.append((guide - truth).abs().mean(1))
            correlations.append(
                F.cosine_similarity(guide - guide.mean(1, True), truth - truth.mean(1, True))
            )
        return {
            "error": float(torch.cat(errors).mean()),
            "correlation": float(torch.cat(correlations).mean()),
        }

    def preview(self) -> Tensor:
        batch = self._on_device(self.held_out[:: 1 + len(self.held_out) // 8])
        maps = torch.cat([self._read(batch).guide, batch["nearness"]], 3).expand(-1, 3, -1, -1) / 3
        return torch.cat([batch["pixels"], maps.clamp(0, 1)], 3).permute(0, 2, 3, 1)

    def _read(self, batch: Batch) -> Reading:
        return self.reader(
            self.reader.standardised(batch["features"]) * batch.get("kept", 1), batch["pixels"]
        )

    def _on_device(self, examples: list[Example]) -> Batch:
        return {
            name: value.to(self.reader.feature_mean.device)
            for name, value in _stacked(examples).items()
        }


def _with_nearness(sets: list[ClipSet]) -> list[Example]:
    examples = [
        (clips, features, index)
        for clips, features in ((clips, dino_features(clips)) for clips in sets)
        for index in range(len(clips))
        if clips.has(index, "nearness")
    ]
    if not examples:
        raise CamViGError(
            'The "anchored" stage needs clips with depth: add a source other than video.'
        )
    return examples


def _stacked(examples: list[Example]) -> Batch:
    photos = torch.stack([clips.read(index, "photo") for clips, _, index in examples]).permute(
        0, 3, 1, 2
    )
    nearness = torch.stack([clips.read(index, "nearness") for clips, _, index in examples])
    return {
        "features": torch.stack(
            [features.read(index, "features") for _, features, index in examples]
        ),
        "pixels": F.interpolate(photos, SIZE, mode="bicubic", antialias=True) / 255,
        "nearness": F.interpolate(nearness[:, None], SIZE, mode="bilinear"),
    }
