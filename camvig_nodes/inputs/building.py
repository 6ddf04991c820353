"""Builds scenes from photos, for Generate and BuildScene."""

from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath, CamViGError, Finish, Sampling, Scene
from ...camvig_core.errors import warn
from .. import host
from .declarations import TOKENS, socket
from .model import Model
from .path import photos_for
from .shape import AS_ESTIMATED, Shape

TOKENS_INPUT = socket(TOKENS, "From Encode or NativeClip: used in place of generated ones.")
TRANSPARENCY_INPUT = socket("MASK", "A cut-out's mask from Load Image, to keep it transparent.")
_SAME_LENS = 0.1
"""Two fields of view that differ by less than this share give much the same parallax."""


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
    """Build a scene for each of the (B, H, W, C) photos that `path` is for."""
    if tokens is not None and len(photos) > 1:
        raise CamViGError(
            f"Tokens belong to one photo, and this is a batch of {len(photos)}. Rebatch Images "
            "with a batch_size of 1 makes it a list, which pairs with a list of tokens."
        )
    shape, chosen = shape.with_depth(depth, metric_depth, near), photos_for(path, len(photos))
    finishes, pipeline, scenes = shape.finishes(finish, len(photos)), shape.pipeline(model), []
    for index, job in zip(chosen, progress.shared(len(chosen)), strict=True):
        lens = shape.lens(index)
        if lens and path is not None and abs(path.photo_fov / lens - 1) > _SAME_LENS:
            warn(
                f"The geometry's lens is {lens:.0f} degrees, and the path's is "
                f"{path.photo_fov:.0f}. Wire Shape's fov to the path's node."
            )
        arguments = seed, Sampling(**sampling), finishes[index], job, tokens, motion
        scene = pipeline.scene(photos[index], path, *arguments)
        scenes.append(scene.through(lens) if lens and path is None else scene)
    return scenes
