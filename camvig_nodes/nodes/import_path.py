"""ImportPath reads a path from another tool's camera file, or from other nodes' cameras."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...camvig_core import CameraPath, CamViGError
from ...camvig_core.camera.formats import SUFFIXES
from ...camvig_core.camera.formats.chan import ROTATION_ORDERS
from ...camvig_core.camera.handover import from_cameractrl_poses
from ...camvig_core.camera.limits import MAX_FOV, MAX_FRAMES
from ...camvig_core.camera.moves import EASINGS
from ...camvig_core.camera.path import DEFAULT_FOV, DEFAULT_FRAMES, read_path
from ...camvig_core.camera.reframing import Reframing
from ...camvig_core.camera.style import styled
from .. import host
from ..inputs.declarations import Inputs, advanced, choice, integer, number, socket, text, toggle
from ..inputs.load3d import LOAD3D_CAMERA, Camera, from_cameras
from ..inputs.path import FPS
from ..inputs.path_node import STYLE, PathNode

_UNCHOSEN = "auto"


class CamViGImportPath(PathNode):
    DESCRIPTION = (
        "Reads a camera path from RealEstate10K, CameraCtrl, MotionCtrl, nerfstudio, COLMAP, LLFF, "
        "3DGS, ReCamMaster or .chan, and fits it to the photo."
    )
    IMPORTS = True

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "file": choice(
                    host.input_names(SUFFIXES, saved=True),
                    "A camera file in ComfyUI's input folder, or one that SavePath wrote.",
                    camvig_suffixes=SUFFIXES,
                ),
                "strength": number(1, 0, 100, 0.05, "Multiplies the travel. Turns are kept."),
                "fit": toggle(
                    True, "Scale the travel to suit a photo. Off keeps the file's units."
                ),
                "frames": integer(0, 0, MAX_FRAMES, "Resample to this length; 0 keeps the file's."),
                "fov": number(DEFAULT_FOV, 1, MAX_FOV, 1, "Horizontal degrees, if it has no lens."),
                "rotation_order": choice(
                    (_UNCHOSEN, *ROTATION_ORDERS),
                    "For .chan only: Nuke (ZXY) or Blender (XYZ), which sets the lens too. auto "
                    "reads a file that moves alike in both.",
                ),
                "camera": advanced(
                    text("", "Which camera of a rig or of ReCamMaster, such as cam03.")
                ),
                **STYLE,
            },
            "optional": {
                "poses": socket("CAMERACTRL_POSES", "Poses from another pack, in place of a file."),
                "photo": socket(
                    "IMAGE", "Its shape sets the lens of .chan and CameraCtrl paths; else 16:9."
                ),
                "last_frame": integer(
                    0,
                    0,
                    MAX_FRAMES - 1,
                    "End at this frame of the video, counted from 0; 0 keeps all.",
                ),
                "cameras": socket(
                    LOAD3D_CAMERA,
                    "In place of a file: a list of cameras from ComfyUI's 3D nodes, or one camera "
                    "to move to from the photo's.",
                ),
                "fps": FPS,
            },
        }

    @classmethod
    def VALIDATE_INPUTS(cls, file: str) -> bool:
        return True  # any file in the two folders will do, and with `poses` none is needed

    @classmethod
    def IS_CHANGED(cls, file: str | None = None, **_: Any) -> str | float:
        if file is None:
            return float("nan")  # it comes by a link, so we cannot know which file to watch
        try:
            source = host.input_file(file)
        except CamViGError:
            return ""
        # A COLMAP model is two files.
        pair = (source.with_stem(stem) for stem in ("cameras", "images"))
        return host.stamp([source, *pair])

    def trace(
        self,
        aspect: float,
        file: str,
        strength: float,
        fit: bool,
        frames: int,
        fov: float,
        rotation_order: str,
        camera: str,
        poses: list[list[float]] | None = None,
        last_frame: int = 0,
        cameras: Camera | list[Camera] | None = None,
        **style: Any,
    ) -> CameraPath:
        if poses is not None and cameras is not None:
            raise CamViGError("Both poses and cameras are wired. Unplug one.")
        if poses is not None:
            path = from_cameractrl_poses(poses, aspect)
        elif cameras is not None:
            path = _from_cameras(cameras, aspect, fov, fit)
        else:
            path = _read(aspect, file, fov, rotation_order, camera)[0]
        path = (path if fit else replace(path, file_units=False)).fitted(strength)
        path = styled(path.resampled(frames or len(path)), **style)
        # The cut comes last, so that it counts the same frames as Generate's refusals do.
        return path.cut(last_frame) if last_frame else path

    def idle_widgets(self, aspect: float, inputs: dict[str, Any]) -> set[str]:
        names = ("file", "fov", "rotation_order", "camera")
        if inputs.get("poses") is not None:
            return set(names)
        if (cameras := inputs.get("cameras")) is not None:
            return set(names) - {"fov"} | ({"fit"} if isinstance(cameras, dict) else set())
        path, idle = _read(aspect, *(inputs[name] for name in names))
        if not path.poses[:, :3, 3].any():
            return idle | {"fit", "strength"}
        return idle if path.file_units else idle | {"fit"}


def _from_cameras(
    cameras: Camera | list[Camera], aspect: float, fov: float, fit: bool
) -> CameraPath:
    """Make a path from ComfyUI's cameras. Unless it is fitted, they lie in our exports' world."""
    if isinstance(cameras, dict):
        (pose,), (lens,) = from_cameras([cameras], aspect)
        ends = CameraPath.from_arrays([np.eye(4), pose], [fov, lens])
        return ends.sampled(EASINGS["ease_in_out"](np.linspace(0, 1, DEFAULT_FRAMES)))
    poses, lenses = from_cameras(cameras, aspect)
    world = None if fit else Reframing(fov, np.zeros((len(poses), 2)))
    return CameraPath.from_arrays(poses, lenses, file_units=True, reframing=world)


def _read(
    aspect: float, file: str, fov: float, rotation_order: str, camera: str
) -> tuple[CameraPath, set[str]]:
    order = None if rotation_order == _UNCHOSEN else rotation_order
    return read_path(host.input_file(file or ""), fov, aspect, order, camera.strip() or None)
