"""Photos to scenes: the inputs and work that Generate and BuildScene share."""

from typing import Any

from torch import Tensor

from ..camvig_core import CameraPath, CamViGError, Finish, Sampling, Scene
from . import host
from .images import as_batch
from .inputs import TOKENS, socket
from .load import Model
from .shape import AS_ESTIMATED, Shape

TOKENS_INPUT = socket(TOKENS, "From Encode or NativeClip: used in place of generated ones.")
TRANSPARENCY_INPUT = socket("MASK", "A cut-out's mask from Load Image, to keep it transparent.")


def scenes_of(
    model: Model,
    photos: Tensor,
    path: CameraPath | None,
    finish: Finish,
    progress: host.Progress,
    seed: int,
    metric_depth: bool = False,
    depth: Tensor | None = None,
    near: str = "bright",
    shape: Shape = AS_ESTIMATED,
    tokens: Tensor | None = None,
    **sampling: Any,
) -> list[Scene]:
    """One for each of the (B, H, W, C) photos, with room for what `finish` will draw."""
    if tokens is not None and len(photos) > 1:
        raise CamViGError(
            f"Tokens belong to one photo, and this is a batch of {len(photos)}. Rebatch Images "
            "with a batch_size of 1 makes it a list, which pairs with a list of tokens."
        )
    maps = None if depth is None else as_batch("depth", depth)
    for name, batch in ("depth maps", maps), ("subject masks", shape.subjects):
        if batch is not None and len(batch) not in (1, len(photos)):
            raise CamViGError(f"There are {len(batch)} {name} for {len(photos)} photos.")
    finishes = [shape.finish(finish, n, depth, metric_depth, near) for n in range(len(photos))]
    pipeline, jobs = shape.pipeline(model, depth), progress.shared(len(photos))
    return [
        pipeline.scene(photo, path, seed, Sampling(**sampling), own, job, tokens)
        for photo, own, job in zip(photos, finishes, jobs, strict=True)
    ]
