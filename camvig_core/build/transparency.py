"""Prepares a photo with alpha for building a scene.

Transparent pixels are put at infinity and take the colours beside them, so that no outline gets a
white fringe. `render/alpha.py` later draws the alpha on the same layers.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..image.raster import (
    blend,
    dilate,
    erode,
    nearest,
    pool,
    push_pull,
    quantise,
    resize,
    shape_of,
    shape_within,
)
from ..io.photo import to_tensor
from ..scene.settings import BuildSettings
from ..scene.survey import FAINT, border_pixels

OUTLINE_GROWTH = 2
"""An object's disparity extends this many of the map's pixels past its alpha, so that the alpha
alone draws its outline."""
UNRELIABLE_RIM = 3
"""Within this many of the map's pixels of an outline, the disparity may be the background's."""
_SIDE = 1024


def split_alpha(photo: Tensor) -> tuple[Tensor, Tensor | None]:
    """Split a photo, uint8 or in 0..1, into uint8 colours and (H, W) alpha, or None if opaque.

    Transparent pixels get a push-pull fill from the visible ones.
    """
    pixels = photo.clone() if photo.dtype == torch.uint8 else quantise(photo)
    colours, alpha = pixels[..., :3].contiguous(), pixels[..., -1].contiguous()
    if photo.shape[2] == 3 or alpha.min() == 255:
        return colours, None
    photo, small = to_tensor(photo, alpha=True), shape_within(shape_of(photo), _SIDE)
    weight = pool(photo[..., 3].contiguous(), small)
    means = pool(photo[..., :3] * photo[..., 3:], small) / (weight[..., None] + 1e-9)
    beside = resize(quantise(push_pull(means, weight)), shape_of(photo))
    return blend(colours, beside, (alpha < FAINT).byte() * 255), alpha


def with_cutout_subject(settings: BuildSettings, alpha: Tensor) -> BuildSettings:
    """Use a cut-out's alpha as the subject mask, unless the user gave a mask or their own depth.

    A photo that is opaque along much of its border, such as one with the sky removed, is no
    cut-out.
    """
    if settings.subject_mask is not None or (settings.depth and not settings.depth.estimated):
        return settings
    is_cutout = (alpha > 127).any() and border_pixels(alpha > 127).float().mean() < 0.4
    return replace(settings, subject_mask=alpha / 255) if is_cutout else settings


def clear_at_infinity(disparity: Tensor, alpha: Tensor) -> Tensor:
    """Return the disparity with transparent areas at 0, and outlines at their object's depth."""
    shown = pool(alpha, shape_of(disparity)) > FAINT
    if (reliable := erode(shown, UNRELIABLE_RIM)).any():
        disparity = disparity.take(nearest(reliable)[1])
    return disparity * dilate(shown, OUTLINE_GROWTH)
