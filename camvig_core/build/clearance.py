"""Keeping the camera clear of a scene while it is built."""

import math

import torch
from torch import Tensor

from ..camera.pinhole import Cameras
from ..image.raster import dilate
from ..scene.reach import surface_ahead
from .mattes import CLEARED

COMFORT = 0.75
"""A surface is pushed back if the camera would travel more than this share of the way to it."""


def border_disparities(disparity: Tensor) -> Tensor:
    """Return (4, 2) bounds on the disparity that may show at the left, top, right and bottom.

    The least is the whole map's, since a tear may open anywhere. The greatest is that side's own.
    """
    wide = dilate(disparity, 2)
    sides = wide[:, 0], wide[0], wide[:, -1], wide[-1]
    return torch.tensor([[disparity.min(), side.max()] for side in sides])


def with_leeway(disparity: Tensor) -> Tensor:
    """Grow the near things by more than their mattes will grow them."""
    return dilate(disparity, max(math.ceil(CLEARED), max(disparity.shape) // 30))


def kept_clear(disparity: Tensor, key: Cameras, frames: Cameras, least: float = 0.0) -> Tensor:
    """If a camera would run into something, compress all near disparity, but not below `least`."""
    ahead, advance = surface_ahead(with_leeway(disparity), key, frames)
    close = ahead * advance > COMFORT
    if not close.any():
        return disparity
    limit = max(COMFORT / float(advance[close].max()), least)
    knee = max(limit / 2, min(limit, 1.0)) * 0.999
    eased = knee + (limit - knee) * torch.tanh((disparity - knee) / (limit - knee))
    return torch.where(disparity > knee, eased, disparity)
