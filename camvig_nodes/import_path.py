"""A path from another tool's camera file, or from another pack's poses."""

from dataclasses import replace
from typing import Any

from ..camvig_core import CameraPath, CamViGError
from ..camvig_core.camera.formats import SUFFIXES
from ..camvig_core.camera.formats.chan import ROTATION_ORDERS
from ..camvig_core.camera.handover import from_cameractrl_poses
from ..camvig_core.camera.limits import MAX_FOV, MAX_FRAMES
from ..camvig_core.camera.path import DEFAULT_FOV
from ..camvig_core.camera.style import styled
from . import host
from .inputs import Inputs, choice, integer, number, socket, text, toggle
from .path_node import STYLE, PathNode

ROTATION_ORDER = choice(ROTATION_ORDERS, "For .chan only: Nuke uses ZXY, Blender's exporter XYZ.")


class CamViGImportPath(PathNode):
    DESCRIPTION = (
        "Reads a camera path from RealEstate10K, CameraCtrl, MotionCtrl, nerfstudio, COLMAP, LLFF, "
        "ReCamMaster or .chan, and fits it to the photo."
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "file": choice(
                    host.input_names(SUFFIXES),
                    "A camera file in ComfyUI's input folder, or one that SavePath wrote.",
                    camvig_suffixes=SUFFIXES,
                ),
                "strength": number(1, 0, 100, 0.05, "Multiplies the travel. Turns are kept."),
                "fit": toggle(
                    True, "Scale the travel to suit a photo. Off keeps the file's units."
                ),
                "frames": integer(0, 0, MAX_FRAMES, "Resample to this length; 0 keeps the file's."),
                "fov": number(DEFAULT_FOV, 1, MAX_FOV, 1, "Horizontal degrees, if it has no lens."),
                "rotation_order": ROTATION_ORDER,
                "camera": text("", "For ReCamMaster only: which camera, such as cam03."),
                **STYLE,
            },
            "optional": {
                "poses": socket("CAMERACTRL_POSES", "Poses from another pack, in place of a file."),
                "photo": socket(
                    "IMAGE", "Its shape sets the lens of .chan and CameraCtrl paths; else 16:9."
                ),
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
        **style: Any,
    ) -> CameraPath:
        if poses is None:
            path = CameraPath.load(
                host.input_file(file or ""),
                fov=fov,
                aspect=aspect,
                rotation_order=rotation_order,
                camera=camera.strip() or None,
            )
        else:
            path = from_cameractrl_poses(poses, aspect)
        path = (path if fit else replace(path, file_units=False)).fitted(strength)
        return styled(path.resampled(frames or len(path)), **style)
