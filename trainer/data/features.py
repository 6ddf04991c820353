"""DINOv2 features of every photo, worked out once."""

from functools import cache

import torch
from torch import Tensor

from camvig_core.clip import GRID
from camvig_core.models.depth.dino import BACKBONES, PATCH, Dino
from camvig_core.models.tokenizers.base import squashed

from ..run.parallel import World
from .shards import Layout, Record, Records, ShardSet


@cache
def _dino(backbone: str) -> Dino:
    return Dino(name=backbone).to(World.current().device)


def features_of(photo: Tensor, backbone: str, grid: int) -> Tensor:
    """(grid, grid, features) of an (H, W, 3) uint8 photo."""
    pixels = squashed(photo / 255, PATCH * grid).to(World.current().device)
    return _dino(backbone)(pixels.permute(2, 0, 1)[None])[0]


def dino_features(photos: ShardSet, backbone: str, grid: int = GRID) -> Records:
    def make(index: int) -> Record:
        return {"features": features_of(photos.read(index, "photo"), backbone, grid).half()}

    layout: Layout = {"features": (torch.float32, [(grid, grid, BACKBONES[backbone].features)])}
    return photos.derived(backbone if grid == GRID else f"{backbone}-{grid}", layout, make)
