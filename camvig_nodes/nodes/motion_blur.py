"""MotionBlur adds the camera's motion blur to a look."""

from ...camvig_core.render.look import MAX_SHUTTER
from ..inputs.declarations import Inputs, number
from ..inputs.look_node import LOOK_INPUT, LookNode


class CamViGMotionBlur(LookNode):
    DESCRIPTION = "Streaks what the camera's move carries across the frame."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        shutter = number(180, 0, MAX_SHUTTER, 5, "In degrees: 360 is open for the whole frame.")
        return {"required": {"shutter": shutter}, "optional": {"look": LOOK_INPUT}}
