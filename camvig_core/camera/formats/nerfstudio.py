"""nerfstudio's camera_path.json: camera-to-world, OpenGL cameras, z up, vertical degrees."""

import json
from typing import Any

import numpy as np

from ...errors import CamViGError
from ..limits import check_size
from ..poses import fov_across
from .note import Note
from .records import FLIP_Y_AND_Z, Track
from .text import number_at, stack_matrices

_Z_UP_FROM_OPENCV = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def parse(document: dict[str, Any]) -> Track:
    kind = str(document.get("camera_type") or "perspective").strip().lower()
    if kind != "perspective":
        raise CamViGError(f"Its camera is {kind!r:.30}. Only perspective cameras can be read.")
    # `aspect` is often wrong in real files; the render size is what nerfstudio uses.
    width, height = number_at(document, "render_width"), number_at(document, "render_height")
    check_size((width, height))
    frames = document["camera_path"]
    poses = stack_matrices([frame["camera_to_world"] for frame in frames])
    vertical = np.array([number_at(frame, "fov") for frame in frames])
    file_units = document.get("camvig_units") != "photo"
    fov = fov_across(vertical, width / height)
    if photo := document.get("camvig_photo"):
        note = Note(width / height, photo=(photo["fov"], photo["frame"]))
        poses = _Z_UP_FROM_OPENCV.T @ poses @ FLIP_Y_AND_Z
        return Track(poses, fov, file_units, reframing=note.reframing(len(poses)))
    return Track(poses @ FLIP_Y_AND_Z, fov, file_units)


def dump(track: Track, size: tuple[int, int], fps: float) -> str:
    poses, fov, aspect = track.world_from_camera, np.asarray(track.fov), size[0] / size[1]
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
        "camvig_units": "file" if track.file_units else "photo",
        "camera_path": frames,
    }
    if own := track.reframing:
        document["camvig_photo"] = {"fov": own.photo_fov, "frame": own.photo_frame}
    return json.dumps(document) + "\n"
