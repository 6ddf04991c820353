"""What the nodes that fit a path to one photo share: its survey, their settings and outputs."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from ..camvig_core import CamViGError, Finish, Plan, Scene
from ..camvig_core.camera.limits import MAX_FOV
from ..camvig_core.camera.path import DEFAULT_FOV
from ..camvig_core.camera.preview import preview
from ..camvig_core.camera.style import LOOPS
from ..camvig_core.photo import to_tensor
from ..camvig_core.shots.checks import parse_ratio
from .depth_inputs import DEPTH, METRIC, NEAR
from .images import as_batch
from .inputs import MODEL, PATH, SCENE, choice, number, socket, text
from .load import Model
from .shape import AS_ESTIMATED, SHAPE_INPUT, Shape
from .viewport.shelf import given_ui, survey_ui

OWN_SHAPE = "photo"
SETTINGS = {
    "aspect": text(OWN_SHAPE, "The video's shape: photo, or a ratio such as 9:16."),
    "duration": number(0, 0, 3600, 0.5, "In seconds. 0 takes the shot's own."),
    "fps": number(24, 1, 240, 1, "The rate that the video will be saved at."),
    "loop": choice(LOOPS, "Make the video repeat without a jump. sway and circle already do."),
    "fov": number(DEFAULT_FOV, 1, MAX_FOV, 1, "The photo's horizontal field of view, in degrees."),
    "metric_depth": METRIC,
    "near": NEAR,
}
SURVEY = {
    "model": socket(MODEL, "Finds the photo's depth and subject."),
    "photo": socket("IMAGE", "The one photo that the path is for."),
    "scene": socket(SCENE, "In place of the model, the photo, its depth and its shape."),
    "depth": DEPTH,
    "shape": SHAPE_INPUT,
}


class PlanNode(ABC):
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (PATH, "IMAGE")
    RETURN_NAMES = ("path", "preview")
    OUTPUT_TOOLTIPS = ("For this photo alone. It sets the video's shape.", "A picture of the path.")

    @abstractmethod
    def plan(self, **inputs: Any) -> Plan: ...

    def plan_for(self, aspect: str, duration: float, **inputs: Any) -> Plan:
        """From the inputs that are no part of the survey. The viewport calls it too."""
        ratio = None if aspect.strip().lower() in (OWN_SHAPE, "") else parse_ratio(aspect)
        return self.plan(aspect=ratio, duration=duration or None, **inputs)

    def run(
        self,
        metric_depth: bool,
        near: str,
        model: Model | None = None,
        photo: Tensor | None = None,
        scene: Scene | None = None,
        depth: Tensor | None = None,
        shape: Shape = AS_ESTIMATED,
        **inputs: Any,
    ) -> dict[str, Any]:
        plan = self.plan_for(**inputs)
        if scene is not None and photo is None and depth is None and shape is AS_ESTIMATED:
            picture, survey = to_tensor(scene.photo), scene.survey
        elif scene is None and model is not None and photo is not None:
            picture, finish = _alone(photo), shape.finish(Finish(), 0, depth, metric_depth, near)
            survey = shape.pipeline(model, depth).survey(picture, finish)
        else:
            raise CamViGError(
                "Wire a model and a photo, or else a scene and no photo, depth or shape."
            )
        path = plan.path_for(survey)
        drawn = preview(path, pivot=plan.pivot_in(survey), photo=picture)[None]
        return {"ui": given_ui(inputs) | survey_ui(survey), "result": (path, drawn)}


def _alone(photo: Tensor) -> Tensor:
    if len(photos := as_batch("photo", photo)) > 1:
        raise CamViGError(
            f"A framed path belongs to one photo, and this is a batch of {len(photos)}. Rebatch "
            "Images with a batch_size of 1 makes it a list: wire that here and to Generate."
        )
    return to_tensor(photos[0])
