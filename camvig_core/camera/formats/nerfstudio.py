"""nerfstudio's camera_path.json: camera-to-world, OpenGL cameras, z up, vertical degrees."""

import json
from typing import Any

import numpy as np

from ...errors import CamViGError
from ..limits import check_size
from ..poses import fov_across
from .records import FLIP_Y_AND_Z, Track
from .text import stack_matrices

_Z_UP_FROM_OPENCV = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def parse(document: dict[str, Any]) -> Track:
    kind = str(document.get("camera_type") or "perspective").lower()
    if kind != "perspective":
        raise CamViGError(f"Its camera is {kind!r:.30}. Only perspective cameras can be read.")
    # `aspect` is often wrong in real files; the render size is what nerfstudio uses.
    width, height = float(document["render_width"]), float(document["render_height"])
    check_size((width, height))
    frames = document["camera_path"]
    poses = stack_matrices([frame["camera_to_world"] for frame in frames])
    vertical = np.array([float(frame["fov"]) for frame in frames])
    file_units = document.get("camvig_units") != "photo"
    return Track(poses @ FLIP_Y_AND_Z, fov_across(vertical, width / height), file_units)


def dump(
    poses: np.ndarray, fov: np.ndarray, file_units: bool, size: tuple[int, int], fps: float
) -> str:
    aspect = size[0] / size[1]
    matrices = (_Z_UP_FROM_OPENCV @ poses @ FLIP_Y_AND_Z).reshape(-1, 16).tolist()
    frames = [
        {"camera_to_world": matrix, "fov": vertical, "aspect": aspect}
        for matrix, vertical in zip(matrices, fov_across(fov, 1 / aspect).tolist(), strict=True)
    ]
    document = {
        "camera_type": "perspective",
        "render_width": size[0],
        "render_height": size[1],
        "fps": fps,
        "seconds": len(poses) / fps,
        "camvig_units": "file" if file_units else "photo",
        "camera_path": frames,
    }
    return json.dumps(document) + "\n"
