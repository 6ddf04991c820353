"""DINOv2 features of every clip's photo, worked out once."""

from functools import cache

import torch

from camvig_core.clip import GRID
from camvig_core.models.tokenizers.dino import FEATURES, Dino

from ..run.parallel import World
from .shards import ClipSet, Layout, Record, Records

_LAYOUT: Layout = {"features": (torch.float32, [(GRID, GRID, FEATURES)])}


@cache
def _dino() -> Dino:
    return Dino().to(World.current().device)


def dino_features(clips: ClipSet) -> Records:
    def make(index: int) -> Record:
        photo = clips.read(index, "photo").to(World.current().device)
        return {"features": _dino()(photo.permute(2, 0, 1)[None] / 255)[0].half()}

    return clips.derived("dinov2-small", _LAYOUT, make)
