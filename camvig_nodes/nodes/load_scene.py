"""LoadScene reads a saved scene."""

from typing import Any

from ...camvig_core import CamViGError, Scene
from ...camvig_core.io.tensor_file import DamagedFile, TensorFile
from .. import host
from ..inputs.declarations import SCENE
from ..inputs.file_node import FileNode
from ..tickets import scene_ui


class CamViGLoadScene(FileNode):
    DESCRIPTION = "Loads a scene that SaveScene or `camvig scene` wrote."
    RETURN_TYPES = (SCENE,)
    RETURN_NAMES = ("scene",)
    OUTPUT_TOOLTIPS = ("Ready to render, with no model.",)
    SUFFIXES = (".safetensors",)
    FILE_TOOLTIP = "A scene in ComfyUI's input folder, or one that SaveScene wrote."

    @classmethod
    def file_names(cls) -> list[str]:
        return list(filter(_may_be_scene, host.input_names(cls.SUFFIXES, saved=True)))

    def run(self, file: str) -> dict[str, Any]:
        scene = Scene.load(host.input_file(file or ""), "cpu")
        return {"ui": scene_ui([scene]), "result": (scene,)}


def _may_be_scene(name: str) -> bool:
    """Tell scenes from saved models. A damaged file is listed, so that loading it says why."""
    try:
        return "camvig_scene" in TensorFile(host.input_file(name)).metadata
    except (DamagedFile, CamViGError):
        return True
