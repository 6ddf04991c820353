"""ReCamMaster's camera_extrinsics.json: several cameras a frame, in Unreal's left-handed world."""

import re
from typing import Any

import numpy as np

from ..limits import check_choice
from .records import Track, natural_order
from .text import stack_matrices

# Its columns are forward, right, up and position; ours are right, down, forward and position.
_OPENCV_COLUMNS = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def frame_keys(document: dict[str, Any]) -> list[str]:
    return sorted(filter(re.compile(r"frame[0-9]+").fullmatch, document), key=natural_order)


def parse(document: dict[str, Any], camera: str | int | None) -> Track:
    """Read one camera, named as `cam03` or by its number. The default is the first."""
    frames = [document[key] for key in frame_keys(document)]
    cameras = sorted(frames[0], key=natural_order)
    name = str("" if camera is None else camera).strip().lower() or cameras[0]
    name = f"cam{name:0>2}" if name.isdigit() else name
    check_choice("camera", name, cameras)
    by_columns = stack_matrices([re.findall(r"[^\[\],\s]+", frame[name]) for frame in frames])
    poses = by_columns.swapaxes(1, 2) @ _OPENCV_COLUMNS
    poses[:, :3, 3] /= 100  # centimetres to metres
    return Track(poses, settings=("camera",))
