"""3D Gaussian Splatting's cameras.json: a position and a camera-to-world rotation, OpenCV axes."""

from pathlib import Path
from typing import Any

import numpy as np

from ..poses import made_rigid, naming_photos
from .records import Lens, PosedView, find_photos, natural_order
from .text import number_at, stack_matrices


def parse(cameras: list[dict[str, Any]], folder: Path | None) -> list[PosedView]:
    """Return the views in the order of their names, because the file lists its test views first."""
    cameras = sorted(cameras, key=lambda camera: natural_order(str(camera.get("img_name", ""))))
    names = [str(camera.get("img_name", "")) for camera in cameras]
    matrices = [np.column_stack([camera["rotation"], camera["position"]]) for camera in cameras]
    with naming_photos(names):
        poses = made_rigid(stack_matrices(matrices))
    photos = find_photos(folder, names) if folder else [None] * len(names)
    return list(map(PosedView, names, poses, map(_lens, cameras), photos))


def _lens(camera: dict[str, Any]) -> Lens:
    width, height, fx, fy = (number_at(camera, key) for key in ("width", "height", "fx", "fy"))
    return Lens(width, height, fx, fy, width / 2, height / 2)
