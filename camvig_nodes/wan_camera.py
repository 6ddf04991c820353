"""A path as camera conditioning for Wan and CameraCtrl models."""

from torch import Tensor

from ..camvig_core import CameraPath
from ..camvig_core.camera import handover
from ..camvig_core.camera.limits import MAX_FRAMES
from . import host
from .images import as_batch
from .inputs import PATH, Inputs, integer, number, socket, toggle

WAN_SIZE_TOOLTIPS = ("For the Wan node.", "For the Wan node.", "Frames, for the Wan node.")
_RAY_BYTES = 6 * 4
"""Six floats for each pixel of each frame, with frame 0 filling a whole group."""


class CamViGWanCamera:
    DESCRIPTION = "Turns any path into the camera input of Wan Fun Camera or a CameraCtrl model."
    CATEGORY = "CamViG/hand over"
    FUNCTION = "run"
    RETURN_TYPES = ("WAN_CAMERA_EMBEDDING", "INT", "INT", "INT", "CAMERACTRL_POSES")
    RETURN_NAMES = ("camera_embedding", "width", "height", "length", "poses")
    OUTPUT_TOOLTIPS = (
        "For camera_conditions of WanCameraImageToVideo.",
        *WAN_SIZE_TOOLTIPS,
        "For WanVideoWrapper and AnimateDiff-Evolved.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        step = handover.WAN_STEP
        return {
            "required": {
                "path": socket(PATH, "The camera's path."),
                "width": integer(832, step, 8192, "Of Wan's video.", step=step),
                "height": integer(480, step, 8192, "Of Wan's video.", step=step),
                "length": integer(0, 0, MAX_FRAMES, "Frames, rounded up to 4k + 1; 0: the path's."),
                "travel_scale": number(
                    1, 0, 1000, 0.1, "Multiplies the travel. ComfyUI's own slides travel 1.5."
                ),
                "stock_lens": toggle(
                    False, "Start from the lens of ComfyUI's own Wan camera node."
                ),
            },
            "optional": {
                "photo": socket("IMAGE", "Wan's start image. Wan crops it, which narrows the lens.")
            },
        }

    def run(
        self,
        path: CameraPath,
        width: int,
        height: int,
        length: int,
        travel_scale: float,
        stock_lens: bool,
        photo: Tensor | None = None,
    ) -> tuple[Tensor, int, int, int, list[list[float]]]:
        if photo is not None:
            shape = as_batch("photo", photo).shape
            path = path.cropped(shape[2] / shape[1], width / height)
        length = handover.wan_length(length or len(path))
        host.make_room(_RAY_BYTES * (length + handover.WAN_GROUP - 1) * width * height)
        rays = handover.wan_camera_embedding(
            path, width, height, length, travel_scale, stock_lens, host.Progress()
        )
        poses = handover.to_cameractrl_poses(path, width / height, length, travel_scale, stock_lens)
        return rays, width, height, length, poses
