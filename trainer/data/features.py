"""DINOv2 features of every clip's photo, worked out once."""

from functools import cache

from camvig_core.tokenizers.dino import Dino

from ..parallel import World
from .shards import ClipSet, Record, Records


@cache
def _dino() -> Dino:
    return Dino().to(World.current().device)


def dino_features(clips: ClipSet) -> Records:
    """Each record has "features", (16, 16, 1536)."""

    def make(index: int) -> Record:
        photo = clips.read(index, "photo").to(World.current().device)
        return {"features": _dino()(photo.permute(2, 0, 1)[None] / 255)[0].half()}

    return clips.derived("dinov2-small", make)
