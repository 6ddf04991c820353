"""Finds the area of a key view that moves with one source of motion, and its texture."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...image.raster import (
    blend,
    blur,
    centres_in,
    dilate,
    erode,
    pool,
    push_pull,
    quantise,
    ramp,
    resize,
    sample,
    scaled,
    shape_of,
    shape_within,
)
from ...progress import CancelCheck
from ..layers import KeyView, Layer
from .outlines import interior, traced
from .regions import SIDE, classified, colour_features, moving_region
from .sun import radii_from_sun
from .texture import natural_texture, painted_texture, water_in

SUN_GLOW = (1.4, 6.0)
"""The drift fades in over this range of the sun's radii, so that its glow shows no ring."""
FAINTEST = 0.1
"""Texture is not taken from where a mask is fainter than this."""
TRUST_IN_FILLS = 0.6
"""Texture from the photo has a trust of 1, and texture that is merely continued has 0."""
FILL_RIM = 0.01
"""No texture is taken this near to a fill's edge, in sides of the picture. The fill behind a spire
may hold a trace of it, which must not drift out into the sky."""
FEATHER = 0.004
"""A painted mask's edge is softened inwards by about this share of the picture's side."""


@dataclass(frozen=True, eq=False)
class Source:
    """One cause of motion: the living clip, or a region that the user painted."""

    field: Tensor
    """(n, n, 2) travel in one cycle, in fractions of the picture. It is 0 where nothing moves."""
    mask: Tensor
    """(h, w) in 0..1 over the picture, of any size: how strongly the motion shows."""
    painted: bool
    """Whether all of the mask moves. Otherwise only the sky and water in it do."""


@dataclass(frozen=True, eq=False)
class Area:
    """Maps over a key view's extent. Those of (h, w) are coarse; those of (H, W) are not."""

    region: Tensor
    """(h, w) in 0..1: where the front layer moves."""
    mask: Tensor
    """(h, w) the source's mask."""
    travel: Tensor
    """(h, w, 2) the source's field, continued smoothly everywhere."""
    trust: Tensor
    """(h, w) in 0..1: how far the texture is the photo's own."""
    carried: Tensor
    """(H, W) boolean: the pixels of the front layer that the texture is taken from."""
    texture: Tensor
    mattes: tuple[Tensor, ...]
    """As in `Drift`."""
    painted: bool
    """As in `Source`."""


def areas_of(view: KeyView, sources: Iterable[Source], check_cancelled: CancelCheck) -> list[Area]:
    """Return an area for each of the sources that moves anything in this key view."""
    active = (source for source in sources if source.field.any() and source.mask.any())
    areas = (_area_of(view, source, check_cancelled) for source in active)
    return [area for area in areas if area.carried.any()]


def _area_of(view: KeyView, source: Source, check_cancelled: CancelCheck) -> Area:
    """Find what `source` moves in each layer of a key view, its margins and fills included."""
    (front, *hidden), size, moving = view.layers, view.layout.shape, source.field.any(2)
    side, box = math.sqrt(math.prod(view.layout.picture)), torch.tensor(view.layout.box)
    points = centres_in(box, shape := scaled(size, SIDE / side))
    margin = (points - 0.5).abs().amax(0) > 0.5
    mask = sample(
        resize(source.mask, shape_within(shape_of(source.mask), side)), centres_in(box, size)
    )
    coarse_mask = resize(mask, shape)

    # The front layer: the user's mask as it is, or the outline of the sky and water within it.
    if source.painted:
        region = _continued(ramp(coarse_mask, 0, 2 * FAINTEST), front, margin, ~margin, points)
        mask *= resize(dilate(region, 1), size)
        carried, sunless = mask > FAINTEST, torch.ones(size)
        matte = ramp(blur(carried.float(), max(0.5, FEATHER * side)), 0.5, 0.95)
    else:
        picture = view.in_picture(front.colour)
        region = moving_region(picture, view.in_picture(front.disparity), moving)
        region = _continued(sample(region, points), front, margin, ~margin, points)
        sun = radii_from_sun(picture, points)
        region, sunless = region * (sun > SUN_GLOW[0]), resize(ramp(sun, *SUN_GLOW), size)
        check_cancelled()
        carried, matte = traced(front.colour, region, side)
        carried &= mask > FAINTEST
    mattes = [quantise(matte * mask * sunless)]

    # The hidden layers: their fills move too, and supply the texture that comes out from behind.
    colour, known = front.colour, carried
    for layer in hidden:
        check_cancelled()
        behind = _moving_fills(layer, region, coarse_mask, points)
        matte = quantise(resize(behind, size) * sunless)
        mattes.append(blend(mattes[0], matte, layer.painted))
        opaque_fill = layer.painted.minimum(layer.alpha) > 250
        more = interior(behind > 0.5, size) & erode(opaque_fill, round(FILL_RIM * side)) & ~known
        colour, known = layer.colour.where(more[..., None], colour), known | more

    check_cancelled()
    if source.painted:
        texture = painted_texture(colour, known, side)
    else:
        water = water_in(resize(front.disparity, shape), region)
        texture = natural_texture(colour, known, water, side)
    trust = pool(torch.where(carried & (front.painted == 0), 1, TRUST_IN_FILLS * known), shape)
    travel = blur(sample(push_pull(source.field, moving), points).contiguous(), SIDE / len(moving))
    return Area(region, coarse_mask, travel, trust, carried, texture, tuple(mattes), source.painted)


def _moving_fills(layer: Layer, region: Tensor, mask: Tensor, points: Tensor) -> Tensor:
    """Return the coarse matte of what a hidden layer has behind near things."""
    present = pool(layer.alpha, shape_of(region)) > 0
    filled = dilate(pool(layer.painted, shape_of(region)) > 0, 2)
    behind = _continued(region, layer, present & filled, present & ~filled, points)
    # A user who masks the visible sky means the sky behind a tower too.
    return ramp(behind, 0.3, 0.7) * push_pull(mask, present & ~filled & (region > 0.5))


def _continued(
    region: Tensor, layer: Layer, filled: Tensor, real: Tensor, points: Tensor
) -> Tensor:
    """Extend a region into a layer's `filled` pixels, where they look like its `real` ones."""
    half = scaled(shape_of(region), 1 / 2)
    nearby = ramp(push_pull(region, real), 0.05, 0.3)
    asked, chance = dilate(pool(nearby * filled, half) > 0, 1), torch.zeros(half)
    if asked.any():
        features = colour_features(layer.colour, torch.stack([pool(axis, half) for axis in points]))
        chance[asked] = classified(features[asked], features, (region > 0.5).float(), real.float())
    return region.where(~filled, nearby * resize(blur(chance, 0.8), shape_of(region)))
