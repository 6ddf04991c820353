"""What the nodes that fit a path to one photo share: its survey, their settings and outputs."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from ...camvig_core import CamViGError, Finish, Plan, Scene
from ...camvig_core.camera.limits import MAX_FOV
from ...camvig_core.camera.path import DEFAULT_FOV
from ...camvig_core.camera.preview import preview
from ...camvig_core.camera.style import LOOPS
from ...camvig_core.errors import checking
from ...camvig_core.io.photo import to_tensor
from ...camvig_core.shots.checks import parse_ratio
from .. import host
from ..tickets import given_ui, survey_ui
from .declarations import MODEL, PATH, SCENE, choice, number, socket, text
from .depth import DEPTH, METRIC, NEAR
from .images import as_batch
from .model import Model
from .pairing import for_photo
from .shape import AS_ESTIMATED, SHAPE_INPUT, Shape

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
    "photo": socket("IMAGE", "What the path is for. A batch gives one path a photo."),
    "scene": socket(SCENE, "In place of the model, the photo, its depth and its shape."),
    "depth": DEPTH,
    "shape": SHAPE_INPUT,
}


class PlanNode(ABC):
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (PATH, "IMAGE")
    RETURN_NAMES = ("path", "preview")
    OUTPUT_IS_LIST = (True, False)
    OUTPUT_TOOLTIPS = ("One for each photo. It sets the video's shape.", "A picture of the path.")

    @abstractmethod
    def plan(self, **inputs: Any) -> Plan: ...

    def plan_for(self, aspect: str, duration: float, **inputs: Any) -> Plan:
        """From the inputs that are no part of the survey. The viewport calls it too."""
        with checking("aspect"):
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
            pictures, surveys = [to_tensor(scene.photo)], [scene.survey]
        elif scene is None and model is not None and photo is not None:
            pictures, surveys = [to_tensor(each) for each in as_batch("photo", photo)], []
            finishes = shape.finishes(Finish(), len(pictures), depth, metric_depth, near)
            pipeline, progress = shape.pipeline(model, depth), host.Progress()
            for picture, finish in zip(pictures, finishes, strict=True):
                progress(len(surveys), len(pictures))
                surveys.append(pipeline.survey(picture, finish))
        else:
            raise CamViGError(
                "Wire a model and a photo, or else a scene and no photo, depth or shape."
            )
        paths, previews = [], []
        for index, (picture, survey) in enumerate(zip(pictures, surveys, strict=True)):
            path = plan.path_for(survey)
            paths.append(for_photo(path, index, len(pictures)))
            previews.append(preview(path, pivot=plan.pivot_in(survey), photo=picture))
        ui = given_ui(inputs) | survey_ui(surveys[0])
        return {"ui": ui, "result": (paths, torch.stack(previews))}
