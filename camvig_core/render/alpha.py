"""Draws a photo's transparency, by texturing the scene's layers with its alpha in grey."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.raster import blend, pool, push_pull, quantise, resize, shape_of
from ..progress import CancelCheck, ignore
from .layers import KeyView
from .renderer import Renderer


def alpha_renderer(renderer: Renderer, alpha: Tensor, check_cancelled: CancelCheck) -> Renderer:
    """Return a renderer that draws the photo's alpha, in grey, in place of its colours.

    A later key view gets its alpha by rendering the earlier ones. Hidden layers get a push-pull
    fill.
    """
    photo, views = _grey(alpha), list[KeyView]()
    for number, view in enumerate(renderer.key_views):
        if number:
            so_far = Renderer(photo, views, torch.device("cpu"))
            extent, previous = (
                renderer.camera(number).framing(view.layout.box),
                np.array([number - 1]),
            )
            (drawn,) = so_far.draw(
                extent, previous, view.layout.shape, check_cancelled=check_cancelled
            )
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


def on_white(renderer: Renderer, alpha: Tensor) -> tuple[Tensor, tuple[KeyView, ...]]:
    """Return the renderer's photo and key views laid over white, for the exports."""

    def laid(colour: Tensor, grey: Tensor) -> Tensor:
        return blend(torch.full_like(colour, 255), colour, grey[..., 0].contiguous())

    greys, views = alpha_renderer(renderer, alpha, ignore), []
    for view, grey in zip(renderer.key_views, greys.key_views, strict=True):
        pairs = zip(view.layers, grey.layers, strict=True)
        layers = tuple(replace(a, colour=laid(a.colour, b.colour)) for a, b in pairs)
        views.append(replace(view, layers=layers))
    return laid(renderer.photo, greys.photo), tuple(views)


def _grey(plane: Tensor) -> Tensor:
    return torch.from_numpy(cv2.cvtColor(plane.numpy(), cv2.COLOR_GRAY2RGB))
