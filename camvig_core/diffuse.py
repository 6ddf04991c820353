"""Smooth continuation of an image into the places where it is unknown."""

import torch
from torch import Tensor
from torch.nn import functional as F


def diffuse(values: Tensor, known: Tensor) -> Tensor:
    """Push-pull fill of (B, C, H, W) values with (B, 1, H, W) confidence in 0..1.

    Fully known pixels keep their value. With nothing known the result is 0.
    """
    height, width = values.shape[-2:]
    if height == width == 1:
        return values * (known > 0)
    weighted = F.pad(torch.cat([values * known, known], 1), (1, 1, 1, 1), mode="replicate")
    pooled = F.avg_pool2d(weighted, 3, 2)
    weight = pooled[:, -1:]
    coarse = diffuse(pooled[:, :-1] / weight.clamp(min=1e-12), (2 * weight).clamp(max=1))
    return torch.lerp(F.interpolate(coarse, (height, width), mode="bilinear"), values, known)
