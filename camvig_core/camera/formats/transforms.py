"""transforms.json of NeRF-synthetic, instant-ngp and nerfstudio: OpenGL camera-to-world."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..poses import focal_of, made_rigid, naming_photos
from .records import FLIP_Y_AND_Z, Lens, PosedView, find_image, natural_order
from .text import number_at, stack_matrices

_MODELS = {"OPENCV_FISHEYE": "fisheye"} | dict.fromkeys(
    ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV"), "pinhole"
)


def parse(document: dict[str, Any] | list[Any], folder: Path | None) -> list[PosedView]:
    """Return the views in the order of their names. Look for pictures only if given a `folder`."""
    top = {"frames": document} if isinstance(document, list) else document  # `ns-export cameras`
    frames = top["frames"]
    matrices = [frame.get("transform_matrix", frame.get("transform")) for frame in frames]
    with naming_photos([str(frame.get("file_path", "")) for frame in frames]):
        poses = made_rigid(stack_matrices(matrices)) @ FLIP_Y_AND_Z
    # Where both levels set a key, nerfstudio takes the top one and instant-ngp the frame's.
    top_wins = "camera_model" in top and "camera_angle_x" not in top
    views = [
        _view(frame | top if top_wins else top | frame, pose, folder)
        for frame, pose in zip(frames, poses, strict=True)
    ]
    return sorted(views, key=lambda view: natural_order(view.name))


def _view(keys: dict[str, Any], pose: np.ndarray, folder: Path | None) -> PosedView:
    name = str(keys.get("file_path", ""))
    depth_name = keys.get("depth_file_path", keys.get("depth_path"))
    image = find_image(folder, name) if folder else None
    return PosedView(
        name,
        pose,
        _lens(keys, image),
        image,
        depth_file=find_image(folder, depth_name) if folder and depth_name else None,
        depth_scale=float(keys.get("integer_depth_scale", PosedView.depth_scale)),
        depth_range=(float(keys["near"]), float(keys["far"]))
        if "near" in keys and "far" in keys
        else None,
        mask_file=_mask(keys.get("mask_path"), folder, image) if folder and image else None,
    )


def _mask(name: object, folder: Path, image: Path) -> Path | None:
    """Return the mask that a nerfstudio frame names, or else instant-ngp's beside the photo."""
    if name:
        return find_image(folder, str(name)) or folder / str(name)
    return find_image(image.parent, f"dynamic_mask_{image.stem}.png")


def _lens(keys: dict[str, Any], image: Path | None) -> Lens | None:
    size = _size(keys, image)
    width, height = size or (1, 1)  # an angle needs no size
    fx, fy = (_focal(keys, axis, side, bool(size)) for axis, side in (("x", width), ("y", height)))
    if fx is None and size:
        fx = fy
    if fx is None:
        return None
    model = "OPENCV_FISHEYE" if keys.get("is_fisheye") else keys.get("camera_model") or "OPENCV"
    model = str(model).strip()
    model = _MODELS.get(model.upper(), model)
    listed = dict(
        zip(("k1", "k2", "k3", "k4", "p1", "p2"), keys.get("distortion_params", ()), strict=False)
    )
    order = ("k1", "k2", "k3", "k4") if model == "fisheye" else ("k1", "k2", "p1", "p2", "k3")
    distortion = tuple(float(listed.get(key, keys.get(key, 0))) for key in order)
    cx, cy = float(keys.get("cx", width / 2)), float(keys.get("cy", height / 2))
    return Lens(width, height, fx, fy or fx, cx, cy, distortion, model)


def _size(keys: dict[str, Any], image: Path | None) -> tuple[float, float] | None:
    if "w" in keys and "h" in keys:
        return number_at(keys, "w"), number_at(keys, "h")
    if image:
        with Image.open(image) as picture:
            return picture.size
    if "cx" in keys and "cy" in keys:
        return 2 * float(keys["cx"]), 2 * float(keys["cy"])
    return None


def _focal(keys: dict[str, Any], axis: str, side: float, in_pixels: bool) -> float | None:
    if f"{axis}_fov" in keys:
        return side * float(focal_of(number_at(keys, f"{axis}_fov")))
    if f"fl_{axis}" in keys and in_pixels:
        return number_at(keys, f"fl_{axis}")
    if f"camera_angle_{axis}" in keys:
        return side * float(focal_of(np.degrees(number_at(keys, f"camera_angle_{axis}"))))
    return None
