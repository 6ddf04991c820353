"""Exports a scene for other programs, as a textured glTF mesh or as Gaussian splats."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from ...camera.path import CameraPath
from ...errors import CamViGError, warn
from ...io.atomic import replacing
from ...render.layers import KeyView
from .gltf import as_glb
from .splats import as_ply

SUFFIXES = (".glb", ".ply")


def write_export(
    file: str | Path,
    photo: Tensor,
    key_views: Sequence[KeyView],
    path: CameraPath | None,
    fps: float,
) -> None:
    if (suffix := Path(file).suffix.lower()) not in SUFFIXES:
        raise CamViGError(f"Cannot export to {file}: name a {' or '.join(SUFFIXES)} file.")
    if len(key_views) > 1:
        warn(
            "An export holds the photo and its surroundings, and not what was added along the "
            "long move that this scene was built for."
        )
    view = key_views[0]
    try:
        with replacing(file) as draft:
            draft.write_bytes(
                as_glb(photo, view, path, fps) if suffix == ".glb" else as_ply(photo, view)
            )
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None
