"""Depth edges: the jumps in disparity that open when the camera moves."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..image.raster import dilate, erode, nearest, step_height
from ..render.layers import LEAST_JUMP


def sharpen(disparity: Tensor, radius: int) -> Tensor:
    """Steps that are in the right place, but blurred over `radius` pixels, become depth edges."""
    high, low = dilate(disparity, radius), erode(disparity, radius)
    is_step = step_height(disparity, radius) > torch.maximum(
        LEAST_JUMP * low.clamp(min=1), (high - low) / 2
    )
    side = torch.where(disparity > torch.lerp(low, high, 0.4), high, low)
    return torch.where(is_step, side, disparity)


@dataclass(frozen=True)
class DepthEdges:
    """(h, w) maps that tell each pixel about the closest depth edge."""

    distance: Tensor
    """In pixels: positive on the near side, and negative on the far side."""
    near: Tensor
    far: Tensor
    """The disparity on either side."""

    @classmethod
    def of(cls, disparity: Tensor, where: Tensor | bool = True) -> "DepthEdges":
        """Of the edges that lie `where`."""
        high, low = dilate(disparity, 1), erode(disparity, 1)
        on_edge = (step_height(disparity, 1) > LEAST_JUMP * low.clamp(min=1)) & where
        if not on_edge.any():
            return cls(torch.full_like(disparity, -1e4), disparity, disparity)
        distance, closest = nearest(on_edge)
        side = torch.where(2 * disparity > high + low, 1.0, -1.0)
        return cls((distance + 0.5) * side.take(closest), high.take(closest), low.take(closest))
