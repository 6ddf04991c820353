"""Photos to scenes: the inputs and work that Generate and BuildScene share."""

from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath, CamViGError, Finish, Sampling, Scene
from .. import host
from .declarations import TOKENS, socket
from .model import Model
from .pairing import photos_for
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
    motion: bool = True,
    **sampling: Any,
) -> list[Scene]:
    """One for each of the (B, H, W, C) photos that `path` is for."""
    if tokens is not None and len(photos) > 1:
        raise CamViGError(
            f"Tokens belong to one photo, and this is a batch of {len(photos)}. Rebatch Images "
            "with a batch_size of 1 makes it a list, which pairs with a list of tokens."
        )
    finishes = shape.finishes(finish, len(photos), depth, metric_depth, near)
    pipeline, chosen = shape.pipeline(model, depth), photos_for(path, len(photos))
    return [
        pipeline.scene(
            photos[n], path, seed, Sampling(**sampling), finishes[n], job, tokens, motion
        )
        for n, job in zip(chosen, progress.shared(len(chosen)), strict=True)
    ]
