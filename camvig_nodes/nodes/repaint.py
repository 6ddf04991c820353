"""Repaint puts painted plates back into their scenes."""

from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError, Scene
from .. import host
from ..inputs.declarations import SCENE, SCENE_INPUT, Inputs, socket
from ..inputs.images import as_batch
from ..tickets import scene_ui
from .plates import PLATE, named


class CamViGRepaint:
    DESCRIPTION = "Puts painted plates back into a scene, so that the paint holds in every frame."
    RETURN_TYPES = (SCENE,)
    RETURN_NAMES = ("scene",)
    INPUT_IS_LIST = True  # each scene takes as many of the images as it has plates
    OUTPUT_IS_LIST = (True,)
    OUTPUT_TOOLTIPS = ("With your paint in place of its own fills.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        images = socket("IMAGE", "The painted plates in their order, at any size but uncropped.")
        return {"required": {"scene": SCENE_INPUT, "images": images, "plate": PLATE}}

    def run(self, scene: list[Scene], images: list[Tensor], plate: list[str]) -> dict[str, Any]:
        pictures = [picture for batch in images for picture in as_batch("images", batch)]
        # A list of names, such as the one that Plates gives, asks for each of them.
        places = [_places(each, plate) for each in scene]
        if len(pictures) != (wanted := sum(map(len, places))):
            raise CamViGError(
                f"There are {len(pictures)} images for {wanted} plates.",
                "give every plate back",
                "name one in {plate}",
            )
        painted, bar = iter(pictures), host.Progress()
        repainted: list[Scene] = []
        for each, indices in zip(scene, places, strict=True):
            bar(len(repainted), len(scene))
            plates = [own.image for own in each.plates]
            for index in indices:
                plates[index] = next(painted)
            repainted.append(each.repainted(plates))
        return {"ui": scene_ui(repainted), "result": (repainted,)}


def _places(scene: Scene, names: list[str]) -> list[int]:
    plates = scene.plates
    return [index for name in dict.fromkeys(names) for index in named(plates, name)]
