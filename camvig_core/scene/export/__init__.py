"""A scene for other programs: a textured glTF mesh, or Gaussian splats."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from ...errors import CamViGError
from ...io.atomic import replacing
from ...render.layers import KeyView
from .gltf import as_glb
from .splats import as_ply

_FORMATS = {".glb": as_glb, ".ply": as_ply}
SUFFIXES = tuple(_FORMATS)


def write_export(file: str | Path, photo: Tensor, key_views: Sequence[KeyView]) -> None:
    if (encode := _FORMATS.get(Path(file).suffix.lower())) is None:
        raise CamViGError(f"Cannot export to {file}: name a {' or '.join(SUFFIXES)} file.")
    if len(key_views) > 1:
        warnings.warn(
            "An export holds the photo and its surroundings, and not what was added along the "
            "long move that this scene was built for.",
            stacklevel=3,
        )
    try:
        with replacing(file) as draft:
            draft.write_bytes(encode(photo, key_views[0]))
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None
