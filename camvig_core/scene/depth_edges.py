"""Depth edges: the jumps in disparity that open when the camera moves."""

import torch
from torch import Tensor

from ..raster import dilate, erode

LEAST_JUMP = 0.06
"""The smallest step in disparity that tears open. Smaller ones stretch."""


def step_height(disparity: Tensor, radius: int) -> Tensor:
    """The jump within `radius` pixels. A slope gives 0, however steep: its range doubles with the
    radius, and a jump's does not."""
    inner, outer = (dilate(disparity, r) - erode(disparity, r) for r in (radius, 2 * radius))
    return (2 * inner - outer).clamp(min=0)


def sharpen(disparity: Tensor, radius: int) -> Tensor:
    """Steps that are in the right place, but blurred over `radius` pixels, become depth edges."""
    high, low = dilate(disparity, radius), erode(disparity, radius)
    is_step = step_height(disparity, radius) > torch.maximum(
        LEAST_JUMP * low.clamp(min=1), (high - low) / 2
    )
    return grow(
        torch.where(
            is_step, torch.where(disparity > torch.lerp(low, high, 0.4), high, low), disparity
        )
    )


def grow(disparity: Tensor) -> Tensor:
    """A rim of background that travels with an object shows less than a rim of it left behind."""
    grown = dilate(disparity, 1)
    return torch.where(grown - disparity > LEAST_JUMP / 2, grown, disparity)
