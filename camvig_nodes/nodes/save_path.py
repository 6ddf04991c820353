"""SavePath writes a path as a camera file, for this pack or another tool."""

from typing import Any

from ...camvig_core import CameraPath
from ...camvig_core.camera.formats import SAVE_FORMATS
from ...camvig_core.camera.formats.chan import ROTATION_ORDERS
from ...camvig_core.camera.limits import MAX_SIDE, check_choice
from .. import host
from ..inputs.declarations import PATH, Inputs, choice, filename_prefix, frame_rate, integer, socket


class CamViGSavePath:
    DESCRIPTION = "Saves a camera path as CamViG JSON, CameraCtrl text, nerfstudio JSON or .chan."
    OUTPUT_NODE = True
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        shape = "of the picture, which other tools need to get the same lens."
        return {
            "required": {
                "path": socket(PATH, "The path to save."),
                "filename_prefix": filename_prefix("path"),
                "format": choice(
                    SAVE_FORMATS,
                    "camvig keeps everything. For Blender, choose chan and set rotation_order too.",
                ),
                "width": integer(1280, 1, MAX_SIDE, f"Width {shape}"),
                "height": integer(720, 1, MAX_SIDE, f"Height {shape}"),
                "fps": frame_rate(24, "For nerfstudio only: the frame rate."),
                "rotation_order": choice(
                    ROTATION_ORDERS,
                    "For .chan only: Nuke (ZXY) or Blender (XYZ), which sets the lens too.",
                ),
            }
        }

    def run(
        self,
        path: CameraPath,
        filename_prefix: str,
        format: str,
        width: int,
        height: int,
        fps: float,
        rotation_order: str,
    ) -> dict[str, Any]:
        check_choice("format", format, SAVE_FORMATS)
        file, name = host.new_output_file(filename_prefix, SAVE_FORMATS[format])
        path.save(file, format, size=(width, height), fps=fps, rotation_order=rotation_order)
        return {"ui": {"text": [name], "camvig_saved": [name]}}
