"""From one value a cell to one a pixel, with the photo's outlines."""

import torch
from torch import Tensor
from torch.nn import functional as F

SMOOTHING = 0.8
"""In cells. Hides the steps between neighbouring token values."""
GAIN_WINDOW = 2.5


def guided_upsample(cells: Tensor, guide: Tensor) -> Tensor:
    """(T, C, h, w) to the size of the guide, which is a multiple of theirs.

    The cells give the shape. The guide adds only what is finer than they can hold, and
    only as strongly as they themselves vary with it nearby: unrelated cells get next to none.
    """
    scale = len(guide) // cells.shape[2]
    pooled = F.avg_pool2d(guide[None, None], scale)
    guide_bumps, bumps = (x - _blurred(x, 1.5) for x in (pooled, cells))
    gain = _local_mean(bumps * guide_bumps) / (_local_mean(guide_bumps.square()) + 1e-5)
    finer = guide - _enlarged(_blurred(pooled, SMOOTHING), scale)
    return (
        _enlarged(_blurred(cells, SMOOTHING), scale)
        + F.interpolate(gain, scale_factor=scale, mode="bilinear") * finer
    )


def _weights(length: int, sigma: float, device: torch.device) -> tuple[Tensor, Tensor]:
    at = torch.arange(length, device=device, dtype=torch.float32)
    offsets = at - at[:, None]
    return (-0.5 * (offsets / sigma).square()).softmax(1), offsets


def _local_mean(x: Tensor) -> Tensor:
    down, across = (_weights(length, GAIN_WINDOW, x.device)[0] for length in x.shape[2:])
    return down @ x @ across.T


def _blurred(x: Tensor, sigma: float) -> Tensor:
    """A local straight-line fit: a Gaussian blur that keeps slopes at the borders."""

    def matrix(length: int) -> Tensor:
        weights, offsets = _weights(length, sigma, x.device)
        mean = (weights * offsets).sum(1, keepdim=True)
        variance = (weights * (offsets - mean).square()).sum(1, keepdim=True)
        return weights * (1 - mean * (offsets - mean) / variance)

    return matrix(x.shape[2]) @ x @ matrix(x.shape[3]).T


def _enlarged(x: Tensor, scale: int) -> Tensor:
    # Continuing the slope outwards keeps the outer half cell from going flat.
    x = 2 * F.pad(x, (1, 1, 1, 1), "replicate") - F.pad(x, (1, 1, 1, 1), "reflect")
    return F.interpolate(x, scale_factor=scale, mode="bilinear")[..., scale:-scale, scale:-scale]
