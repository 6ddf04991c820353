"""WanCamera turns a path into camera conditioning for Wan and CameraCtrl models."""

import numpy as np
from torch import Tensor

from ...camvig_core import CameraPath, CamViGError
from ...camvig_core.camera import handover
from ...camvig_core.camera.limits import MAX_FRAMES
from .. import host
from ..inputs.declarations import PATH, Inputs, integer, number, socket, toggle
from ..inputs.images import as_batch

WAN_SIZE_TOOLTIPS = ("For the Wan node.", "For the Wan node.", "Frames, for the Wan node.")
_SAME_VIEW = 0.005
"""Two cameras are the same within this many radians, median depths or shares of the lens."""
_RAY_BYTES = 6 * 4
"""Six floats for each pixel of each frame, with frame 0 filling a whole group."""


class CamViGWanCamera:
    DESCRIPTION = "Turns any path into the camera input of Wan Fun Camera or a CameraCtrl model."
    RETURN_TYPES = ("WAN_CAMERA_EMBEDDING", "INT", "INT", "INT", "CAMERACTRL_POSES", "IMAGE")
    RETURN_NAMES = ("camera_embedding", "width", "height", "length", "poses", "start_image")
    OUTPUT_TOOLTIPS = (
        "For camera_conditions of WanCameraImageToVideo.",
        *WAN_SIZE_TOOLTIPS,
        "For WanVideoWrapper and AnimateDiff-Evolved.",
        "The picture that these cameras start from.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        step = handover.WAN_STEP
        return {
            "required": {
                "path": socket(PATH, "The camera's path."),
                "width": integer(832, step, 8192, "The width of Wan's video.", step=step),
                "height": integer(480, step, 8192, "The height of Wan's video.", step=step),
                "length": integer(0, 0, MAX_FRAMES, "Frames, rounded up to 4k + 1; 0: the path's."),
                "travel_scale": number(
                    1, 0, 1000, 0.1, "Multiplies the travel. ComfyUI's own slides travel 1.5."
                ),
                "stock_lens": toggle(
                    False, "Start from the lens of ComfyUI's own Wan camera node."
                ),
            },
            "optional": {
                "photo": socket(
                    "IMAGE", "Wan's start image. Wan crops it, which narrows the lens."
                ),
                "frames": socket(
                    "IMAGE", "Generate's, for a path that does not start at the photo."
                ),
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
        frames: Tensor | None = None,
    ) -> tuple[Tensor, int, int, int, list[list[float]], Tensor]:
        start = host.withheld("Wire a photo or frames to WanCamera, for its start_image.")
        if frames is not None:
            start = as_batch("frames", frames)[:1]
        elif photo is not None:
            start = as_batch("photo", photo)[:1]
            _refuse_another_start(path, start.shape[2] / start.shape[1], width / height)
        if isinstance(start, Tensor):
            path = path.cropped(start.shape[2] / start.shape[1], width / height)
        length = handover.wan_length(length or len(path))
        host.make_room(_RAY_BYTES * (length + handover.WAN_GROUP - 1) * width * height)
        rays = handover.wan_camera_embedding(
            path, width, height, length, travel_scale, stock_lens, host.Progress()
        )
        poses = handover.to_cameractrl_poses(path, width / height, length, travel_scale, stock_lens)
        return rays, width, height, length, poses, start


def _refuse_another_start(path: CameraPath, photo_aspect: float, aspect: float) -> None:
    """Refuse a path that does not start at the middle of the photo, where Wan always starts."""
    still = CameraPath.move("still", frames=1, fov=path.photo_fov)
    ours, wans = (each.cropped(photo_aspect, aspect) for each in (path, still))
    off = np.append(ours.poses[0] - wans.poses[0], [*ours.shift[0], ours.fov[0] / wans.fov[0] - 1])
    if abs(off).max() > _SAME_VIEW:
        raise CamViGError(
            "This path is framed, and does not start at the photo. Wire Generate's frames along it "
            "to frames, and give Wan the start_image output in place of the photo."
        )
