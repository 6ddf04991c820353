"""Frames and mask for a model that repaints the revealed areas."""

from torch import Tensor

from ...camvig_core.camera.handover import masked_frames
from ...camvig_core.memory import video_bytes
from .. import host
from ..inputs.declarations import Inputs, integer, socket, toggle
from ..inputs.images import as_batch
from .wan_camera import WAN_SIZE_TOOLTIPS


class CamViGMaskedFrames:
    DESCRIPTION = "Blanks what the photo never showed, for VACE or an inpainting model to fill."
    CATEGORY = "CamViG/hand over"
    FUNCTION = "run"
    RETURN_TYPES = ("IMAGE", "MASK", "INT", "INT", "INT")
    RETURN_NAMES = ("control_video", "control_masks", "width", "height", "length")
    OUTPUT_TOOLTIPS = (
        "Grey, or depth, where the mask is 1.",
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
                "depth_frames": socket("IMAGE", "From Generate: masked areas show it, not grey.")
            },
        }

    def run(
        self,
        frames: Tensor,
        revealed: Tensor,
        grow: int,
        for_vace: bool,
        depth_frames: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, int, int, int]:
        frames = as_batch("frames", frames)
        host.make_room(video_bytes(len(frames), (frames.shape[2], frames.shape[1])))
        depths = None if depth_frames is None else as_batch("depth_frames", depth_frames)
        control, mask = masked_frames(frames, revealed, grow, for_vace, depths, host.Progress())
        length, height, width = mask.shape
        return control, mask, width, height, length
