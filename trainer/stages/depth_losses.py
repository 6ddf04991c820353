"""The depth network's losses. They take (B, 1, H, W) maps, and return one value an example."""

from torch import Tensor
from torch.nn import functional as F

LEAST_SPREAD = 0.05
"""Added to every spread, so that a flat picture can be divided by it."""
SLOPE_SCALES = 4
CURVATURE_STRIDES = (3, 6, 12, 24)
"""In pixels: from the size of a nose to that of a torso."""


def spread(disparity: Tensor) -> Tensor:
    """Return each map's mean absolute deviation, as (B, 1, 1, 1)."""
    deviation = disparity - disparity.mean((1, 2, 3), keepdim=True)
    return deviation.abs().mean((1, 2, 3), keepdim=True) + LEAST_SPREAD


def slope_loss(error: Tensor) -> Tensor:
    """Return MiDaS's multi-scale gradient loss, which keeps outlines sharp and surfaces smooth."""
    total = error.new_zeros(len(error))
    for _ in range(SLOPE_SCALES):
        total = total + sum(error.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
        error = F.avg_pool2d(error, 2)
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


def mask_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted binary cross-entropy."""
    each = F.binary_cross_entropy_with_logits(logits.float(), truth, weight, reduction="none")
    return each.mean((1, 2, 3))


def _triples(maps: Tensor, axis: int, stride: int) -> list[Tensor]:
    """Return three views of the maps, each one `stride` further along the axis."""
    return [maps.narrow(axis, n * stride, maps.shape[axis] - 2 * stride) for n in range(3)]
