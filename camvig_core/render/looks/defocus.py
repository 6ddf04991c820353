"""Depth of field, from a drawn frame and its disparity.

A reduced frame is sliced by how blurred each pixel should be, and each slice is blurred by itself.
One behind the focus takes no light from anything nearer, so a sharp subject has no halo. One in
front spreads over all that is behind. What is in focus keeps its full-size pixels.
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
"""The radius of the blur that reducing a frame gives it anyway, in the larger pixels."""
LARGE = 500_000
"""A frame of more pixels is halved twice, so that blurring it takes no longer than drawing it."""
HELD = 0.12
"""This share of the span on each side of the focus is sharp, so that all of a face is."""
_LEAST_DISC = 1.75
"""Slices are halved while their disc keeps this radius. A smaller one would not be round."""
_FAINT = 1e-4
"""The weight of a guess, which counts only where nothing is known."""


@dataclass(frozen=True, eq=False)
class Focus:
    disparity: np.ndarray
    """(n,) that each frame has in focus."""
    span: float
    """A disparity this far from that is blurred most."""
    radius: float
    """Of the largest blur, in pixels."""


def defocused(
    drawing: Drawing, focus: Focus, frames: slice, filters: Filters, check_cancelled: CancelCheck
) -> Drawing:
    """`drawing` is those frames, with a disparity that follows their mattes."""
    assert drawing.disparity is not None
    pixels, shape = drawing.pixels, (drawing.pixels.shape[1], drawing.pixels.shape[2])
    halvings = 2 if math.prod(shape) > LARGE else 1
    most, held = focus.radius / 2**halvings, HELD * focus.span
    gain, radii = most / (focus.span - held), _slices(most)
    # How far behind the last sharp disparity each pixel lies.
    behind = filters.sent(focus.disparity[frames] - held)[:, None, None, None]
    behind = behind - drawing.disparity[:, None]
    small = filters.halved(behind, halvings)
    farthest = filters.dilated(small)
    # Radii of blur, negative in front. A pixel on an outline has some of its nearest neighbour.
    own, nearest, widest = (
        F.softshrink(each + held, held).mul_(gain).clamp_(-most, most)
        for each in (small, filters.dilated(-small).neg_(), farthest)
    )
    light = F.pad(filters.halved_light(pixels, halvings), (0, 0, 0, 0, 0, 1), value=1)
    veil = _in_front(light, -nearest, radii, filters, check_cancelled)
    soft = nearest.abs().mul_(1 / SOFTNESS)
    if veil is not None:
        soft = soft.maximum(3 * veil[:, 3:])
    # Beside a sharp outline only the background is wanted: the outline comes back at full size.
    shown = torch.lerp(widest, own, soft.clamp_(max=1))
    blurred = _behind(light, nearest, shown, radii, filters, check_cancelled)
    if veil is not None:
        cover = veil[:, 3:]
        blurred = veil[:, :3].addcmul_(blurred, (1 - cover).clamp_(min=0)) / cover.clamp(min=1)
    # In a matte, disparity has gone as far from the subject's to the background's as colour has.
    scale = filters.resized(farthest.clamp_(min=SOFTNESS / gain).reciprocal_(), shape)
    share = torch.maximum(behind.mul_(scale), filters.resized(soft, shape), out=behind)
    return replace(drawing, pixels=filters.mixed(pixels, blurred, share))


def _slices(most: float) -> list[float]:
    """Their radii: the reduced frame's own, and then each twice the last."""
    largest = max(most, 2 * SOFTNESS)
    count = round(math.log2(largest / SOFTNESS))
    return [SOFTNESS, *(largest / 2**halvings for halvings in reversed(range(count)))]


def _in_front(
    light: Tensor,
    radius: Tensor,
    radii: list[float],
    filters: Filters,
    check_cancelled: CancelCheck,
) -> Tensor | None:
    """(n, 4, h, w) light that the blurred foreground spreads, and how much it covers."""
    total, wider = None, torch.zeros_like(radius)
    for less, own in zip(radii[-2::-1], radii[:0:-1], strict=True):
        if filters.fast and radius.max() <= less:
            continue
        check_cancelled()
        reached = ramp(radius, less, own)
        part, wider = _spread(light * (reached - wider), own, filters), reached
        total = part if total is None else part.add_(filters.resized(total, _shape(part)))
    return None if total is None else filters.resized(total, _shape(light))


def _behind(
    light: Tensor,
    nearest: Tensor,
    shown: Tensor,
    radii: list[float],
    filters: Filters,
    check_cancelled: CancelCheck,
) -> Tensor:
    """(n, 3, h, w) light of all but that foreground, continued under it. Each slice lies over the
    more blurred ones, and goes on behind whatever is nearer."""
    clear = ramp(nearest, -radii[1], -radii[0])
    guess = clear.add(_FAINT).mul_(_FAINT)
    sums = _spread(light * ramp(nearest, *radii[-2:]).add_(guess), radii[-1], filters)
    colours = sums[:, :3] / sums[:, 3:]
    for index in reversed(range(len(radii) - 1)):
        check_cancelled()
        farther = ramp(shown, radii[index], radii[index + 1])
        reached = ramp(nearest, radii[index - 1], radii[index]) if index else clear
        sums = light * reached.sub_(farther).clamp_(min=0)
        sums[:, 3:] += farther  # so that the weights add up to all that is not nearer
        if index:
            sums, farther = (_spread(each, radii[index], filters) for each in (sums, farther))
        under = filters.resized(colours, _shape(sums))
        colours = sums[:, :3].addcmul_(under, farther.add_(_FAINT)).div_(sums[:, 3:].add_(_FAINT))
    return colours


def _spread(maps: Tensor, radius: float, filters: Filters) -> Tensor:
    """Blurred maps, which may be smaller."""
    while radius >= 2 * _LEAST_DISC:
        maps, radius = filters.halved(maps), radius / 2
    return filters.blurred(maps, radius)


def _shape(maps: Tensor) -> tuple[int, int]:
    return maps.shape[2], maps.shape[3]
