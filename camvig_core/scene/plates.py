"""The invented parts of a scene as pictures with masks, for anyone to paint again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..errors import CamViGError
from ..image.raster import blend, blur, dilate, pool, quantise, resize, shape_of, shape_within
from ..io.photo import to_tensor
from ..render.layers import KeyView, cover_of

LEEWAY = 0.004
"""A hidden layer's mask is grown by this share of the width, or a painter continues the outline."""
SAME_ASPECT = 0.03
COMPARED_SIDE = 96
"""Plates are compared at this size, where resizing, JPEG and a VAE change little."""
LEAST_DETAIL = 0.012
"""A patch whose fine detail has a smaller RMS than this is flat, and tells nothing."""
MOST_FOREIGN = 0.06
"""The share of a plate's unmasked area that may always hold new detail, such as stray paint."""


@dataclass(frozen=True)
class Plate:
    name: str
    """margin, middle or background; in a later key view, followed by its number from 2."""
    image: Tensor
    """(H, W, 3) in 0..1, with our own fill."""
    mask: Tensor
    """(H, W) 1 where it is to be painted."""


def plates_of(key_views: Sequence[KeyView], subject: Tensor | None) -> list[Plate]:
    plates = []
    for number, depth in _painted(key_views):
        layers = key_views[number].layers
        name = "margin" if not depth else "background" if depth == len(layers) - 1 else "middle"
        mask = _to_paint(key_views[number], depth, None if number else subject) > 0
        mask = dilate(mask, round(LEEWAY * mask.shape[1])) if depth else mask
        name += f"_{number + 1}" if number else ""
        plates.append(Plate(name, layers[depth].colour / 255, mask.float()))
    return plates


def with_plates(
    key_views: Sequence[KeyView], subject: Tensor | None, images: Sequence[Image.Image | Tensor]
) -> tuple[KeyView, ...]:
    """Only what the photo does not show is taken from each image."""
    places = list(_painted(key_views))
    if len(images) != len(places):
        raise CamViGError(f"The scene has {len(places)} plates, not {len(images)}.")
    layers, plates = [list(view.layers) for view in key_views], plates_of(key_views, subject)
    for (number, depth), plate, image in zip(places, plates, images, strict=True):
        front, own = layers[number][0], layers[number][depth]
        share = _to_paint(key_views[number], depth, None if number else subject)
        if depth:
            # The thin rim that nothing covers shows in the photo itself, and must stay as it is.
            share = share.minimum(cover_of(layers[number][:depth]))
        painted = _fitted(to_tensor(image).detach().cpu(), plate)
        under = blend(front.colour, own.colour, own.painted)
        colour = blend(under, painted, share)
        layers[number][depth] = replace(own, colour=colour, painted=own.painted.maximum(share))
    return tuple(replace(a, layers=tuple(b)) for a, b in zip(key_views, layers, strict=True))


def _to_paint(view: KeyView, depth: int, subject: Tensor | None) -> Tensor:
    """(H, W) uint8. The background's has all of the subject, or a painter would put back the part
    that our own fill has no need to hide."""
    painted, (left, top, right, bottom) = view.layers[depth].painted, view.margins
    if subject is None or depth < len(view.layers) - 1:
        return painted
    whole = resize(subject, view.layout.picture) > 0.5
    return painted.masked_fill(F.pad(whole, (left, right, top, bottom)), 255)


def _painted(key_views: Sequence[KeyView]) -> Iterator[tuple[int, int]]:
    for number, view in enumerate(key_views):
        yield from ((number, depth) for depth, x in enumerate(view.layers) if x.painted.any())


def _fitted(image: Tensor, plate: Plate) -> Tensor:
    """Return a painted picture as uint8 at its plate's size. Refuse a crop, or another picture."""
    (height, width), (rows, columns) = shape_of(plate.image), shape_of(image)
    if abs(columns * height / (rows * width) - 1) > SAME_ASPECT:
        raise CamViGError(
            f"The plate {plate.name} is {width}x{height}, and its picture of {columns}x{rows} has "
            "another shape."
        )
    image = resize(image, (height, width))
    if _is_another_picture(image, plate):
        raise CamViGError(
            f"The picture for the plate {plate.name} does not show this scene outside its mask. "
            "Paint on this scene's own plates."
        )
    return quantise(image)


def _is_another_picture(image: Tensor, plate: Plate) -> bool:
    """Say whether, outside the mask, most of the image's detail is unrelated to the plate's.

    Flat paint has no detail, and a change of colour or contrast keeps the local correlation.
    """
    shape = shape_within(shape_of(plate.image), COMPARED_SIDE)
    greys = (pool(each.mean(2), shape) for each in (image, plate.image))
    new, old = (grey - blur(grey, 1) for grey in greys)
    products = blur(torch.dstack([new * new, old * old, new * old]), 1.5)
    new_power, old_power, shared = products[~dilate(pool(plate.mask, shape) > 0, 3)].T
    detailed = new_power > LEAST_DETAIL**2
    related = shared > 0.6 * (new_power * old_power).sqrt()
    foreign, own = (detailed & ~related).sum(), (detailed & related).sum()
    return bool(foreign > max(2 * int(own), MOST_FOREIGN * len(detailed)))
