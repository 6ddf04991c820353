"""What the depth network is asked to get right. Each loss is (B,), one value an example."""

import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.image.raster import pixel_centres

LEAST_SPREAD = 0.05
EDGE_RARITY = 2.0
"""Edges are rare, so a missed one costs this many false ones."""
LAYOUT = 8
"""Parts to a side of the picture. Shapes larger than those are its layout."""
PAIRED = 320
NEIGHBOURHOOD = 0.2
"""In picture sides. Only neighbours are ever merged, so pairs count less beyond this."""


def spread(disparity: Tensor) -> Tensor:
    """(B, 1, 1, 1) mean distance from the mean."""
    deviation = disparity - disparity.mean((1, 2, 3), keepdim=True)
    return deviation.abs().mean((1, 2, 3), keepdim=True) + LEAST_SPREAD


def layout_of(maps: Tensor) -> Tensor:
    """The broad shapes of (B, 1, H, W) maps."""
    return F.interpolate(F.adaptive_avg_pool2d(maps, LAYOUT), maps.shape[2:], mode="bilinear")


def slope_loss(error: Tensor, weight: Tensor) -> Tensor:
    """Of the (B, 1, H, W) error's slopes, at four scales."""
    total = error.new_zeros(len(error))
    for _ in range(4):
        down, across = error.diff(dim=2) * weight[:, :, 1:], error.diff(dim=3) * weight[..., 1:]
        total = total + (down.abs().mean((1, 2, 3)) + across.abs().mean((1, 2, 3))) / 4
        error, weight = F.avg_pool2d(error, 2), F.avg_pool2d(weight, 2)
    return total


def map_loss(logits: Tensor, truth: Tensor, weight: Tensor, rarity: float = 1.0) -> Tensor:
    each = F.binary_cross_entropy_with_logits(
        logits.float(), truth, weight, reduction="none", pos_weight=truth.new_tensor(rarity)
    )
    return each.mean((1, 2, 3))


def embedding_loss(embedding: Tensor, things: Tensor, places: Tensor) -> Tensor:
    """Pairs of the (B, n) flat places are to be alike just where they are of one thing.

    Two places of thing 0 may or may not be, and are left out.
    """
    vectors = embedding.float().flatten(2).take_along_dim(places[:, None], 2)
    owners = things.flatten(1).take_along_dim(places, 1)
    points = pixel_centres(things.shape[2], things.shape[3], things.device).flatten(0, 1)[places]
    weight = 0.03 + torch.exp(-(torch.cdist(points, points) / NEIGHBOURHOOD).square())
    same = owners[:, :, None] == owners[:, None]
    logits = 8 * (vectors.mT @ vectors - 0.5)
    total = vectors.new_zeros(len(vectors))
    for chosen, signed in ((same & (owners[:, None] > 0), -logits), (~same, logits)):
        share = weight * chosen
        total = total + (F.softplus(signed) * share).sum((1, 2)) / (share.sum((1, 2)) + PAIRED)
    return total / 2
