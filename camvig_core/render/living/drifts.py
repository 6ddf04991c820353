"""Merges a key view's moving areas into the one Drift that the renderer draws."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import Shape, blur, nearest, pool, quantise, scaled, shape_of
from .areas import Area
from .regions import SIDE
from .sampling import Drift

PATCHES = 9
"""So many patches to a side of the picture cross-fade, each at its own time in the cycle."""


def drift_of(areas: Sequence[Area]) -> Drift | None:
    """Return the drift of these areas, or None if there are none.

    Each pixel takes its texture and travel from the nearest area.
    """
    if not areas:
        return None
    first, shape = areas[0], shape_of(areas[0].region)
    carried, texture, travel, mattes = first.carried, first.texture, first.travel, first.mattes
    for area in areas[1:]:
        nearer = nearest(area.carried)[0] <= nearest(carried)[0]
        texture = area.texture.where(nearer[..., None], texture)
        travel = travel.lerp(area.travel, pool(nearer.float(), shape)[..., None])
        carried, mattes = carried | area.carried, tuple(map(torch.maximum, mattes, area.mattes))
    trust = blur(torch.stack([area.trust for area in areas]).amax(0), 0.015 * SIDE)
    return Drift(texture, quantise(carried.float()), mattes, travel, _fade_times(shape), trust)


def _fade_times(shape: Shape) -> Tensor:
    """Return (h, w) smooth noise that is spread evenly over 0..1."""
    noise = np.random.default_rng(0).normal(size=scaled(shape, PATCHES / SIDE)).astype(np.float32)
    smooth = torch.from_numpy(cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC))
    return torch.special.ndtr(smooth / smooth.square().mean().sqrt())
