"""KenBurns moves from one rectangle of the photo to another, with parallax."""

from typing import Any

from ...camvig_core import Plan
from ...camvig_core.errors import checking
from ...camvig_core.shots.checks import parse_box
from ..inputs.declarations import Inputs, text, toggle
from ..inputs.plan_node import SETTINGS, SURVEY, PlanNode

_BOX = "left, top, right and bottom, in fractions of the photo."


class CamViGKenBurns(PlanNode):
    DESCRIPTION = "Moves from one rectangle of the photo to another, with parallax."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "start": text("0, 0, 1, 1", f"The first frame's {_BOX}"),
                "end": text("0.15, 0.1, 0.85, 0.8", f"The last frame's {_BOX}"),
                "parallax": toggle(True, "Off, only the lens moves, as in a video editor."),
                **SETTINGS,
            },
            "optional": SURVEY,
        }

    def plan(self, start: str, end: str, parallax: bool, **settings: Any) -> Plan:  # type: ignore[override]
        with checking("start"):
            first = parse_box(start)
        with checking("end"):
            last = parse_box(end)
        return Plan(ken_burns=(first, last), amount=None if parallax else 0, **settings)
