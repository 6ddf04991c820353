"""The input to inpainting: what the photo, or the scene so far, shows of a new key view."""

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

EDGE_FADE = (0.03, 0.3)
"""Depth edges continue into the unknown area, and fade out between these distances from what is
known, in shares of the picture's side."""
SPARE_MARGIN = 1 / 64
"""Margins are wider than their moves need, by this share of the picture's side."""
_SIZE_MULTIPLE = 8
"""Latent inpainting models crop a picture to a multiple of this, so the layers' sides are one."""


def layout_around(picture: Shape, overhang: np.ndarray) -> Layout:
    """Return a layout whose left, top, right and bottom margins are at least `overhang` pixels."""
    spare = 2 + SPARE_MARGIN * math.sqrt(math.prod(picture))
    left, top, right, bottom = (math.ceil(over + spare) for over in overhang)
    right += -(left + picture[1] + right) % _SIZE_MULTIPLE
    return Layout(
        picture, (left, top, right, bottom + -(top + picture[0] + bottom) % _SIZE_MULTIPLE)
    )


@dataclass(frozen=True)
class Unfilled:
    """A key view's whole extent, before its holes are inpainted."""

    layout: Layout
    colour: Tensor
    """(H, W, 3) uint8. Unknown pixels hold a rough placeholder that meets the rest with no seam."""
    unknown: Tensor
    """(H, W) uint8: 255 where the colour has yet to be inpainted."""
    invented: Tensor
    """(H, W) uint8: the unknown pixels, and also those that an earlier key view inpainted."""
    disparity: Tensor
    """(h, w), extrapolated over the whole extent."""
    subject: Tensor
    """(h, w) boolean mask of the subject."""

    @classmethod
    def of_photo(
        cls, picture: Tensor, disparity: Tensor, subject: Tensor | None, layout: Layout
    ) -> "Unfilled":
        """Start the first key view by padding the photo and its maps to the layout's extent."""
        left, top, right, bottom = layout.margins
        colour = cv2.copyMakeBorder(picture.numpy(), top, bottom, left, right, cv2.BORDER_REFLECT)
        unknown = torch.full(layout.shape, 255, dtype=torch.uint8)
        unknown[top:-bottom, left:-right] = 0
        shape = scaled(layout.shape, math.sqrt(disparity.numel() / math.prod(layout.picture)))
        points = centres_in(torch.tensor(layout.box), shape)
        inside = (points - 0.5).abs().amax(0) < 0.5
        replicated = sample(disparity, points, "nearest")
        marked = sample(torch.zeros(1, 1) if subject is None else subject, points) > 0.5
        wide = _extrapolated(replicated, inside, layout)
        return cls(layout, torch.from_numpy(colour), unknown, unknown, wide, marked)

    @classmethod
    def of_scene(
        cls, renderer: Renderer, camera: Cameras, layout: Layout, check_cancelled: CancelCheck
    ) -> "Unfilled":
        """Start a later key view by rendering the scene so far from its camera.

        The margins are rendered too, so that nothing is inpainted twice.
        """
        latest, wide = np.array([len(renderer.key_views) - 1]), camera.framing(layout.box)
        (drawn,) = renderer.draw(
            wide,
            latest,
            layout.shape,
            disparity=True,
            coverage=True,
            check_cancelled=check_cancelled,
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
        if not known.any():  # no key view reaches here, so keep the render as it is, on a plane
            covered, known, disparity = torch.ones_like(covered), ~known, torch.ones(shape)
        unknown = quantise(1 - covered.float())
        disparity = _extrapolated(
            sharpened(disparity.clamp(max=MOST_DISPARITY)).take(nearest(known)[1]),
            known,
            layout,
        )
        invented = pixels[..., 3].maximum(unknown)
        colour = pixels[..., :3].contiguous()
        return cls(layout, colour, unknown, invented, disparity, torch.zeros_like(known))


def _extrapolated(replicated: Tensor, known: Tensor, layout: Layout) -> Tensor:
    """Fade a disparity map into a smooth push-pull fill, with distance from the known pixels.

    In `replicated`, each unknown pixel has the value of the nearest known one.
    """
    shape = shape_of(replicated)
    distance, small = nearest(known)[0], scaled(shape, 1 / 4)
    smooth = push_pull_rows(pool(replicated, small), pool(known.float(), small))
    side = math.sqrt(math.prod(layout.picture)) * shape[0] / layout.shape[0]
    return replicated.lerp(
        resize(smooth, shape).clamp(0, MOST_DISPARITY), ramp(distance / side, *EDGE_FADE)
    )
