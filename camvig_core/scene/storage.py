"""Writes a scene to one safetensors file, and validates it when it is read back."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..camera.limits import MAX_FOV, MIN_FOV
from ..camera.poses import made_rigid
from ..camera.segments import MAX_SEGMENTS
from ..clip import CODE_BITS, FRAMES, GRID, LATENT_FRAMES, SIZE
from ..errors import CamViGError
from ..image.raster import shape_of
from ..io.photo import MAX_PHOTO_PIXELS
from ..io.tensor_file import DamagedFile, TensorFile, write_tensors
from ..render.layers import MOST_DISPARITY, KeyView, Layer

VERSION = 1
MOST_LAYERS = 3
MOST_EXTENT_SIDE = 14_000
_HEADER = "camvig_scene"
_ROUNDING = 1e-3
"""Rounding in a blur or a resize may leave a value this far outside its valid range."""
_SIDE = range(1, MOST_EXTENT_SIDE + 1)
_ANY = range(1, MAX_PHOTO_PIXELS + 1)

Parts = dict[str, Any]
"""The fields of a Scene, by name."""


def write_scene(file: str | Path, parts: Parts) -> None:
    tensors, views = {k: v for k, v in parts.items() if isinstance(v, Tensor)}, []
    for number, view in enumerate(parts["key_views"]):
        views.append({"fov": view.fov, "margins": view.margins, "layers": len(view.layers)})
        tensors |= {f"{number}.pose": view.pose, f"{number}.border": view.border}
        for index, layer in enumerate(view.layers):
            tensors |= {f"{number}.{index}.{name}": x for name, x in vars(layer).items()}
    header = {"version": VERSION, "key_views": views, "shaping": parts["shaping"]}
    try:
        write_tensors(file, tensors, **{_HEADER: json.dumps(header)})
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None


def holds_scene(file: str | Path) -> bool:
    """Tell whether a file is a scene, by reading only its header."""
    try:
        return _HEADER in TensorFile(file).metadata
    except DamagedFile:
        return False


def read_scene(file: str | Path) -> Parts:
    if not Path(file).is_file():
        raise CamViGError(f"There is no scene at {file}.")
    try:
        opened = TensorFile(file)
        if _HEADER not in opened.metadata:
            raise CamViGError(f"{file} is not a CamViG scene.")
        header = json.loads(opened.metadata[_HEADER])
        if (version := int(header["version"])) > VERSION:
            raise CamViGError(
                f"{file} is from a newer CamViG (format {version}): update to load it."
            )
    except CamViGError:
        raise
    except (DamagedFile, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise _damaged(file) from error
    try:
        return _parts(header, opened.read())
    except (DamagedFile, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise _damaged(file) from error


def _parts(header: dict[str, Any], tensors: dict[str, Tensor]) -> Parts:
    """Assemble a Scene's fields, checking every tensor's type, shape and range."""

    def checked(
        name: str, kind: torch.dtype, *shape: int | range, low: float, high: float
    ) -> Tensor:
        found, sides = tensors[name], [range(x, x + 1) if isinstance(x, int) else x for x in shape]
        fits = all(side in allowed for side, allowed in zip(found.shape, sides, strict=True))
        _require(fits and found.dtype == kind and low <= found.min() <= found.max() <= high)
        return found

    def picture(name: str, *shape: int | range) -> Tensor:
        return checked(name, torch.uint8, *shape, low=0, high=255)

    def floats(name: str, *shape: int | range, low: float = 0, high: float = 1) -> Tensor:
        return checked(name, torch.float32, *shape, low=low - _ROUNDING, high=high + _ROUNDING)

    def key_view(number: int, fov: float, margins: list[int], layers: int) -> KeyView:
        _require(MIN_FOV <= fov <= MAX_FOV and 2 <= layers <= MOST_LAYERS)
        size = shape_of(picture(f"{number}.0.alpha", _SIDE, _SIDE))
        shape = shape_of(floats(f"{number}.0.disparity", _SIDE, _SIDE, high=MOST_DISPARITY))
        left, top, right, bottom = margins
        _require(all(isinstance(each, int) and each >= 0 for each in margins))
        _require(top + bottom < size[0] >= shape[0] and left + right < size[1] >= shape[1])
        stack = []
        for index in range(layers):
            colour, alpha, painted, disparity = (
                f"{number}.{index}.{x.name}" for x in fields(Layer)
            )
            pictures = picture(colour, *size, 3), picture(alpha, *size), picture(painted, *size)
            stack.append(Layer(*pictures, floats(disparity, *shape, high=MOST_DISPARITY)))
        pose = floats(f"{number}.pose", 4, 4, low=-1e4, high=1e4)
        made_rigid(pose[None].double().numpy())  # raises if the pose is not rigid
        border = floats(f"{number}.border", 4, 2, high=MOST_DISPARITY)
        return KeyView(pose, float(fov), (left, top, right, bottom), tuple(stack), border)

    _require(1 <= len(header["key_views"]) <= MAX_SEGMENTS)
    most = 2**CODE_BITS - 1
    return {
        "photo": (photo := picture("photo", _ANY, _ANY, 3)),
        "alpha": picture("alpha", *shape_of(photo)) if "alpha" in tensors else None,
        "key_views": tuple(key_view(n, **view) for n, view in enumerate(header["key_views"])),
        "tokens": checked("tokens", torch.int64, LATENT_FRAMES, GRID, GRID, low=0, high=most),
        "native": floats("native", FRAMES, SIZE, SIZE, 3),
        "motion": floats("motion", GRID, GRID, 2, low=-10, high=10),
        "subject": floats("subject", _SIDE, _SIDE) if "subject" in tensors else None,
        "shaping": {str(name): str(value) for name, value in dict(header["shaping"]).items()},
    }


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a part of the scene has the wrong type, shape or range")


def _damaged(file: str | Path) -> CamViGError:
    return CamViGError(f"{file} is damaged or cut short: build the scene again.")
