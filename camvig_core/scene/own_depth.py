"""The user's depth map as disparity."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import CamViGError
from ..raster import Shape, resize, shape_of, shrunk, spread
from .depth_edges import sharpen

MAX_DISPARITY = 20.0
LEAST_RELIEF = 0.5
"""From darkest to brightest, so that a map still counts where the model sees a flat picture."""


@dataclass(frozen=True, eq=False)
class DepthMap:
    values: Tensor
    """(h, w) of any size, covering the whole photo. NaN is a hole, and so is a metric 0."""
    metric: bool = False
    """True for distances along the camera's axis, in any unit. False for a map in which near is
    bright, with unknown scale and offset, as depth estimators give it."""

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or not self.values.numel():
            shape = tuple(self.values.shape)
            raise CamViGError(f"A depth map's shape is (height, width), not {shape}.")


def disparity_from(depth: DepthMap, estimated: Tensor, shape: Shape) -> Tensor:
    """Disparity of that shape, median 1. A relative map takes its range from the estimate."""
    values = depth.values.detach().float().to(estimated.device)
    known = values > 0 if depth.metric else values.isfinite()
    if not known.any():
        wanted = "distance above 0" if depth.metric else "finite value"
        raise CamViGError(f"The depth map has no {wanted}.")
    if depth.metric:
        finite = values[known & values.isfinite()]
        values = (finite.median() / values).clamp(max=MAX_DISPARITY) if len(finite) else 0 * known
    values = torch.where(known, values, 0.0)
    values = values / values.abs().max().clamp(min=1e-30)

    size = shrunk(shape_of(values), math.sqrt(shape[0] * shape[1]))
    weight = resize(known.float(), size)
    values = spread(resize(values, size) / weight.clamp(min=1e-9), (4 * weight).clamp(max=1))
    if not depth.metric:
        values = _fitted(values, estimated)
    values = (values / values.median().clamp(min=values.max() / MAX_DISPARITY + 1e-9)).clamp(min=0)
    return sharpen(resize(values, shape), 1 + round(max(shape[0] / size[0], shape[1] / size[1])))


def _fitted(values: Tensor, estimated: Tensor) -> Tensor:
    """Matching spreads, not regressing, keeps bright nearer even where the model disagrees."""
    low, high = torch.aminmax(values)
    if high - low < 1e-4:
        return torch.ones_like(values)
    values = (values - low) / (high - low)
    scale = (estimated.std(correction=0) / values.std().clamp(min=0.05)).clamp(min=LEAST_RELIEF)
    middle = values.median()
    # The darkest value can be no farther than infinity.
    return 1 + (values - middle) * torch.minimum(scale, 1 / middle.clamp(min=1e-6))
