"""A scene as a file for 3D programs."""

from typing import Any

from ...camvig_core import Scene
from ...camvig_core.camera.limits import check_choice
from ...camvig_core.scene.export import SUFFIXES
from .. import host
from ..inputs.declarations import SCENE_INPUT, Inputs, choice, filename_prefix

_FORMATS = [suffix.removeprefix(".") for suffix in SUFFIXES]


class CamViGExportScene:
    DESCRIPTION = "Exports a scene as a textured .glb mesh or a .ply of Gaussian splats."
    CATEGORY = "CamViG/scene"
    FUNCTION = "run"
    OUTPUT_NODE = True
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "scene": SCENE_INPUT,
                "filename_prefix": filename_prefix("scene"),
                "format": choice(_FORMATS, "glb is a textured mesh; ply is Gaussian splats."),
            }
        }

    def run(self, scene: Scene, filename_prefix: str, format: str) -> dict[str, Any]:
        check_choice("format", format, _FORMATS)
        file, name = host.new_output_file(filename_prefix, f".{format}")
        scene.export(file)
        return {"ui": {"text": [name], "camvig_saved": [name]}}
