"""The base class of the nodes that fit a path to one photo, and their common inputs."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...camvig_core import CameraPath, CamViGError, Finish, Plan, Scene
from ...camvig_core.camera.limits import MAX_FOV
from ...camvig_core.camera.moves import AHEAD
from ...camvig_core.camera.preview import preview
from ...camvig_core.camera.style import LOOPS
from ...camvig_core.errors import checking
from ...camvig_core.io.photo import to_tensor
from ...camvig_core.scene.survey import Survey
from ...camvig_core.shots.checks import parse_ratio
from .. import host
from ..tickets import given_ui, survey_ui
from .declarations import MODEL, PATH, SCENE, advanced, choice, number, socket, text
from .depth import DIRECT_DEPTH, DIRECT_METRIC, DIRECT_NEAR
from .images import as_batch
from .model import Model
from .path import FPS, notes_of, with_notes
from .shape import AS_ESTIMATED, SHAPE_INPUT, Shape

OWN_SHAPE = "photo"
SETTINGS = {
    "aspect": text(OWN_SHAPE, "The video's shape: photo, or a ratio such as 9:16."),
    "duration": number(0, 0, 3600, 0.5, "The length in seconds. 0 takes the shot's own."),
    "fps": FPS,
    "loop": choice(LOOPS, "Make the video repeat without a jump. sway and circle already do."),
    "fov": advanced(
        number(
            0,
            0,
            MAX_FOV,
            1,
            "The photo's horizontal field of view, in degrees. 0 takes that of Shape's geometry "
            "or of the scene, or else 55.",
        )
    ),
    "metric_depth": DIRECT_METRIC,
    "near": DIRECT_NEAR,
}
SURVEY = {
    "model": socket(MODEL, "Finds the photo's depth and subject."),
    "photo": socket("IMAGE", "The photo to fit the path to. A batch gives a path for each."),
    "scene": socket(SCENE, "In place of the model, the photo, its depth and its shape."),
    "depth": DIRECT_DEPTH,
    "shape": SHAPE_INPUT,
}


class PlanNode(ABC):
    RETURN_TYPES: tuple[str, ...] = (PATH, "IMAGE")
    RETURN_NAMES: tuple[str, ...] = ("path", "preview")
    OUTPUT_IS_LIST: tuple[bool, ...] = (True, False)
    OUTPUT_TOOLTIPS: tuple[str, ...] = (
        "One for each photo. It sets the video's shape and frame rate.",
        "A picture of the path.",
    )

    @abstractmethod
    def plan(self, **inputs: Any) -> Plan: ...

    def plan_for(
        self, lens: float | None, aspect: str, duration: float, fov: float, **inputs: Any
    ) -> Plan:
        """Make the plan from the node's widgets. `lens` is the photo's, if that is known."""
        with checking("aspect"):
            ratio = None if aspect.strip().lower() in (OWN_SHAPE, "") else parse_ratio(aspect)
        return self.plan(aspect=ratio, duration=duration or None, fov=fov or lens, **inputs)

    def run(
        self,
        metric_depth: bool = False,
        near: str = "bright",
        model: Model | None = None,
        photo: Tensor | None = None,
        scene: Scene | None = None,
        depth: Tensor | None = None,
        shape: Shape = AS_ESTIMATED,
        **inputs: Any,
    ) -> dict[str, Any]:
        self.plan_for(None, **inputs)  # refuses bad settings before any network runs
        lenses: list[float | None]
        if scene is not None and photo is None and depth is None and shape is AS_ESTIMATED:
            pictures, surveys = [to_tensor(scene.photo)], [scene.survey]
            lenses = [scene.key_views[0].fov]
        elif scene is None and model is not None and photo is not None:
            pictures = [to_tensor(each) for each in as_batch("photo", photo)]
            surveys = _surveys(model, pictures, shape.with_depth(depth, metric_depth, near))
            lenses = [shape.lens(index) for index in range(len(pictures))]
        else:
            raise CamViGError(
                "Wire a model and a photo, or else a scene and no photo, depth or shape."
            )
        paths, previews = [], []
        for index, (picture, survey) in enumerate(zip(pictures, surveys, strict=True)):
            plan = self.plan_for(lenses[index], **inputs)
            paths.append(
                planned(plan, survey, (index, len(pictures)) if len(pictures) > 1 else None)
            )
            previews.append(preview(paths[-1], pivot=plan.pivot_in(survey), photo=picture))
        ui = given_ui(inputs) | survey_ui(surveys[0], lenses[0])
        return {"ui": ui, "result": (paths, torch.stack(previews))}


def planned(plan: Plan, survey: Survey, batch: tuple[int, int] | None = None) -> CameraPath:
    """Fit a plan to one photo, and note its frame rate and aim on the path."""
    fit, pivot = plan.fit(survey), plan.pivot_in(survey)
    aim = None if pivot == AHEAD else pivot
    summary = "" if plan.move == "still" else fit.summary
    notes = replace(notes_of(plan.path), fps=plan.fps, aim=aim, summary=summary, batch=batch)
    return with_notes(fit.path, notes)


def _surveys(model: Model, pictures: list[Tensor], shape: Shape) -> list[Survey]:
    finishes, surveys = shape.finishes(Finish(), len(pictures)), []
    pipeline, progress = shape.pipeline(model), host.Progress()
    for index, (picture, finish) in enumerate(zip(pictures, finishes, strict=True)):
        progress(index, len(pictures))
        surveys.append(pipeline.survey(picture, finish))
    return surveys
