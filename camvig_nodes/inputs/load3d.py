"""Converts between our paths and LOAD3D_CAMERA, the camera of ComfyUI's 3D nodes.

Such a camera is a dict in three.js's axes: Y is up, and it looks along -Z. ComfyUI's renderers
apply its `fov` to the shorter side of the picture, so we do too.
"""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...camvig_core import CameraPath, CamViGError
from ...camvig_core.camera.formats import blaming
from ...camvig_core.camera.formats.records import FLIP_Y_AND_Z
from ...camvig_core.camera.poses import assemble, fov_across

LOAD3D_CAMERA = "LOAD3D_CAMERA"
Camera = dict[str, Any]
_DEFAULT_FOV = 35.0
"""What ComfyUI assumes of a camera that names no field of view."""


def to_cameras(path: CameraPath, aspect: float, start: Camera | None = None) -> list[Camera]:
    """Return a camera for each frame, for pictures of the path's own `aspect`.

    By default they lie in the world of our exports. With `start`, the photo's camera stands there,
    and a median depth is the distance from that camera to its target.
    """
    poses, fov = path.fitted().unshifted().arrays()
    poses, unit = FLIP_Y_AND_Z @ poses @ FLIP_Y_AND_Z, 1.0
    if start is not None:
        with blaming("the start camera"):
            unit = float(np.linalg.norm(_vector(start["target"]) - _vector(start["position"])))
            poses[:, :3, 3] *= unit
            poses = _pose_of(start) @ poses
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    return [
        {
            "position": _named(pose[:3, 3]),
            "target": _named(pose[:3, 3] - unit * pose[:3, 2]),
            "quaternion": _named(turn),
            "fov": float(degrees),
            "zoom": 1.0,
            "cameraType": "perspective",
        }
        for pose, turn, degrees in zip(
            poses, turns, fov_across(fov, 1 / max(aspect, 1)), strict=True
        )
    ]


def from_cameras(cameras: list[Camera], aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 4, 4) poses in OpenCV's axes, and (n,) horizontal fields of view."""
    with blaming("the cameras"):
        if any(camera.get("cameraType") == "orthographic" for camera in cameras):
            raise CamViGError("A path needs perspective cameras, and these are orthographic.")
        poses = FLIP_Y_AND_Z @ np.stack([_pose_of(camera) for camera in cameras]) @ FLIP_Y_AND_Z
        fov = [
            fov_across(camera.get("fov") or _DEFAULT_FOV, max(aspect, 1) / camera.get("zoom", 1))
            for camera in cameras
        ]
        return poses, np.array(fov)


def _pose_of(camera: Camera) -> np.ndarray:
    """Return its (4, 4) camera-to-world pose. Without a quaternion it faces its target, level."""
    position = _vector(camera["position"])
    if quaternion := camera.get("quaternion"):
        turn = Rotation.from_quat(_vector(quaternion, "xyzw"))
    else:
        x, y, z = position - _vector(camera["target"])
        turn = Rotation.from_euler("YX", [np.arctan2(x, z), -np.arctan2(y, np.hypot(x, z))])
    return assemble(turn.as_matrix(), position[None])[0]


def _vector(named: dict[str, float], axes: str = "xyz") -> np.ndarray:
    return np.array([named[axis] for axis in axes], float)


def _named(vector: np.ndarray) -> dict[str, float]:
    return dict(zip("xyzw", vector.tolist(), strict=False))
