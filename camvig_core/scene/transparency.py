"""Scenes of photos with alpha. What is clear lies at infinity, and has the colours beside it, so
that no outline mixes with white. Alpha is then drawn as a grey picture on the same layers."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.raster import (
    dilate,
    erode,
    laid_over,
    nearest,
    pool,
    push_pull,
    quantise,
    resize,
    shape_of,
    shrunk,
)
from ..progress import CancelCheck, ignore
from ..render.layers import KeyView
from ..render.renderer import Renderer
from .finish import Finish

APRON = 2
"""Pixels of disparity by which a thing reaches past its alpha, which then is its outline."""
UNSURE = 3
"""Pixels of disparity inside an outline that may have been given the background's."""
FAINT = 12
"""Of 255. A pixel that shows less than this often stores any colour."""
_SIDE = 1024


def parted(photo: Tensor) -> tuple[Tensor, Tensor | None]:
    """(H, W, 3) uint8 colours of a photo in 0..1, and its (H, W) alpha unless it is opaque."""
    pixels = quantise(photo)
    colours, alpha = pixels[..., :3].contiguous(), pixels[..., -1].contiguous()
    if photo.shape[2] == 3 or alpha.min() == 255:
        return colours, None
    small = shrunk(shape_of(photo), _SIDE)
    weight = pool(photo[..., 3].contiguous(), small)
    means = pool(photo[..., :3] * photo[..., 3:], small) / (weight[..., None] + 1e-9)
    beside = resize(quantise(push_pull(means, weight)), shape_of(photo))
    return laid_over(colours, beside, (alpha < FAINT).byte() * 255), alpha


def as_one_thing(finish: Finish, alpha: Tensor) -> Finish:
    """With a cut-out as its subject. A view with only its sky removed is no cut-out."""
    if finish.subject_mask is not None or finish.depth is not None:
        return finish
    is_thing = (alpha > 127).any() and _border(alpha > 127).float().mean() < 0.4
    return replace(finish, subject_mask=alpha / 255) if is_thing else finish


def is_bordered(alpha: Tensor | None) -> bool:
    return alpha is None or bool(_border(alpha).max() >= FAINT)


def set_apart(disparity: Tensor, alpha: Tensor) -> Tensor:
    shown = pool(alpha, shape_of(disparity)) > FAINT
    if (sure := erode(shown, UNSURE)).any():
        disparity = disparity.take(nearest(sure)[1])
    return disparity * dilate(shown, APRON)


def alpha_renderer(renderer: Renderer, alpha: Tensor, check_cancelled: CancelCheck) -> Renderer:
    """One that draws the photo's alpha, in grey, wherever `renderer` draws its colours."""
    photo, views = _grey(alpha), list[KeyView]()
    for number, view in enumerate(renderer.key_views):
        if number:
            so_far = Renderer(photo, views, torch.device("cpu"))
            extent, home = renderer.camera(number).framing(view.layout.box), np.array([number - 1])
            (drawn,) = so_far.draw(extent, home, view.layout.shape, check_cancelled=check_cancelled)
            front = drawn.pixels[0, ..., 0].contiguous()
        else:
            (left, top, right, bottom), picture = view.margins, resize(alpha, view.layout.picture)
            front = torch.from_numpy(np.pad(picture, ((top, bottom), (left, right)), "edge"))
        layers = [replace(view.layers[0], colour=_grey(front))]
        for layer in view.layers[1:]:
            check_cancelled()
            known = pool(layer.alpha * (layer.painted == 0) / 255, shape_of(layer.disparity))
            behind = push_pull(pool(front / 255, shape_of(known)), known > 0.99)
            layers.append(replace(layer, colour=_grey(resize(quantise(behind), shape_of(front)))))
        views.append(replace(view, layers=tuple(layers)))
    return replace(renderer, photo=photo, key_views=views)


def on_white(renderer: Renderer, alpha: Tensor) -> tuple[Tensor, list[KeyView]]:
    """Its photo and key views, for programs that take no such second picture."""

    def laid(colour: Tensor, grey: Tensor) -> Tensor:
        return laid_over(torch.full_like(colour, 255), colour, grey[..., 0].contiguous())

    greys, views = alpha_renderer(renderer, alpha, ignore), []
    for view, grey in zip(renderer.key_views, greys.key_views, strict=True):
        pairs = zip(view.layers, grey.layers, strict=True)
        layers = tuple(replace(a, colour=laid(a.colour, b.colour)) for a, b in pairs)
        views.append(replace(view, layers=layers))
    return laid(renderer.photo, greys.photo), views


def _border(plane: Tensor) -> Tensor:
    return torch.cat([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def _grey(plane: Tensor) -> Tensor:
    return torch.from_numpy(cv2.cvtColor(plane.numpy(), cv2.COLOR_GRAY2RGB))
