"""MaskedFrames prepares frames and a mask for a video model that paints the revealed areas."""

from torch import Tensor

from ...camvig_core.camera.handover import GREY, masked_frames
from ...camvig_core.camera.limits import check_choice
from ...camvig_core.memory import video_bytes
from .. import host
from ..inputs.declarations import Inputs, choice, integer, socket, toggle
from ..inputs.images import as_batch
from .wan_camera import WAN_SIZE_TOOLTIPS

_COLOURS = {
    "grey": GREY,
    "black": (0.0, 0.0, 0.0),
    "white": (1.0, 1.0, 1.0),
    "magenta": (1.0, 0.0, 1.0),
    "green": (0.0, 1.0, 0.0),
}


class CamViGMaskedFrames:
    DESCRIPTION = "Blanks what the photo never showed, for VACE or an inpainting model to fill."
    RETURN_TYPES = ("IMAGE", "MASK", "INT", "INT", "INT")
    RETURN_NAMES = ("control_video", "control_masks", "width", "height", "length")
    OUTPUT_TOOLTIPS = (
        "The frames, with hole_colour or depth where the mask is 1.",
        "1 means generate.",
        *WAN_SIZE_TOOLTIPS,
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "frames": socket("IMAGE", "From Generate or RenderScene."),
                "revealed": socket(
                    "MASK", "From the same node; or any mask, one or one for each frame."
                ),
                "grow": integer(4, 0, 256, "Pixels by which to widen the mask, to cover seams."),
                "for_vace": toggle(True, "Make the sides steps of 16, and the length 4k + 1."),
            },
            "optional": {
                "depth_frames": socket("IMAGE", "From Generate: the holes show it, not a colour."),
                "hole_colour": choice(
                    _COLOURS, "VACE and Uni3C take grey. CrossView for LTX takes magenta."
                ),
            },
        }

    def run(
        self,
        frames: Tensor,
        revealed: Tensor,
        grow: int,
        for_vace: bool,
        depth_frames: Tensor | None = None,
        hole_colour: str = "grey",
    ) -> tuple[Tensor, Tensor, int, int, int]:
        check_choice("colour", hole_colour, _COLOURS)
        frames = as_batch("frames", frames)
        host.make_room(video_bytes(len(frames), (frames.shape[2], frames.shape[1])))
        depths = None if depth_frames is None else as_batch("depth_frames", depth_frames)
        control, mask = masked_frames(
            frames, revealed, grow, for_vace, depths, host.Progress(), _COLOURS[hole_colour]
        )
        length, height, width = mask.shape
        return control, mask, width, height, length
