"""Depth of field, computed from a drawn frame and its disparity.

The frame is downsampled and cut into slices by blur radius, and each slice is blurred separately. A
slice behind the focus takes no light from anything nearer, so a sharp subject has no halo. A slice
in front spreads over all that is behind it. What is in focus keeps its full-size pixels.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...image.raster import ramp
from ...progress import CancelCheck
from ..drawing import Drawing
from .filters import Filters

SOFTNESS = 0.75
"""The radius of the blur that downsampling itself causes, in downsampled pixels."""
LARGE = 500_000
"""A frame of more pixels is halved twice, so that blurring it takes no longer than drawing it."""
SHARP_ZONE = 0.12
"""This share of `Focus.span` on each side of the focus stays sharp, so that a whole face does."""
_LEAST_DISC = 1.75
"""The smallest radius, in pixels, at which a disc still looks round."""
_FALLBACK_WEIGHT = 1e-4
"""The weight of a fallback colour, which only counts where a slice has no pixels nearby."""


@dataclass(frozen=True, eq=False)
class Focus:
    disparity: np.ndarray
    """(n,) the disparity that is in focus in each image."""
    span: float
    """The difference in disparity from the focus at which the blur reaches `radius`."""
    radius: float
    """The radius of the largest blur, in pixels."""


def defocused(
    drawing: Drawing, focus: Focus, frames: slice, filters: Filters, check_cancelled: CancelCheck
) -> Drawing:
    """Apply depth of field to a batch, which is the range `frames` of the images in `focus`.

    The drawing's disparity must be soft: blended across mattes as its colours are.
    """
    assert drawing.disparity is not None
    pixels, shape = drawing.pixels, (drawing.pixels.shape[1], drawing.pixels.shape[2])
    halvings = 2 if math.prod(shape) > LARGE else 1
    max_radius, sharp_zone = focus.radius / 2**halvings, SHARP_ZONE * focus.span
    gain, radii = max_radius / (focus.span - sharp_zone), _slice_radii(max_radius)
    # How far each pixel lies behind the far end of the sharp zone, in disparity.
    behind = filters.sampler.sent(focus.disparity[frames] - sharp_zone)[:, None, None, None]
    behind = behind - drawing.disparity[:, None]
    small = filters.halved(behind, halvings)
    farthest = filters.dilated(small)
    # Signed blur radii (negative in front of the focus) of each pixel, and of its nearest and
    # farthest neighbours. Pixels are sliced by the nearest, whose colour an outline's pixels share.
    own, nearest, widest = (
        F.softshrink(each + sharp_zone, sharp_zone).mul_(gain).clamp_(-max_radius, max_radius)
        for each in (small, filters.dilated(-small).neg_(), farthest)
    )
    light = F.pad(filters.halved_linear(pixels, halvings), (0, 0, 0, 0, 0, 1), value=1)
    foreground = _blurred_foreground(light, -nearest, radii, filters, check_cancelled)
    soft = nearest.abs().mul_(1 / SOFTNESS)
    if foreground is not None:
        soft = soft.maximum(3 * foreground[:, 3:])
    # Beside a sharp outline, take the background's blur. The full-size pixels restore the outline.
    shown = torch.lerp(widest, own, soft.clamp_(max=1))
    blurred = _blurred_background(light, nearest, shown, radii, filters, check_cancelled)
    if foreground is not None:
        cover = foreground[:, 3:]
        uncovered = (1 - cover).clamp_(min=0)
        blurred = foreground[:, :3].addcmul_(blurred, uncovered) / cover.clamp(min=1)
    # A matte blends disparity as it blends colour, so disparity gives the background's share.
    scale = filters.resized(farthest.clamp_(min=SOFTNESS / gain).reciprocal_(), shape)
    share = torch.maximum(behind.mul_(scale), filters.resized(soft, shape), out=behind)
    return replace(drawing, pixels=filters.blended(pixels, blurred, share))


def _slice_radii(max_radius: float) -> list[float]:
    """Return the slices' blur radii: `SOFTNESS`, and then radii that double up to the largest."""
    largest = max(max_radius, 2 * SOFTNESS)
    count = round(math.log2(largest / SOFTNESS))
    return [SOFTNESS, *(largest / 2**halvings for halvings in reversed(range(count)))]


def _blurred_foreground(
    light: Tensor,
    radius: Tensor,
    radii: list[float],
    filters: Filters,
    check_cancelled: CancelCheck,
) -> Tensor | None:
    """Return the slices in front of the focus, as (n, 4, h, w) premultiplied linear RGBA."""
    total, wider = None, torch.zeros_like(radius)
    for less, own in zip(radii[-2::-1], radii[:0:-1], strict=True):
        if not filters.may_exceed(radius, less):
            continue
        check_cancelled()
        reached = ramp(radius, less, own)
        part, wider = _disc_blur(light * (reached - wider), own, filters), reached
        total = part if total is None else part.add_(filters.resized(total, _shape(part)))
    return None if total is None else filters.resized(total, _shape(light))


def _blurred_background(
    light: Tensor,
    nearest: Tensor,
    shown: Tensor,
    radii: list[float],
    filters: Filters,
    check_cancelled: CancelCheck,
) -> Tensor:
    """Return the (n, 3, h, w) linear RGB of the slices at and behind the focus.

    They are composited from the most blurred to the sharpest. Each is normalised by its blurred
    weight, which extends it behind whatever is nearer.
    """
    clear = ramp(nearest, -radii[1], -radii[0])
    fallback = clear.add(_FALLBACK_WEIGHT).mul_(_FALLBACK_WEIGHT)
    sums = _disc_blur(light * ramp(nearest, *radii[-2:]).add_(fallback), radii[-1], filters)
    colours = sums[:, :3] / sums[:, 3:]
    for index in reversed(range(len(radii) - 1)):
        check_cancelled()
        farther = ramp(shown, radii[index], radii[index + 1])
        reached = ramp(nearest, radii[index - 1], radii[index]) if index else clear
        sums = light * reached.sub_(farther).clamp_(min=0)
        sums[:, 3:] += farther  # so that the weights add up to all that is not nearer
        if index:
            sums, farther = (_disc_blur(each, radii[index], filters) for each in (sums, farther))
        under = filters.resized(colours, _shape(sums))
        colours = sums[:, :3].addcmul_(under, farther.add_(_FALLBACK_WEIGHT))
        colours.div_(sums[:, 3:].add_(_FALLBACK_WEIGHT))
    return colours


def _disc_blur(maps: Tensor, radius: float, filters: Filters) -> Tensor:
    """Blur with a disc. For speed a wide blur works on downsampled maps, and returns that size."""
    while radius >= 2 * _LEAST_DISC:
        maps, radius = filters.halved(maps), radius / 2
    return filters.blurred(maps, radius)


def _shape(maps: Tensor) -> tuple[int, int]:
    return maps.shape[2], maps.shape[3]
