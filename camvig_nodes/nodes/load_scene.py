"""A scene from a file."""

from typing import Any

from ...camvig_core import Scene
from .. import host
from ..inputs.declarations import SCENE
from ..inputs.file_node import FileNode
from ..tickets import scene_ui


class CamViGLoadScene(FileNode):
    DESCRIPTION = "Loads a scene that SaveScene or `camvig scene` wrote."
    CATEGORY = "CamViG/scene"
    FUNCTION = "run"
    RETURN_TYPES = (SCENE,)
    RETURN_NAMES = ("scene",)
    OUTPUT_TOOLTIPS = ("Ready to render, with no model.",)
    SUFFIXES = (".safetensors",)
    FILE_TOOLTIP = "A scene in ComfyUI's input folder, or in output/camvig."

    def run(self, file: str) -> dict[str, Any]:
        scene = Scene.load(host.input_file(file or ""), "cpu")
        return {"ui": scene_ui([scene]), "result": (scene,)}
