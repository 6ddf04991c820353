"""DINOv2 features of the training photos, computed once and cached beside their shards."""

from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor

from camvig_core.clip import GRID
from camvig_core.devices import fast_precision
from camvig_core.image.raster import squashed
from camvig_core.models.depth.dino import BACKBONES, PATCH, Dino

from ..run.parallel import World
from .shards import Layout, Record, Records, ShardSet


def features_of(photo: Tensor, backbone: str, grid: int) -> Tensor:
    """Return the (grid, grid, c) features of an (H, W, 3) uint8 photo."""
    return _batch_features([photo], backbone, grid)[0]


def dino_features(photos: ShardSet, backbone: str, grid: int = GRID) -> Records:
    """Return each example's (grid, grid, c) "features", computing those not yet cached."""

    def make(indices: range) -> Record:
        batch = (photos.read(index, "photo") for index in indices)
        return {"features": _batch_features(batch, backbone, grid).half()}

    layout: Layout = {"features": (torch.float32, [(grid, grid, BACKBONES[backbone].features)])}
    name = backbone if grid == GRID else f"{backbone}-{grid}"
    return photos.derived_in_batches(name, layout, make)


@torch.no_grad()
def run_backbone(pixels: Tensor, backbone: str) -> Tensor:
    """Return the (B, h, w, c) features of (B, 3, 14h, 14w) pixels, on the training device."""
    with fast_precision(device := World.current().device):
        return _dino(backbone)(pixels.to(device)).float()


def _batch_features(photos: Iterable[Tensor], backbone: str, grid: int) -> Tensor:
    pixels = torch.stack([squashed(photo / 255, PATCH * grid) for photo in photos])
    return run_backbone(pixels.permute(0, 3, 1, 2), backbone)


@cache
def _dino(backbone: str) -> Dino:
    return Dino(name=backbone).to(World.current().device)
