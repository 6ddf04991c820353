"""The depth network's losses. They take (B, 1, H, W) maps, and return one value an example."""

import torch
from torch import Tensor
from torch.nn import functional as F

LEAST_SPREAD = 0.05
"""Added to every spread, so that a flat picture can be divided by it."""
SLOPE_SCALES = 4
CURVATURE_STRIDES = (3, 6, 12, 24, 48)
"""In eighths of a patch: from the size of a nose to that of a torso."""
RAMP_RADIUS = 4
"""In pixels: half the width of the widest ramp that `ramp_loss` can see across."""
RAMP_TOLERANCE = 0.1
"""The share of a jump within which a pixel has joined a side. At 0, outlines would overshoot."""


def spread(disparity: Tensor) -> Tensor:
    """Return each map's mean absolute deviation, as (B, 1, 1, 1)."""
    deviation = disparity - disparity.mean((1, 2, 3), keepdim=True)
    return deviation.abs().mean((1, 2, 3), keepdim=True) + LEAST_SPREAD


def slope_loss(error: Tensor, weight: Tensor) -> Tensor:
    """Return MiDaS's multi-scale gradient loss, which keeps outlines sharp and surfaces smooth."""
    total = error.new_zeros(len(error))
    for _ in range(SLOPE_SCALES):
        for axis in (2, 3):
            pairs = weight.unfold(axis, 2, 1).amin(-1)
            total = total + (error.diff(dim=axis).abs() * pairs).mean((1, 2, 3))
        error, weight = F.avg_pool2d(error, 2), F.avg_pool2d(weight, 2)
    return total / SLOPE_SCALES


def curvature_loss(error: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted mean of the error's second differences that cross none of the `edges`.

    A plane has no second differences, so this ignores where a surface is and how it is tilted.
    It asks only that round things be round and flat things flat, which is too small a part of the
    disparity for the other losses to notice.
    """
    total = error.new_zeros(len(error))
    for axis in (2, 3):
        crossed = edges.cumsum(axis)
        for stride in CURVATURE_STRIDES:
            before, middle, after = _triples(error, axis, stride)
            first, _, last = _triples(crossed, axis, stride)
            within = (first == last) * _triples(weight, axis, stride)[1]
            total = total + ((before - 2 * middle + after).abs() * within).mean((1, 2, 3))
    return total / len(CURVATURE_STRIDES)


def ramp_loss(found: Tensor, truth: Tensor, soft: Tensor) -> Tensor:
    """Charge pixels that lie between the near and the far side of an outline, as no true one does.

    Such a pixel floats in mid-air when the camera moves. Joining the wrong side does less harm, so
    this loss pulls it to whichever side is closer. Where the truth is `soft`, its own ramps
    excuse none.
    """
    (ours, span), (theirs, _) = _distance_from_extremes(found), _distance_from_extremes(truth)
    return (ours - theirs * ~soft - RAMP_TOLERANCE * span).relu().mean((1, 2, 3))


def mask_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted binary cross-entropy."""
    each = F.binary_cross_entropy_with_logits(logits.float(), truth, weight, reduction="none")
    return each.mean((1, 2, 3))


def extremes(maps: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """Return the largest and the smallest value in a square around each pixel."""
    both = F.pad(torch.cat([maps, -maps], 1).detach(), (radius,) * 4, "replicate")
    for _ in range(2):  # along each axis in turn, which is many times faster than max_pool2d
        both = both.unfold(2, 2 * radius + 1, 1).amax(-1).mT.contiguous()
    high, negated_low = both.chunk(2, 1)
    return high, -negated_low


def _distance_from_extremes(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return each pixel's distance from the closer extreme around it, and the extremes' span."""
    high, low = extremes(maps, RAMP_RADIUS)
    return torch.minimum(high - maps, maps - low), high - low


def _triples(maps: Tensor, axis: int, stride: int) -> list[Tensor]:
    """Return three views of the maps, each one `stride` further along the axis."""
    return [maps.narrow(axis, n * stride, maps.shape[axis] - 2 * stride) for n in range(3)]
