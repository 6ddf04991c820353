"""PhotoToVideo makes a finished video from a photo. It is LoadCamViG, Framing and Generate."""

from typing import Any

from torch import Tensor

from ...camvig_core import Plan
from ...camvig_core.render.settings import MAX_SCENE_MOTION
from ..inputs.declarations import MODEL, PATH, Inputs, advanced, integer, number, socket
from ..inputs.drawing import EXTRAS, VideoNode
from ..inputs.images import as_batch
from ..inputs.model import Model
from ..inputs.plan_node import SETTINGS
from ..inputs.shape import AS_ESTIMATED, SHAPE_INPUT, Shape
from .framing import AIM, AMOUNT, PRESET, CamViGFraming
from .generate import CamViGGenerate
from .load import BUNDLED_NAME, CamViGLoad

_DRAWING = ("scene_motion", "look", "motion_regions")
"""The inputs that go to Generate. The rest make the path."""


class CamViGPhotoToVideo(CamViGFraming):
    DESCRIPTION = "Turns a photo into a finished video, with a camera move that suits it."
    RETURN_TYPES = ("VIDEO", "IMAGE", PATH)
    RETURN_NAMES = ("video", "frames", "path")
    OUTPUT_IS_LIST = (True, True, True)
    OUTPUT_TOOLTIPS = ("For Save Video.", "The same video, as frames.", "The camera's path.")

    def __init__(self) -> None:
        # ComfyUI keeps a node between runs, so the bundled weights are loaded once.
        self._bundled: Model | None = None

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        long_side = "The video's longer side, in pixels. 0 takes the photo's, up to 1280."
        return {
            "required": {
                "photo": socket("IMAGE", "A batch gives a video for each photo."),
                "preset": PRESET,
                "duration": SETTINGS["duration"],
                "aspect": SETTINGS["aspect"],
                "amount": advanced(AMOUNT),
                "loop": advanced(SETTINGS["loop"]),
                "scene_motion": advanced(
                    number(
                        0, 0, MAX_SCENE_MOTION, 0.1, "How fast sky and water drift. 1 is natural."
                    )
                ),
                "long_side": advanced(integer(0, 0, 16384, long_side, step=2)),
                "fps": SETTINGS["fps"],
                "fov": SETTINGS["fov"],
            },
            "optional": {
                "aim": AIM,
                "shape": SHAPE_INPUT,
                "look": EXTRAS["look"],
                "motion_regions": EXTRAS["motion_regions"],
                "model": socket(MODEL, "From LoadCamViG. Without it, the bundled weights."),
            },
        }

    def plan(self, **settings: Any) -> Plan:  # type: ignore[override]
        return super().plan(crop=True, **settings)

    def run(  # type: ignore[override]
        self,
        photo: Tensor,
        long_side: int,
        model: Model | None = None,
        shape: Shape = AS_ESTIMATED,
        **inputs: Any,
    ) -> dict[str, Any]:
        if model is None:
            model = self._bundled = self._bundled or CamViGLoad().run(BUNDLED_NAME)[0]
        photo = as_batch("photo", photo)
        drawing = {name: inputs.pop(name) for name in _DRAWING if name in inputs}
        framed = super().run(model=model, photo=photo, shape=shape, **inputs)
        ui, outputs = framed["ui"], {name: list[Any]() for name in self.RETURN_NAMES}
        for path in framed["result"][0]:
            is_wide = (path.aspect or photo.shape[2] / photo.shape[1]) >= 1
            size: dict[str, Any] = {"width" if is_wide else "height": long_side}
            made = CamViGGenerate().run(
                model, photo, path=path, seed=0, shape=shape, **size | drawing
            )
            for name, values in outputs.items():
                values += made["result"][VideoNode.RETURN_NAMES.index(name)]
            ui |= {key: ui.get(key, []) + values for key, values in made["ui"].items()}
        # The viewport plays the first photo's path, so it must show that photo's scene.
        ui["camvig_scene"] = ui["camvig_scene"][:1]
        return {"ui": ui, "result": tuple(outputs.values())}
