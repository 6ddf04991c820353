"""One key view's drift, from the cells of its picture that move."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ...image.raster import (
    Shape,
    blur,
    centres_in,
    dilate,
    laid_over,
    pool,
    push_pull,
    quantise,
    ramp,
    resize,
    sample,
    scaled,
    shape_of,
    shrunk,
)
from ...progress import CancelCheck
from ..layers import KeyView, Layer
from .outlines import SURE, Outline, inner, is_tame
from .regions import SIDE, Voters, looks_of, moving_region
from .sampling import Drift
from .sun import radii_from_sun
from .texture import drifting, water_in

PATCHES = 9
"""To a side of the picture, that give way each at its own time."""
TRUST_IN_FILLS = 0.6
"""Between that in the photo and that in a mere continuation."""
GLOW = (1.4, 6.0)
"""In the sun's radii: over this range the drift fades in, so that its glow shows no ring."""


@dataclass(frozen=True, eq=False)
class LivingView:
    view: KeyView
    drift: Drift | None
    region: Tensor
    allowed: Tensor
    """Both (h, w) in 0..1 over the extent: where the front layer moves, and where it may."""

    @classmethod
    def of(
        cls, view: KeyView, field: Tensor, allowed: Tensor, check_cancelled: CancelCheck
    ) -> "LivingView":
        """`field` is the travel in a cycle. It and `allowed` lie over the picture."""
        (front, *hidden), size, cells = view.layers, view.layout.shape, field.any(2)
        side = math.sqrt(math.prod(view.layout.picture))
        box = torch.tensor(view.layout.box)
        points = centres_in(box, shape := scaled(size, SIDE / side))
        if not cells.any():
            return cls(view, None, torch.zeros(shape), torch.zeros(shape))
        check_cancelled()
        picture, disparity = view.in_picture(front.colour), view.in_picture(front.disparity)
        margin, sun = (points - 0.5).abs().amax(0) > 0.5, radii_from_sun(picture, points)
        region = sample(moving_region(picture, disparity, cells), points)
        region = _continued(region, front, margin, ~margin, points) * (sun > GLOW[0])
        check_cancelled()
        outline, real = Outline.of(front.colour, region, side), (region > SURE) & ~margin
        own = outline.carried & ((front.painted == 0) | is_tame(front.colour, real, side))
        allowed = sample(resize(allowed, shrunk(shape_of(allowed), side)), centres_in(box, size))
        coarse, clear = resize(allowed, shape), resize(ramp(sun, *GLOW), size)
        colour, carried = front.colour, own
        mattes = [(outline.matte * allowed * clear).round_().byte()]
        for layer in hidden:
            check_cancelled()
            present, painted = (
                pool(layer.alpha, shape) > 0,
                dilate(pool(layer.painted, shape) > 0, 2),
            )
            behind = _continued(region, layer, painted & present, present & ~painted, points)
            # A user masks the sky that shows, and means the sky behind a tower too.
            leave = push_pull(coarse, present & ~painted & (region > SURE))
            matte = resize(ramp(behind, 0.3, 0.7) * leave, size).mul_(clear)
            mattes.append(laid_over(mattes[0], quantise(matte), layer.painted))
            more = inner(behind > SURE, size) & (layer.painted.minimum(layer.alpha) > 250)
            more &= is_tame(layer.colour, real & ~painted, side) & ~carried
            colour, carried = layer.colour.where(more[..., None], colour), carried | more

        check_cancelled()
        trust = torch.where(own & (front.painted == 0), 1, TRUST_IN_FILLS * carried)
        drift = Drift(
            drifting(colour, carried, water_in(resize(front.disparity, shape), region), side),
            quantise(own.float()),
            tuple(mattes),
            blur(sample(push_pull(field, cells), points).contiguous(), SIDE / len(field)),
            _turns(shape),
            blur(pool(trust, shape), 0.015 * SIDE),
        )
        return cls(view, drift, region, coarse)


def _continued(
    region: Tensor, layer: Layer, invented: Tensor, shown: Tensor, points: Tensor
) -> Tensor:
    """With what is invented of the layer moving if it looks like what moves beside it."""
    shape, half = shape_of(region), scaled(shape_of(region), 1 / 2)
    beside = ramp(push_pull(region, shown), 0.05, 0.3)
    asked, chance = dilate(pool(beside * invented, half) > 0, 1), torch.zeros(half)
    if asked.any():
        looks = looks_of(layer.colour, torch.stack([pool(axis, half) for axis in points]))
        voters = Voters.of(looks, (region > SURE).float(), shown.float())
        chance[asked] = voters.chance(looks[asked])
    return region.where(~invented, beside * resize(blur(chance, 0.8), shape))


def _turns(shape: Shape) -> Tensor:
    """(h, w) smooth noise, spread evenly over 0..1."""
    noise = np.random.default_rng(0).normal(size=scaled(shape, PATCHES / SIDE)).astype(np.float32)
    smooth = torch.from_numpy(cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC))
    return torch.special.ndtr(smooth / smooth.square().mean().sqrt())
