"""The depth network's targets, worked out for a whole batch on the training device.

Rendered pictures have exact disparity. A real photo has a pseudo-label from a depth model, whose
scale and shift are unknown and whose outlines are soft and often misplaced. A teacher, which is a
trained depth network of our own, gives the pseudo-label its range. The teacher also stands in
where a photo has no pseudo-label, and says what the subject is outside its masks.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.models.depth.network import Prediction

from ..data.depth_examples import UNMASKED_WEIGHT
from ..data.render import SKY_DISPARITY, in_target_range
from ..task import Batch
from .depth_losses import extremes

LEAST_DEVIATION = 0.02
"""A pseudo-label that varies less than this is not stretched any further."""
EDGE_STEP = 0.1
"""A jump of this many standard deviations of a picture's disparity ends a smooth surface."""
RIM_RADIUS = 3
"""The width of the rim on either side of an outline, in the network's output pixels."""
SOFT_OUTLINE = 96
"""A pseudo-label's outlines are one pixel wide when it is reduced to a square of this side."""


@dataclass(frozen=True)
class Targets:
    """(B, 1, H, W) maps at the network's output size, but for `exact`, which is (B, 1, 1, 1)."""

    exact: Tensor
    disparity: Tensor
    edges: Tensor
    """True on either side of an outline. In a real photo this is a broad band."""
    front: Tensor
    """True on the near rim of an outline."""
    subject: Tensor
    subject_weight: Tensor

    @classmethod
    def of(cls, batch: Batch, teacher: Prediction | None) -> "Targets":
        """`teacher` is the teacher's prediction for the batch. Real photos need one."""
        exact, labelled = (batch[name].view(-1, 1, 1, 1) for name in ("exact", "labelled"))
        disparity, size = batch["disparity"], batch["disparity"].shape[2:]
        subject, weight = batch["subject"] / 255, batch["subject_weight"] / 255
        if teacher:
            own = _resized(teacher.disparity, size).clamp(min=SKY_DISPARITY)
            disparity = disparity.where(exact, with_range_of(disparity, own).where(labelled, own))
            if teacher.subject is not None:
                sure = exact | (weight == 1)
                subject = subject.where(sure, _resized(teacher.subject, size).sigmoid())
                weight = weight.where(sure, UNMASKED_WEIGHT)
        disparity = in_target_range(disparity)
        least = EDGE_STEP * disparity.std((2, 3), keepdim=True)
        sharp = _step_height(disparity) > least
        reduced = F.adaptive_avg_pool2d(disparity, SOFT_OUTLINE)
        soft = _resized(_step_height(reduced), size) > least
        high, low = extremes(disparity, RIM_RADIUS)
        front = _dilated(sharp, RIM_RADIUS - 1) & (2 * disparity > high + low) & exact
        return cls(exact, disparity, _dilated(sharp, 1) | soft & ~exact, front, subject, weight)


def with_range_of(label: Tensor, reference: Tensor) -> Tensor:
    """Scale and shift maps to their references' mean and deviation, with nothing beyond the sky."""
    (deviation, mean), (wanted, level) = (
        torch.std_mean(each, (-2, -1), keepdim=True) for each in (label, reference)
    )
    scaled = (label - mean) * wanted / deviation.clamp(min=LEAST_DEVIATION)
    return scaled + level.maximum(SKY_DISPARITY - scaled.amin((-2, -1), keepdim=True))


def _step_height(maps: Tensor) -> Tensor:
    """Do for a batch on any device what `raster.step_height` does with a radius of 1."""
    inner, outer = (torch.sub(*extremes(maps, radius)) for radius in (1, 2))
    return 2 * inner - outer


def _dilated(mask: Tensor, radius: int) -> Tensor:
    return extremes(mask.float(), radius)[0] > 0


def _resized(maps: Tensor, size: torch.Size) -> Tensor:
    return F.interpolate(maps.float(), size, mode="bilinear")
