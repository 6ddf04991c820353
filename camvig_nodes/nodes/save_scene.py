"""SaveScene writes a scene as a file that LoadScene and the command can open."""

from typing import Any

from ...camvig_core import Scene
from .. import host
from ..inputs.declarations import SCENE_INPUT, Inputs, filename_prefix


class CamViGSaveScene:
    DESCRIPTION = "Saves a scene whole, to render it later with no model."
    OUTPUT_NODE = True
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {"required": {"scene": SCENE_INPUT, "filename_prefix": filename_prefix("scene")}}

    def run(self, scene: Scene, filename_prefix: str) -> dict[str, Any]:
        file, name = host.new_output_file(filename_prefix, ".safetensors")
        scene.save(file)
        return {"ui": {"text": [name], "camvig_saved": [name]}}
