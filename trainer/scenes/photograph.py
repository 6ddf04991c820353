"""Renders a Scene into a transforms.json capture, for the demo and for tests."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from camvig_core.camera.formats.records import FLIP_Y_AND_Z
from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing
from camvig_core.io.photo import to_bytes

from .base import Scene
from .rendered.library import load_library
from .rendered.scene import RenderedScene
from .survey import looking_at

FOCAL = np.array([0.8, 0.8])
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def ring_of_cameras(pose: np.ndarray, depth: float, count: int) -> np.ndarray:
    """Return (count, 4, 4) cameras on a disc around `pose` that face a point beyond `depth`."""
    turns = np.arange(count) * GOLDEN_ANGLE
    radii = 0.2 * depth * np.sqrt((np.arange(count) + 0.5) / count)
    eyes = np.c_[radii * np.cos(turns), radii * np.sin(turns), np.zeros(count)]
    target, up = np.array([0, 0, 2 * depth]), np.array([0, -1, 0])
    return pose @ np.array([looking_at(eye, target, up) for eye in eyes])


def photograph(scene: Scene, cameras: np.ndarray, folder: Path, size: int = 128) -> None:
    with replacing(folder) as draft:
        (draft / "images").mkdir(parents=True)
        frames = []
        for number, camera in enumerate(cameras):
            name = f"images/{number:04}.png"
            rgb = scene.render(camera, FOCAL, size).rgb
            Image.fromarray(to_bytes(torch.from_numpy(rgb))).save(draft / name)
            frames.append({"file_path": name, "transform_matrix": (camera @ FLIP_Y_AND_Z).tolist()})
        fx, fy = (FOCAL * size).tolist()
        lens = {"fl_x": fx, "fl_y": fy, "cx": size / 2, "cy": size / 2, "w": size, "h": size}
        (draft / "transforms.json").write_text(json.dumps(lens | {"frames": frames}), "utf-8")


def write_demo_capture(folder: Path, seed: int) -> None:
    """Write sixteen photos of a rendered scene that has enough detail for feature matching."""
    library = load_library(folder.parent / "library.safetensors", None)
    rng = np.random.default_rng(seed)
    for _ in range(300):
        scene = RenderedScene(library, int(rng.integers(2**63)))
        pose = scene.start(rng).world_from_camera
        view = scene.render(pose, FOCAL, 48)
        near, middle, far = np.quantile(view.depth.clip(max=1e9), [0, 0.5, 1])
        detailed = (np.abs(np.diff(view.rgb, axis=1)).max(2) > 0.04).mean() > 0.2
        if detailed and 0.4 * middle < near < 0.8 * middle and far < 4 * middle:
            cameras = ring_of_cameras(pose, middle, 16)
            if scene.allows(cameras):
                return photograph(scene, cameras, folder)
    raise CamViGError(f"Found no scene to photograph with seed {seed}; try another.")
