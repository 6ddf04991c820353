"""The one route from any depth to the disparity that a scene is built on.

Our network, a depth model and a depth map all enter here. Each is brought to the scene's
resolution, ours with the photo as a guide, and from there on estimates are treated alike.
"""

import math

import torch
from torch import Tensor

from ..depth_estimate import DepthEstimate, limit_range
from ..image.raster import (
    blur,
    dilate,
    erode,
    pool,
    push_pull,
    quantise,
    resize,
    shape_within,
    weighted_blur,
)
from ..render.layers import LEAST_JUMP, MOST_DISPARITY
from ..scene.depth_map import disparity_from
from ..scene.settings import BuildSettings
from ..scene.survey import Survey, is_bordered
from .depth_edges import BLUR, ESTIMATED
from .photo import SourcePhoto
from .surfaces import cleaned
from .transparency import clear_at_infinity, with_cutout_subject
from .upsampling import upsampled

DISPARITY_SIDE = 512
"""A scene's disparity has at most the area of this square."""
LEAD = 1.5 * ESTIMATED.sure_jump
"""A masked subject stands this far before its surroundings, so that its outline tears."""


def survey_of(photo: SourcePhoto, estimate: DepthEstimate, settings: BuildSettings) -> Survey:
    """Work out a photo's disparity and subject, from `settings.depth` or else from the estimate."""
    shape, alpha = shape_within(photo.shape, DISPARITY_SIDE), photo.alpha
    if alpha is not None:
        settings = with_cutout_subject(settings, alpha)
    depth, subject = settings.depth, settings.subject_mask
    measured = depth is not None and depth.metric and not depth.estimated
    picture, own = quantise(pool(photo.on_white, shape)), limit_range(estimate.disparity)
    if depth is None:
        disparity = upsampled(own, picture)
    else:
        disparity = photo.border.scaled(photo.shape, shape).mirrored_over(
            disparity_from(depth, resize(own, shape), shape)
        )
        if not measured:
            disparity = limit_range(disparity)
    if subject is not None:
        subject = resize(subject.detach().cpu().float().contiguous(), shape)
        if not measured:
            disparity = _kept_whole(disparity, subject > 0.5, LEAD if alpha is None else 0)
    subject = estimate.subject if subject is None else subject
    # A weaker depth has fewer tears. A stronger one comes last, or its slopes would be cut.
    weaker, stronger = sorted([settings.depth_strength, 1.0])
    disparity = cleaned(1 + weaker * (disparity - 1), picture, subject, measured)
    disparity = (1 + stronger * (disparity - 1)).clamp(0, MOST_DISPARITY)
    if alpha is not None:
        disparity = clear_at_infinity(disparity, alpha)
    return Survey(
        photo.aspect, disparity, subject, is_bordered(alpha), photo.border.box(photo.shape)
    )


def _kept_whole(disparity: Tensor, mask: Tensor, lead: float) -> Tensor:
    """Make the masked thing one surface, at least `lead` nearer than its surroundings."""
    side = math.sqrt(disparity.numel())
    radius = math.ceil(BLUR * side)
    rim = dilate(mask, radius) & ~mask
    if not (mask.any() and (around := ~mask & ~rim).any()):
        return disparity
    # A part that lies closer to the surroundings than to the rest was mistaken for background.
    outside = push_pull(disparity, around)
    broad = weighted_blur(disparity, mask.float(), 0.08 * side)
    sure = mask & (disparity > torch.minimum(broad - LEAST_JUMP, (broad + outside) / 2))
    sure = core if (core := sure & erode(mask, radius)).any() else sure
    inside = blur(push_pull(disparity, sure), radius)
    return outside.where(~mask, inside + (lead - (inside - outside)[rim].median()).clamp(min=0))
