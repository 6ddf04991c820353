"""PickPoint chooses a point of the photo to aim at, orbit or focus on."""

import base64
import io
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...camvig_core import Finish
from ...camvig_core.build.photo import SourcePhoto
from ...camvig_core.build.shape import survey_of
from ...camvig_core.depth_estimate import DepthEstimate
from ...camvig_core.io.photo import to_bytes, to_tensor
from ...camvig_core.scene.survey import Survey
from ..inputs.declarations import MODEL, POINT, Inputs, number, socket
from ..inputs.depth import DIRECT_DEPTH, DIRECT_METRIC, DIRECT_NEAR
from ..inputs.images import as_batch
from ..inputs.model import Model
from ..inputs.point import PickedPoint
from ..inputs.shape import AS_ESTIMATED, SHAPE_INPUT, Shape
from ..tickets import given_ui, survey_ui


class CamViGPickPoint:
    DESCRIPTION = "Click the photo to choose what an orbit or a dolly zoom holds still."
    RETURN_TYPES = (POINT,)
    RETURN_NAMES = ("pivot",)
    OUTPUT_TOOLTIPS = ("For a pivot, aim or focus input.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "photo": socket("IMAGE", "The photo to pick on; of a batch, the first."),
                "x": number(0.5, 0, 1, 0.01, "From the left edge, as a fraction of the width."),
                "y": number(0.5, 0, 1, 0.01, "From the top edge, as a fraction of the height."),
                "metric_depth": DIRECT_METRIC,
            },
            "optional": {
                "model": socket(MODEL, "Finds how far away the point is. Else: the median depth."),
                "depth": DIRECT_DEPTH,
                "near": DIRECT_NEAR,
                "shape": SHAPE_INPUT,
            },
        }

    def run(
        self,
        photo: Tensor,
        x: float,
        y: float,
        metric_depth: bool = False,
        model: Model | None = None,
        depth: Tensor | None = None,
        near: str = "bright",
        shape: Shape = AS_ESTIMATED,
    ) -> dict[str, Any]:
        picture = to_tensor(as_batch("photo", photo)[0])
        aspect = picture.shape[1] / picture.shape[0]
        shape = shape.with_depth(depth, metric_depth, near)
        finish = shape.finish(Finish(), 0)
        if model:
            survey = shape.pipeline(model).survey(picture, finish)
        elif finish.building.digests():
            flat = DepthEstimate(torch.ones(2, 2))
            survey = survey_of(SourcePhoto.of(picture), flat, finish.building)
        else:
            survey = Survey.flat(aspect)
        point, ui = PickedPoint.on(survey, x, y), given_ui({"x": x, "y": y}) | survey_ui(survey)
        return {"ui": ui | {"camvig_thumbnail": [_thumbnail(picture)]}, "result": (point,)}


def _thumbnail(picture: Tensor) -> str:
    """Return a small copy as a data URL. The page cannot fetch a photo that a node computes."""
    image, file = Image.fromarray(to_bytes(picture)), io.BytesIO()
    image.thumbnail((384, 384))
    image.save(file, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
