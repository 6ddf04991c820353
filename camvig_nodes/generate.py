"""Photos and a path in, one video for each photo out."""

from typing import Any

from torch import Tensor

from ..camvig_core import CameraPath, CamViGError, Finish, Sampling
from ..camvig_core.camera.path import DEFAULT_FRAMES
from ..camvig_core.memory import gpu_drawing_bytes, require_video_memory, video_bytes
from ..camvig_core.photo import video_size
from ..camvig_core.scene.finish import MAX_SCENE_MOTION
from ..camvig_core.scene.shot import Shot
from . import host
from .depth_inputs import DEPTH, METRIC, NEAR, depth_map
from .images import as_batch
from .inputs import PATH, TOKENS, Inputs, integer, number, socket, toggle
from .load import MODEL_INPUT, Model
from .sampling_inputs import SAMPLING, SEED

_MODEL_SHARE = 0.25  # of the progress bar


class CamViGGenerate:
    DESCRIPTION = "Turns a photo into a video that follows a camera path."
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = ("IMAGE", "MASK", "IMAGE", "IMAGE", TOKENS)
    RETURN_NAMES = ("frames", "revealed", "native", "depth", "tokens")
    OUTPUT_IS_LIST = (True,) * 5  # so that a batch of photos saves as separate videos
    OUTPUT_TOOLTIPS = (
        "The video, as long as the path.",
        "1 where the photo had no pixels.",
        "The model's own 17 frames of 128x128, before finishing.",
        "The depth that was used. Near is bright.",
        "The generated video tokens.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        automatic = "0 keeps the photo's shape; with both at 0, the long side is at most 1280."
        return {
            "required": {
                "model": MODEL_INPUT,
                "photo": socket("IMAGE", "The first frame. A batch gives one video a photo."),
                "seed": SEED,
                "width": integer(0, 0, 16384, automatic, step=2),
                "height": integer(0, 0, 16384, automatic, step=2),
                "crop": toggle(False, "Zoom in just enough never to see past the photo's border."),
                "scene_motion": number(
                    0, 0, MAX_SCENE_MOTION, 0.1, "How much generated motion to add to the camera's."
                ),
                **SAMPLING,
                "metric_depth": METRIC,
            },
            "optional": {
                "path": socket(
                    PATH, "How the camera moves. Without one, the model picks its own motion."
                ),
                "depth": DEPTH,
                "near": NEAR,
            },
        }

    def run(
        self,
        model: Model,
        photo: Tensor,
        seed: int,
        width: int = 0,
        height: int = 0,
        crop: bool = False,
        scene_motion: float = 0.0,
        metric_depth: bool = False,
        path: CameraPath | None = None,
        depth: Tensor | None = None,
        near: str = "bright",
        **sampling: Any,
    ) -> tuple[list[Tensor], ...]:
        photo = as_batch("photo", photo)
        depth = None if depth is None else as_batch("depth", depth)
        if depth is not None and len(depth) not in (1, len(photo)):
            raise CamViGError(f"There are {len(depth)} depth maps for {len(photo)} photos.")
        size = video_size(photo.shape[2], photo.shape[1], width, height)
        frames = DEFAULT_FRAMES if path is None else len(path)
        drawing_bytes = gpu_drawing_bytes(size, frames, photo.shape[1] * photo.shape[2])
        host.make_room(video_bytes(len(photo) * frames, size) + drawing_bytes)
        require_video_memory(len(photo) * frames, size)
        pipeline, bar, videos = model.ready(drawing_bytes), host.Progress(), []
        for index, picture in enumerate(photo):
            job = bar.part(index / len(photo), (index + 1) / len(photo))
            finish = Finish(size, scene_motion, crop, depth_map(depth, index, metric_depth, near))
            shot = pipeline.shoot(
                picture, path, seed, Sampling(**sampling), finish, job.part(0, _MODEL_SHARE)
            )
            videos.append(_outputs(shot, job.part(_MODEL_SHARE, 1)))
        return tuple(map(list, zip(*videos, strict=True)))


def _outputs(shot: Shot, progress: host.Progress) -> tuple[Tensor, ...]:
    video = shot.collected(lambda done, frame: progress(done, len(shot), frame and frame.pixels))
    depth = video.depth[None, ..., None].repeat(1, 1, 1, 3)
    return video.frames, video.revealed, video.native, depth, video.tokens
