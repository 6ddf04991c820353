"""Scenes of photos with alpha. What is clear lies at infinity, and has the colours beside it, so
that no outline mixes with white. Alpha is then drawn as a grey picture on the same layers."""

from dataclasses import replace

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
from ..scene.settings import BuildSettings
from ..scene.survey import FAINT, border_pixels

APRON = 2
"""Pixels of disparity by which a thing reaches past its alpha, which then is its outline."""
UNSURE = 3
"""Pixels of disparity inside an outline that may have been given the background's."""
_SIDE = 1024


def split_alpha(photo: Tensor) -> tuple[Tensor, Tensor | None]:
    """(H, W, 3) uint8 colours of a photo in 0..1, and its (H, W) alpha unless it is opaque."""
    pixels = quantise(photo)
    colours, alpha = pixels[..., :3].contiguous(), pixels[..., -1].contiguous()
    if photo.shape[2] == 3 or alpha.min() == 255:
        return colours, None
    small = shape_within(shape_of(photo), _SIDE)
    weight = pool(photo[..., 3].contiguous(), small)
    means = pool(photo[..., :3] * photo[..., 3:], small) / (weight[..., None] + 1e-9)
    beside = resize(quantise(push_pull(means, weight)), shape_of(photo))
    return blend(colours, beside, (alpha < FAINT).byte() * 255), alpha


def with_cutout_subject(settings: BuildSettings, alpha: Tensor) -> BuildSettings:
    """With a cut-out as its subject. A view with only its sky removed is no cut-out."""
    if settings.subject_mask is not None or (settings.depth and not settings.depth.estimated):
        return settings
    is_thing = (alpha > 127).any() and border_pixels(alpha > 127).float().mean() < 0.4
    return replace(settings, subject_mask=alpha / 255) if is_thing else settings


def clear_at_infinity(disparity: Tensor, alpha: Tensor) -> Tensor:
    shown = pool(alpha, shape_of(disparity)) > FAINT
    if (sure := erode(shown, UNSURE)).any():
        disparity = disparity.take(nearest(sure)[1])
    return disparity * dilate(shown, APRON)
