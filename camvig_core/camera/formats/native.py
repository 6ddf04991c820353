"""Our own JSON: poses, lenses and units, just as a path holds them."""

import json
from typing import Any

import numpy as np

from ...errors import CamViGError
from ..limits import check_choice
from .records import Track
from .text import stack_matrices

NAME = "camvig-camera-path"
VERSION = 1


def parse(document: dict[str, Any]) -> Track:
    if (version := float(document["version"])) != VERSION:
        raise CamViGError(
            f"It is a version {version:g} path, and this CamViG reads version "
            f"{VERSION}. Update CamViG."
        )
    check_choice("unit", document["units"], ("photo", "file"))
    frames = document["frames"]
    poses = stack_matrices([frame["camera_to_world"] for frame in frames])
    fov = np.array([float(frame["fov"]) for frame in frames])
    return Track(poses, fov, file_units=document["units"] == "file")


def dump(poses: np.ndarray, fov: np.ndarray, file_units: bool) -> str:
    """One frame a line, so that paths can be edited and compared as text."""
    head = {"format": NAME, "version": VERSION, "units": "file" if file_units else "photo"}
    frames = ",\n".join(
        json.dumps({"camera_to_world": _short(pose[:3]), "fov": _short(lens)})
        for pose, lens in zip(poses, fov, strict=True)
    )
    return f'{json.dumps(head)[:-1]}, "frames": [\n{frames}\n]}}\n'


def _short(values: np.ndarray) -> Any:
    """With the fewest digits that still give the same float32."""
    return (values.astype(np.float32).astype(str).astype(float) + 0.0).tolist()
