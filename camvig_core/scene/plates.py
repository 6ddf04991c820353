"""Plates: a scene's invented parts as pictures with masks, which a user can repaint."""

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

MASK_GROWTH = 0.004
"""A hidden layer's mask is dilated by this share of the width. Otherwise an inpainting model sees
the outline of the thing in front, and paints that thing back."""
SAME_ASPECT = 0.03
COMPARED_SIDE = 96
"""Plates are compared at this size, where resizing, JPEG and a VAE change little."""
LEAST_DETAIL = 0.012
"""A patch whose fine detail has a smaller RMS than this is flat, and tells nothing."""
MOST_FOREIGN = 0.06
"""New detail, such as stray paint, is always accepted on this share of the unmasked area."""


@dataclass(frozen=True)
class Plate:
    name: str
    """`margin`, `middle` or `background`. Later key views add their number, as in `margin_2`."""
    image: Tensor
    """(H, W, 3) in 0..1, with our own fill."""
    mask: Tensor
    """(H, W) 1 where it is to be painted."""


def plates_of(key_views: Sequence[KeyView], subject: Tensor | None) -> list[Plate]:
    """Return a plate for each layer that has invented pixels. `subject` is the subject's mask."""
    plates = []
    for number, index in _painted_layers(key_views):
        layers = key_views[number].layers
        name = "margin" if not index else "background" if index == len(layers) - 1 else "middle"
        mask = _paint_mask(key_views[number], index, None if number else subject) > 0
        mask = dilate(mask, round(MASK_GROWTH * mask.shape[1])) if index else mask
        name += f"_{number + 1}" if number else ""
        plates.append(Plate(name, layers[index].colour / 255, mask.float()))
    return plates


def with_plates(
    key_views: Sequence[KeyView], subject: Tensor | None, images: Sequence[Image.Image | Tensor]
) -> tuple[KeyView, ...]:
    """Return the key views with one repainted image for each plate, in the order of `plates_of`.

    Only the pixels that the photo does not show are taken from the images.
    """
    places = list(_painted_layers(key_views))
    if len(images) != len(places):
        raise CamViGError(f"The scene has {len(places)} plates, not {len(images)}.")
    layers, plates = [list(view.layers) for view in key_views], plates_of(key_views, subject)
    for (number, index), plate, image in zip(places, plates, images, strict=True):
        front, own = layers[number][0], layers[number][index]
        share = _paint_mask(key_views[number], index, None if number else subject)
        if index:
            # Where no nearer layer covers this one, it shows in frame 0 and must not change.
            share = share.minimum(cover_of(layers[number][:index]))
        painted = _fitted(to_tensor(image).detach().cpu(), plate)
        under = blend(front.colour, own.colour, own.painted)
        colour = blend(under, painted, share)
        layers[number][index] = replace(own, colour=colour, painted=own.painted.maximum(share))
    return tuple(replace(a, layers=tuple(b)) for a, b in zip(key_views, layers, strict=True))


def _paint_mask(view: KeyView, index: int, subject: Tensor | None) -> Tensor:
    """Return the (H, W) uint8 mask of what may be repainted in one layer.

    The background's mask includes the whole subject, although our own fill covers only what a move
    reveals. Otherwise an inpainting model would regrow the subject from the part that is left.
    """
    painted, (left, top, right, bottom) = view.layers[index].painted, view.margins
    if subject is None or index < len(view.layers) - 1:
        return painted
    whole = resize(subject, view.layout.picture) > 0.5
    return painted.masked_fill(F.pad(whole, (left, right, top, bottom)), 255)


def _painted_layers(key_views: Sequence[KeyView]) -> Iterator[tuple[int, int]]:
    """Yield the key view's number and the layer's index, for each layer with invented pixels."""
    for number, view in enumerate(key_views):
        yield from ((number, index) for index, x in enumerate(view.layers) if x.painted.any())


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
