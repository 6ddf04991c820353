"""Stereo adds side-by-side left and right views to a look."""

from ...camvig_core.render.look import MAX_STEREO
from ..inputs.declarations import Inputs, number
from ..inputs.look_node import LOOK_INPUT, LookNode


class CamViGStereo(LookNode):
    DESCRIPTION = "Draws the left and the right eye side by side, for a headset or a 3D screen."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        stereo = number(1, 0, MAX_STEREO, 0.1, "How far apart the eyes are. 1 is comfortable.")
        return {"required": {"stereo": stereo}, "optional": {"look": LOOK_INPUT}}
