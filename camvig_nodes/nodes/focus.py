"""Focus adds depth of field to a look."""

from typing import Any

from ...camvig_core.render.look import DEFAULT_BLUR, MAX_BLUR
from ..inputs.declarations import POINT, Inputs, number, socket
from ..inputs.look_node import LOOK_INPUT, LookNode


class CamViGFocus(LookNode):
    DESCRIPTION = "Keeps one depth sharp and blurs the rest, as a wide-open lens does."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "blur": number(
                    DEFAULT_BLUR, 0, MAX_BLUR, 0.1, "The widest blur, in percent of the width."
                )
            },
            "optional": {
                "look": LOOK_INPUT,
                "focus": socket(POINT, "From PickPoint. Without it, the subject."),
                "focus_to": socket(POINT, "From another PickPoint: where the focus travels to."),
            },
        }

    def settings(self, **inputs: Any) -> dict[str, Any]:
        points = {name: inputs.get(name) for name in ("focus", "focus_to")}
        return inputs | {name: point and (point.x, point.y) for name, point in points.items()}
