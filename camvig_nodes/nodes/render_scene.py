"""RenderScene draws a video from a scene and a path. It needs no model."""

from typing import Any

from ...camvig_core import Scene
from .. import host
from ..inputs.declarations import PATH, SCENE_INPUT, Inputs, socket
from ..inputs.drawing import DRAWING, EXTRAS, Drawing, VideoNode


class CamViGRenderScene(VideoNode):
    DESCRIPTION = "Draws a scene along a camera path. It needs no model."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        path = socket(
            PATH, "How the camera moves. Without one, it holds still and the photo lives."
        )
        return {"required": {"scene": SCENE_INPUT, **DRAWING}, "optional": {"path": path, **EXTRAS}}

    def run(self, scene: Scene, **inputs: Any) -> dict[str, Any]:
        drawing = Drawing(**inputs, alpha=scene.alpha is not None).aimed(scene.photo)
        drawing.require_room(scene.photo, 1)
        return drawing.videos([scene], drawing.motion_masks(1), host.Progress())
