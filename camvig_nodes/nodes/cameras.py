"""Cameras turns a path into cameras for ComfyUI's own splat and mesh renderers."""

from torch import Tensor

from ...camvig_core import CameraPath
from ...camvig_core.camera.limits import check_size
from ..inputs.declarations import PATH, Inputs, integer, socket
from ..inputs.images import as_batch
from ..inputs.load3d import LOAD3D_CAMERA, Camera, to_cameras


class CamViGCameras:
    DESCRIPTION = "Turns a path into cameras, to fly through ComfyUI's own splats and meshes."
    RETURN_TYPES = (LOAD3D_CAMERA, LOAD3D_CAMERA, "INT", "INT")
    RETURN_NAMES = ("each_camera", "camera_list", "width", "height")
    OUTPUT_IS_LIST = (True, False, False, False)
    OUTPUT_TOOLTIPS = (
        "The node that this is wired to runs once for each frame.",
        "All cameras as one value, for renderers that take a camera list.",
        "For the renderer.",
        "For the renderer.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "path": socket(PATH, "From any path node."),
                "width": integer(768, 64, 4096, "The width that will be rendered.", step=8),
                "height": integer(512, 64, 4096, "The height that will be rendered.", step=8),
            },
            "optional": {
                "start": socket(
                    LOAD3D_CAMERA,
                    "Where the path starts. Its target counts as one median depth away. Without "
                    "it, the cameras suit ExportScene's files.",
                ),
                "photo": socket("IMAGE", "The path's photo, if the render has another shape."),
            },
        }

    def run(
        self,
        path: CameraPath,
        width: int,
        height: int,
        start: Camera | list[Camera] | None = None,
        photo: Tensor | None = None,
    ) -> tuple[list[Camera], list[Camera], int, int]:
        check_size((width, height))
        rows, columns = (height, width) if photo is None else as_batch("photo", photo).shape[1:3]
        path = path.cropped(columns / rows, width / height)
        cameras = to_cameras(path, width / height, start[0] if isinstance(start, list) else start)
        return cameras, cameras, width, height
