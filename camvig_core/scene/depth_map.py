"""The user's depth map as disparity."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CamViGError
from ..image.raster import Shape, erode, push_pull, resize, shape_of, shape_within
from ..io.photo import oriented
from ..io.photo_tags import orientation_of
from ..render.layers import LEAST_JUMP, MOST_DISPARITY

LEAST_RANGE = 0.5
"""A relative map spans at least this much disparity, even if our network sees a flat picture."""
NEAR_ENDS = ("bright", "dark")
INSIDE_OUT = -0.5
"""A map whose correlation with our own estimate is below this is probably inverted."""
CLEARLY_BETTER = 0.1
"""Where its shape does not tell, a map is turned only if that gains this much correlation."""
SAME_ASPECT = 0.05
"""Depth estimators round a map's sides to their patches, which changes its aspect this much."""
OTHER_ASPECT = 0.1
"""A map whose aspect is this far from the photo's is of another picture, or of a crop."""
SHADOW = 0.01
"""An outline's far side extends into a hole by up to this share of the picture's side."""
SKY_FROM = 1e9
"""No scene is this deep in any unit. Renderers write 1e10, or the largest float."""
FULL_SCALES = (65504, 65535)
"""The most that 16 bits hold, as a float and as an integer. All that is farther is cut to it."""
FAR_PLANE, HORIZON = 10, 1000
"""The largest distance is sky if it is the first many times the median of the rest, as a far
plane is. Any distance is sky if it is the second many times the foreground's."""
STRAY_SHARE, STRAY_SPANS = 0.001, 4.0
"""A relative map's span leaves out this share of its pixels at each end. A value is stray if it
lies this many spans beyond, which is farther than a thin near thing in an ordinary map does."""
SKY_GAP = 0.25
"""In a relative map, sky lies this many spans behind the rest, so that outlines stay edges."""


@dataclass(frozen=True, eq=False)
class DepthMap:
    values: Tensor
    """(h, w) of any size, covering the whole photo. NaN is a hole, and so is a metric 0."""
    metric: bool = False
    """True for distances along the camera's axis, in any unit. False for a map with unknown scale
    and offset, as depth estimators give it."""
    near: Literal["bright", "dark"] | None = "bright"
    """Which end of a map that is not metric is near. None is bright, unless the photo looks the
    other way round, which is refused."""
    photo_orientation: int = field(default=1, kw_only=True)
    """The photo's EXIF orientation. A map may lie as the sensor did, or upright."""
    estimated: bool = field(default=False, kw_only=True)
    """True for a depth model's output. Its range is limited even if it is metric."""

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or not self.values.numel():
            shape = tuple(self.values.shape)
            raise CamViGError(f"A depth map's shape is (height, width), not {shape}.")
        if self.near not in (*NEAR_ENDS, None):
            raise CamViGError(f"A depth map's near end is bright or dark, not {self.near!r}.")

    def for_photo(self, photo: Image.Image | Tensor) -> "DepthMap":
        """Return this map with the photo's EXIF orientation. A tensor has none."""
        if isinstance(photo, Image.Image):
            return replace(self, photo_orientation=orientation_of(photo))
        return self


def disparity_from(depth: DepthMap, estimated: Tensor, shape: Shape) -> Tensor:
    """Return the map as disparity of that shape, with 0 in the sky and a median of 1 elsewhere.

    A relative map takes its range from the estimate.
    """
    values = depth.values.detach().float().to(estimated.device)
    known = values > 0 if depth.metric else values.isfinite()
    if not known.any():
        wanted = "distance above 0" if depth.metric else "finite value"
        raise CamViGError(f"The depth map has no {wanted}.")
    if not depth.estimated and values[known].min() == values[known].max():
        raise CamViGError(
            "The depth map is all one value, so it holds no shape.",
            "check that it was saved with its depth",
            "leave it out and set {depth_strength} to 0 for a flat card",
        )
    values = _inverted(values, known) if depth.metric else _near_bright(values, known, depth.near)

    size = shape_within(shape_of(values), math.sqrt(shape[0] * shape[1]))
    weight = resize(known.float(), size)
    values = _filled(resize(values, size) / weight.clamp(min=1e-9), (4 * weight).clamp(max=1))
    values = _upright(values, depth, estimated, shape)
    if not depth.metric:
        if depth.near is None and _correlation(values, estimated) < INSIDE_OUT:
            raise CamViGError(
                "The depth map is bright where the photo looks far.",
                "set {near} to dark (bright keeps the map as it is)",
                "use {metric} if it holds distances",
            )
        values = _fitted(values, estimated)
    return resize(values.clamp(min=0), shape)


def _filled(values: Tensor, confidence: Tensor) -> Tensor:
    """Fill a map's holes smoothly, but give a hole at an outline to the far side.

    Such a hole is the near thing's shadow, as a scanner's projector or a second camera sees it.
    """
    holes, values = confidence == 0, push_pull(values, confidence)
    for _ in range(math.ceil(SHADOW * math.sqrt(values.numel())) if holes.any() else 0):
        farther = erode(values, 1)
        values = farther.where(holes & (values - farther > LEAST_JUMP / 2), values)
    return values


def _inverted(distances: Tensor, known: Tensor) -> Tensor:
    """Turn distances into disparity, with 0 in the sky and in holes."""
    solid = known & (distances < _sky_distance(distances[known]))
    if not solid.any():
        return torch.zeros_like(distances)
    return torch.where(solid, distances[solid].median() / distances, 0.0).clamp(max=MOST_DISPARITY)


def _sky_distance(distances: Tensor) -> float:
    """Return the least of these positive distances that stands for sky."""
    distances = distances[distances < SKY_FROM].cpu()
    if not len(distances):
        return SKY_FROM
    sky, farthest = SKY_FROM, float(distances.max())
    rest = distances[distances < farthest]
    # A hundredth of the picture on either side, so that stray pixels decide nothing.
    if 0.01 <= len(rest) / len(distances) <= 0.99 and (
        farthest in FULL_SCALES or farthest > FAR_PLANE * rest.median()
    ):
        sky, distances = farthest, rest
    foreground = distances.kthvalue(1 + len(distances) // 20).values
    return min(sky, HORIZON * float(foreground))


def _near_bright(values: Tensor, known: Tensor, near: str | None) -> Tensor:
    """Scale a relative map to within -1..1, with near bright and 0 in holes."""
    solid = known
    if near == "dark":
        values, solid = -values, known & (values < SKY_FROM)
    values = torch.where(known, _without_strays(values, solid), 0.0)
    return values / values.abs().max().clamp(min=1e-30)


def _without_strays(values: Tensor, solid: Tensor) -> Tensor:
    """Bring sky and stray values near to the rest of a near-bright map, which they would flatten.

    `solid` marks the values that are neither holes nor known to be sky.
    """
    if not solid.any():
        return values
    low, high = np.quantile(values[solid].cpu().numpy(), [STRAY_SHARE, 1 - STRAY_SHARE]).tolist()
    if not (span := high - low):
        return values  # whatever stands out of a flat map is all the shape that it has
    farthest = float(values[values.double() >= low - STRAY_SPANS * span].min())
    limits = values.new_tensor([farthest - SKY_GAP * span, high + STRAY_SPANS * span])
    return values.clamp(*limits)


def _upright(values: Tensor, depth: DepthMap, estimated: Tensor, shape: Shape) -> Tensor:
    """Turn the map as the photo was turned, if it lies as the sensor did. Refuse a misfit."""
    height, width = shape_of(depth.values)
    fits, fits_turned = (
        abs(math.log(aspect * shape[0] / shape[1])) < SAME_ASPECT
        for aspect in (width / height, height / width)
    )
    turned, swaps_sides = oriented(values, depth.photo_orientation), depth.photo_orientation > 4
    if fits_turned and not fits:
        if swaps_sides:
            return turned
        raise CamViGError(
            f"The depth map, at {width}x{height}, has the photo's shape turned by 90°; "
            "turn it the way the photo is shown."
        )
    aspect = width / height
    off = min(
        abs(math.log(x * shape[0] / shape[1]))
        for x in (aspect, 1 / aspect if swaps_sides else aspect)
    )
    if off > OTHER_ASPECT and abs(math.log(aspect)) > SAME_ASPECT:  # many models output a square
        raise CamViGError(
            f"The depth map, at {width}x{height}, has another shape than the photo. "
            "It must cover the whole photo and no more."
        )
    if depth.photo_orientation == 1 or (swaps_sides and fits and not fits_turned):
        return values
    # Shape says nothing of a half turn, a mirror or a square map, but the photo's content does.
    scores = [_correlation(each, estimated) for each in (values, turned)]
    if depth.near is None and not depth.metric:
        scores = [abs(score) for score in scores]
    return turned if scores[1] > scores[0] + CLEARLY_BETTER else values


def _correlation(values: Tensor, estimated: Tensor) -> float:
    """Return the correlation of two maps, or 0 if either is flat."""
    pair = torch.stack([resize(values, shape_of(estimated)).flatten(), estimated.flatten()])
    return float(pair.corrcoef()[0, 1]) if pair.std(1, correction=0).min() > 1e-5 else 0.0


def _fitted(values: Tensor, estimated: Tensor) -> Tensor:
    """Give a relative map a median of 1 and the estimate's standard deviation.

    Unlike a regression, this keeps bright nearer even where the estimate disagrees.
    """
    low, high = torch.aminmax(values)
    if high - low < 1e-4:
        return torch.ones_like(values)
    values = (values - low) / (high - low)
    scale = (estimated.std(correction=0) / values.std().clamp(min=0.05)).clamp(min=LEAST_RANGE)
    middle = values.median()
    # The darkest value can be no farther than infinity.
    values = 1 + (values - middle) * torch.minimum(scale, 1 / middle.clamp(min=1e-6))
    return values.clamp(max=MOST_DISPARITY)
