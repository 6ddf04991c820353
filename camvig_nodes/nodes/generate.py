"""Generate makes a video from each photo and a path. It is BuildScene and RenderScene in one."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from .. import host
from ..inputs.building import TOKENS_INPUT, TRANSPARENCY_INPUT, scenes_of
from ..inputs.declarations import PATH, Inputs, socket
from ..inputs.depth import DIRECT_DEPTH, DIRECT_METRIC, DIRECT_NEAR
from ..inputs.drawing import DRAWING, EXTRAS, Drawing, VideoNode
from ..inputs.images import as_batch, with_transparency
from ..inputs.model import MODEL_INPUT, Model
from ..inputs.path import at_photo, photos_for
from ..inputs.sampling import SAMPLING, SEED
from ..inputs.shape import SHAPE_INPUT
from ..tickets import scene_ui

_BUILDING_SHARE = 0.5  # of the progress bar


class CamViGGenerate(VideoNode):
    DESCRIPTION = "Turns a photo into a video that follows a camera path."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "model": MODEL_INPUT,
                "photo": socket("IMAGE", "The first frame. A batch gives a video for each photo."),
                "seed": SEED,
                **DRAWING,
                **SAMPLING,
                "metric_depth": DIRECT_METRIC,
            },
            "optional": {
                "path": socket(
                    PATH, "How the camera moves. Without one, it holds still and the photo lives."
                ),
                "depth": DIRECT_DEPTH,
                "near": DIRECT_NEAR,
                "shape": SHAPE_INPUT,
                "tokens": TOKENS_INPUT,
                "transparency": TRANSPARENCY_INPUT,
                **EXTRAS,
            },
        }

    def run(
        self, model: Model, photo: Tensor, transparency: Tensor | None = None, **inputs: Any
    ) -> dict[str, Any]:
        photos, bar = with_transparency(as_batch("photo", photo), transparency), host.Progress()
        drawing = replace(Drawing.taken_from(inputs), alpha=transparency is not None)
        drawing = drawing.aimed(photos[0])
        drawing.require_room(photos[0], len(photos_for(drawing.path, len(photos))))
        finish, building = drawing.finish(photos[0]), bar.part(0, _BUILDING_SHARE)
        masks = drawing.motion_masks(len(photos))
        # With open holes only the photo's depth is used, so the scene need not reach anywhere.
        reach = at_photo(drawing.path) if drawing.path and drawing.is_open else drawing.path
        scenes = scenes_of(model, photos, reach, finish, building, motion=False, **inputs)
        videos = drawing.videos(scenes, masks, bar.part(_BUILDING_SHARE, 1))
        return videos | {"ui": videos["ui"] | scene_ui(scenes)}
