"""What is known of a key view's extent before it is filled: the photo, or the scene so far."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Cameras
from ..image.raster import (
    Shape,
    centres_in,
    nearest,
    pool,
    push_pull_rows,
    quantise,
    ramp,
    resize,
    sample,
    scaled,
    shape_of,
    shape_within,
)
from ..progress import CancelCheck
from ..render.layers import MOST_DISPARITY, Layout
from ..render.renderer import Renderer
from .depth_edges import sharpened
from .shape import DISPARITY_SIDE

DYING = (0.03, 0.3)
"""Outside what is known, tears run on and then fade, between these shares of the picture's side."""
SPARE = 1 / 64
"""Margins are wider than their moves need, by this share of the picture's side."""
_LATENT = 8
"""Other people's inpainting models crop a picture to a multiple of this."""


def layout_around(picture: Shape, overhang: np.ndarray) -> Layout:
    """Return an extent whose margins are at least these four numbers of pixels."""
    spare = 2 + SPARE * math.sqrt(math.prod(picture))
    left, top, right, bottom = (math.ceil(over + spare) for over in overhang)
    right += -(left + picture[1] + right) % _LATENT
    return Layout(picture, (left, top, right, bottom + -(top + picture[0] + bottom) % _LATENT))


@dataclass(frozen=True)
class Unfilled:
    layout: Layout
    colour: Tensor
    """(H, W, 3) uint8. Just beyond what is known it is a rough guess that joins on exactly."""
    unknown: Tensor
    invented: Tensor
    """Both (H, W) uint8. What an earlier key view made up is known, but invented."""
    disparity: Tensor
    subject: Tensor
    """Both (h, w), continued over the whole extent. The subject's is boolean."""

    @classmethod
    def of_photo(
        cls, picture: Tensor, disparity: Tensor, subject: Tensor | None, layout: Layout
    ) -> "Unfilled":
        left, top, right, bottom = layout.margins
        colour = cv2.copyMakeBorder(picture.numpy(), top, bottom, left, right, cv2.BORDER_REFLECT)
        unknown = torch.full(layout.shape, 255, dtype=torch.uint8)
        unknown[top:-bottom, left:-right] = 0
        shape = scaled(layout.shape, math.sqrt(disparity.numel() / math.prod(layout.picture)))
        points = centres_in(torch.tensor(layout.box), shape)
        inside = (points - 0.5).abs().amax(0) < 0.5
        straight = sample(disparity, points, "nearest")
        marked = sample(torch.zeros(1, 1) if subject is None else subject, points) > 0.5
        wide = _continued(straight, inside, layout)
        return cls(layout, torch.from_numpy(colour), unknown, unknown, wide, marked)

    @classmethod
    def of_scene(
        cls, renderer: Renderer, camera: Cameras, layout: Layout, check_cancelled: CancelCheck
    ) -> "Unfilled":
        """The whole extent is drawn, not only the picture, so that no place is invented twice."""
        home, wide = np.array([len(renderer.key_views) - 1]), camera.framing(layout.box)
        (drawn,) = renderer.draw(
            wide, home, layout.shape, disparity=True, coverage=True, check_cancelled=check_cancelled
        )
        assert drawn.disparity is not None and drawn.coverage is not None
        pixels, covered = drawn.pixels[0].cpu(), drawn.coverage[0].cpu() > 0.9
        shape = scaled(
            layout.shape, shape_within(layout.picture, DISPARITY_SIDE)[0] / layout.picture[0]
        )
        disparity, known = (
            pool(drawn.disparity[0].cpu(), shape),
            pool(covered.float(), shape) > 0.99,
        )
        if not known.any():  # after a cut to somewhere else entirely
            covered, known, disparity = torch.ones_like(covered), ~known, torch.ones(shape)
        unknown = quantise(1 - covered.float())
        disparity = _continued(
            sharpened(disparity.clamp(max=MOST_DISPARITY)).take(nearest(known)[1]),
            known,
            layout,
        )
        invented = pixels[..., 3].maximum(unknown)
        colour = pixels[..., :3].contiguous()
        return cls(layout, colour, unknown, invented, disparity, torch.zeros_like(known))


def _continued(straight: Tensor, known: Tensor, layout: Layout) -> Tensor:
    shape = shape_of(straight)
    distance, small = nearest(known)[0], scaled(shape, 1 / 4)
    smooth = push_pull_rows(pool(straight, small), pool(known.float(), small))
    side = math.sqrt(math.prod(layout.picture)) * shape[0] / layout.shape[0]
    return straight.lerp(
        resize(smooth, shape).clamp(0, MOST_DISPARITY), ramp(distance / side, *DYING)
    )
