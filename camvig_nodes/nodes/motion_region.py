"""MotionRegion makes a painted part of the photo flow in a chosen direction."""

from torch import Tensor

from ...camvig_core import CamViGError, MotionRegion
from ...camvig_core.render.motion_region import MAX_SPEED
from ..inputs.declarations import MOTION, Inputs, number, socket
from ..inputs.images import as_masks


class CamViGMotionRegion:
    DESCRIPTION = "Makes a painted region, such as a waterfall or smoke, flow and loop."
    RETURN_TYPES = (MOTION,)
    RETURN_NAMES = ("motion_regions",)
    OUTPUT_TOOLTIPS = ("For PhotoToVideo, Generate, RenderScene or another MotionRegion.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "mask": socket("MASK", "Over the photo, of any size: 1 where it should flow."),
                "direction": number(
                    270, -360, 360, 5, "In degrees: 0 is right, 90 up, 180 left and 270 down."
                ),
                "speed": number(1, 0, MAX_SPEED, 0.1, "1 is a gentle flow. 0 holds it still."),
            },
            "optional": {
                "motion_regions": socket(MOTION, "Earlier regions, which this one lies over.")
            },
        }

    def run(
        self,
        mask: Tensor,
        direction: float,
        speed: float,
        motion_regions: tuple[MotionRegion, ...] = (),
    ) -> tuple[tuple[MotionRegion, ...]]:
        if len(masks := as_masks("mask", mask)) > 1:
            raise CamViGError(f"A region has one mask, and this is a batch of {len(masks)}.")
        return ((*motion_regions, MotionRegion(masks[0], direction, speed)),)
