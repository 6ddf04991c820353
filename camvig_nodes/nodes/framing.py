"""Framing fits a preset, a move or any path to one photo."""

from typing import Any

from ...camvig_core import CameraPath, Plan
from ...camvig_core.camera.limits import MAX_DEGREES
from ...camvig_core.camera.moves import MOVES
from ...camvig_core.shots.presets import PRESETS
from ..inputs.declarations import PATH, POINT, Inputs, choice, number, socket, toggle
from ..inputs.plan_node import SETTINGS, SURVEY, PlanNode
from ..inputs.point import PickedPoint
from ..inputs.units import MOVE_UNITS, PRESET_UNITS

PRESET = choice(
    (*PRESETS, *MOVES),
    "A finished shot. The entries after those are CameraPath's plain moves.",
    default="orbit",
    camvig_units=PRESET_UNITS | MOVE_UNITS,
)
AMOUNT = number(
    0,
    -MAX_DEGREES,
    MAX_DEGREES,
    0.01,
    "How far the camera moves, in the unit that is shown. 0 takes an amount that suits the photo.",
)
AIM = socket(POINT, "From PickPoint. Without it, the subject.")


class CamViGFraming(PlanNode):
    DESCRIPTION = (
        "A shot that is aimed at the photo's subject, sized to suit it and cut to any shape."
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "preset": PRESET,
                "amount": AMOUNT,
                "centred": toggle(False, "For a move or a path: the photo is its middle."),
                "crop": toggle(True, "For a move or a path: never see past the photo's border."),
                **SETTINGS,
            },
            "optional": {
                **SURVEY,
                "aim": AIM,
                "path": socket(PATH, "To be framed in place of the preset. It keeps its lens."),
            },
        }

    def plan(  # type: ignore[override]
        self,
        preset: str,
        amount: float,
        aim: PickedPoint | None = None,
        path: CameraPath | None = None,
        **settings: Any,
    ) -> Plan:
        settings["aim"] = (aim.x, aim.y) if aim else "subject"
        if path is not None:
            del settings["fov"]
            return Plan(path=path, amount=amount or None, **settings)
        if preset in MOVES:
            return Plan(move=preset, amount=amount or "auto", easing="ease_in_out", **settings)
        settings["crop"] = False  # a preset crops itself, but not if that would cut its subject
        return Plan(preset, amount=amount or None, **settings)
