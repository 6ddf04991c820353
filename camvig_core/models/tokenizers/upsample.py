"""Upsamples the tokens' flow to pixels, with outlines from the photo's disparity."""

import torch
from torch import Tensor
from torch.nn import functional as F

SMOOTHING = 0.8
"""The sigma, in cells, of the blur that hides the tokens' quantisation steps."""
GAIN_WINDOW = 2.5
"""The sigma, in cells, of the window over which the cells are regressed on the guide."""


def guided_upsample(cells: Tensor, guide: Tensor) -> Tensor:
    """Upsample (T, C, h, w) cells to the size of the guide, which is a multiple of theirs.

    The cells give the shape. As in a guided filter, the guide adds its finer detail in proportion
    to how much the cells vary with it nearby. Cells that are unrelated to it get almost none.
    """
    scale = len(guide) // cells.shape[2]
    pooled = F.avg_pool2d(guide[None, None], scale)
    guide_detail, detail = (x - _blurred(x, 1.5) for x in (pooled, cells))
    gain = _local_mean(detail * guide_detail) / (_local_mean(guide_detail.square()) + 1e-5)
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
    """Smooth by local linear regression, which keeps slopes at the borders, unlike a blur."""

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
