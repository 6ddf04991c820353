"""BuildScene builds a 3D scene from each photo."""

from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath, Finish
from ...camvig_core.io.photo import default_size
from .. import host
from ..inputs.building import TOKENS_INPUT, TRANSPARENCY_INPUT, scenes_of
from ..inputs.declarations import PATH, SCENE, Inputs, socket
from ..inputs.depth import DIRECT_DEPTH, DIRECT_METRIC, DIRECT_NEAR
from ..inputs.images import as_batch, with_transparency
from ..inputs.model import MODEL_INPUT, Model
from ..inputs.sampling import SAMPLING, SEED
from ..inputs.shape import SHAPE_INPUT
from ..tickets import scene_ui


class CamViGBuildScene:
    DESCRIPTION = "Turns a photo into a 3D scene, to render many times, repaint, save or export."
    RETURN_TYPES = (SCENE,)
    RETURN_NAMES = ("scene",)
    OUTPUT_IS_LIST = (True,)
    OUTPUT_TOOLTIPS = ("Serves every named move at its default amount, and the path.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "model": MODEL_INPUT,
                "photo": socket("IMAGE", "A batch gives a scene for each photo."),
                "seed": SEED,
                **SAMPLING,
                "metric_depth": DIRECT_METRIC,
                "near": DIRECT_NEAR,
            },
            "optional": {
                "path": socket(PATH, "A larger move that the scene must reach along."),
                "depth": DIRECT_DEPTH,
                "shape": SHAPE_INPUT,
                "tokens": TOKENS_INPUT,
                "transparency": TRANSPARENCY_INPUT,
            },
        }

    def run(
        self,
        model: Model,
        photo: Tensor,
        path: CameraPath | None = None,
        transparency: Tensor | None = None,
        **inputs: Any,
    ) -> dict[str, Any]:
        photos = with_transparency(as_batch("photo", photo), transparency)
        # A photo may be larger than a video can be, so name a size that is always allowed.
        finish = Finish(
            default_size(photos.shape[2], photos.shape[1]), alpha=transparency is not None
        )
        scenes = scenes_of(model, photos, path, finish, host.Progress(), **inputs)
        return {"ui": scene_ui(scenes), "result": (scenes,)}
