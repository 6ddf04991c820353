"""Draws videos from scenes, with the inputs and outputs that Generate and RenderScene share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from ...camvig_core import CameraPath, CamViGError, Finish, Look, MotionRegion, Scene, Video
from ...camvig_core.camera.limits import check_choice
from ...camvig_core.camera.path import DEFAULT_FRAMES
from ...camvig_core.io.photo import video_size
from ...camvig_core.memory import (
    gpu_drawing_bytes,
    require_drawing_memory,
    require_video_memory,
    video_bytes,
)
from ...camvig_core.progress import ignore
from ...camvig_core.render.framing import as_drawn, framed
from ...camvig_core.render.looks.shutter import MAX_SUBFRAMES
from ...camvig_core.render.settings import MAX_SCENE_MOTION
from ...camvig_core.scene.open_holes import open_video
from .. import host
from .declarations import MOTION, PATH, TOKENS, advanced, choice, integer, number, socket, toggle
from .images import masks_for
from .look_node import LOOK_INPUT, PLAIN
from .path import cropped_to_aim, notes_of, photos_for, with_notes

_AUTOMATIC = "0 keeps the photo's or path's shape; with both at 0, no side is over 1280."
_HOLES = ("filled", "open")
DRAWING = {
    "width": integer(0, 0, 16384, _AUTOMATIC, step=2),
    "height": integer(0, 0, 16384, _AUTOMATIC, step=2),
    "crop": toggle(False, "Zoom in just enough never to see past the photo's border."),
    "scene_motion": number(
        0, 0, MAX_SCENE_MOTION, 0.1, "How fast sky and water drift. With no path, 0 counts as 1."
    ),
}
"""Other widgets follow these in Generate, so a new input must go at the end of `EXTRAS`."""
EXTRAS = {
    "look": LOOK_INPUT,
    "draw_depth": advanced(toggle(False, "Draw depth_frames even when that output is not wired.")),
    "motion_mask": socket("MASK", "Over the photo: only where it is 1 may sky and water drift."),
    "holes": choice(
        _HOLES,
        "filled paints what the photo hides. open leaves it grey for a video model to paint, and "
        "allows orbits of up to 90 degrees.",
    ),
    "motion_regions": socket(MOTION, "From MotionRegion: parts of the photo that flow."),
}
_OUTPUTS = {
    "frames": ("IMAGE", "The video, as long as the path."),
    "revealed": ("MASK", "1 where the photo had no pixels."),
    "native": ("IMAGE", "The model's own 17 frames of 128x128."),
    "depth": ("IMAGE", "The depth that was used. Near is bright."),
    "tokens": (TOKENS, "The generated video tokens."),
    "depth_frames": ("IMAGE", "Every frame's depth, on one scale."),
    "transparency": ("MASK", "1 where a frame is clear, as Join Image with Alpha takes it."),
    "video": ("VIDEO", "The frames at the path's frame rate, for Save Video."),
    "path": (PATH, "The path as it was drawn, for FlowEval or another model."),
}


class VideoNode:
    RETURN_NAMES = tuple(_OUTPUTS)
    RETURN_TYPES, OUTPUT_TOOLTIPS = zip(*_OUTPUTS.values(), strict=True)
    OUTPUT_IS_LIST = (True,) * len(_OUTPUTS)  # so that a batch of photos saves as separate videos


@dataclass(frozen=True)
class Drawing:
    """The values of the inputs that say how a scene is drawn. Each field has its input's name."""

    path: CameraPath | None = None
    width: int = 0
    height: int = 0
    crop: bool = False
    scene_motion: float = 0.0
    look: Look = PLAIN
    draw_depth: bool = False
    motion_mask: Tensor | None = None
    holes: str = "filled"
    motion_regions: tuple[MotionRegion, ...] = ()
    alpha: bool = False
    """Whether the photo came with its transparency. This alone is not an input."""

    def __post_init__(self) -> None:
        check_choice("holes", self.holes, _HOLES)
        has_effects = (
            self.look is not PLAIN or self.scene_motion or self.motion_regions or self.alpha
        )
        if self.is_open and (self.path is None or has_effects):
            raise CamViGError(
                "Open holes need a path, and take no look, motion or transparency.",
                setting="holes",
            )

    @property
    def is_open(self) -> bool:
        return self.holes == "open"

    @classmethod
    def taken_from(cls, inputs: dict[str, Any]) -> "Drawing":
        """Take the drawing's inputs out of a node's `inputs`, and leave the rest."""
        return cls(**{x.name: inputs.pop(x.name) for x in fields(cls) if x.name in inputs})

    def aimed(self, photo: Tensor) -> "Drawing":
        """Return this drawing with its path cut to the video's shape, around the path's aim."""
        if self.path is None or not (self.width and self.height):
            return self
        aspects = photo.shape[1] / photo.shape[0], self.width / self.height
        return replace(self, path=cropped_to_aim(self.path, *aspects))

    def finish(self, photo: Tensor) -> Finish:
        aspect = None if self.path is None else self.path.aspect
        # SaveVideo fails on an odd side, and only once the frames have been drawn.
        width, height = (side + side % 2 for side in (self.width, self.height))
        size = video_size(photo.shape[1], photo.shape[0], width, height, aspect)
        finish = Finish(size, self.scene_motion, self.crop, look=self.look, alpha=self.alpha)
        return replace(finish, depth_frames=self.draw_depth, motion_regions=self.motion_regions)

    def require_room(self, photo: Tensor, videos: int) -> None:
        """Ask for the RAM for so many videos of an (H, W, C) photo, and refuse what cannot fit."""
        size, frames = self.finish(photo).rendering.frame_size(photo), videos * self._frames
        extras = self.draw_depth + self.alpha
        host.make_room(video_bytes(frames, size, extras) + self._working_bytes(photo))
        require_video_memory(frames, size, extras)
        if host.device().type == "cpu":
            require_drawing_memory(
                size, photo[..., 0].numel(), frames, extras, self.finish(photo).rendering.load
            )

    def motion_masks(self, photos: int) -> list[Tensor | None]:
        """Return the motion mask for each photo of a batch that `path` is for."""
        chosen = photos_for(self.path, photos)
        if self.motion_mask is None:
            return [None] * len(chosen)
        masks = masks_for("motion_mask", self.motion_mask, photos)
        return [masks[n] for n in chosen]

    def videos(
        self, scenes: Sequence[Scene], masks: list[Tensor | None], progress: host.Progress
    ) -> dict[str, Any]:
        """Draw every scene, and return a video node's outputs with a line about each clip."""
        videos = list(map(self._video, scenes, masks, progress.shared(len(scenes))))
        summary = notes_of(self.path).summary
        clips = [
            f"{len(frames)} frames of {frames.shape[2]}x{frames.shape[1]} at {self._fps:g} fps."
            + (f" The move is {summary}." if summary else "")
            for frames, *_ in videos
        ]
        return {
            "ui": {"camvig_report": clips},
            "result": tuple(map(list, zip(*videos, strict=True))),
        }

    def _video(self, scene: Scene, mask: Tensor | None, progress: host.Progress) -> tuple[Any, ...]:
        finish = replace(self.finish(scene.photo), motion_mask=mask)
        if self.path is not None and self.is_open:
            video = open_video(scene, self.path, finish, progress)
        else:
            video = self._filled_video(scene, finish, progress)
        depth = video.depth[None, ..., None].repeat(1, 1, 1, 3)
        # The extra channels are views, which take no more memory.
        if video.depth_frames is None:
            depths = host.withheld("Turn on draw_depth in the CamViG node that draws these frames.")
        else:
            depths = video.depth_frames[..., None].expand_as(video.frames)
        if video.alpha is None:
            clear = torch.zeros(video.depth.shape).expand_as(video.revealed)
        else:
            clear = video.alpha.neg_().add_(1)
        pictures = video.frames, video.revealed, video.native, depth, video.tokens, depths, clear
        return *pictures, host.video(video.frames, self._fps), self._drawn_path(scene, finish)

    def _drawn_path(self, scene: Scene, finish: Finish) -> CameraPath:
        """Return the path with the lens that the video's shape and crop have given it."""
        path, survey = (self.path or CameraPath.move("still")).fitted(), scene.survey
        cameras = framed(
            path, scene.photo, survey.disparity, finish.rendering, ignore, survey.picture
        )
        return with_notes(as_drawn(path, cameras, survey.aspect), notes_of(self.path))

    def _filled_video(self, scene: Scene, finish: Finish, progress: host.Progress) -> Video:
        host.make_device_room(self._working_bytes(scene.photo))
        shot = replace(scene, device=host.device()).shoot(self.path, finish, progress.part(0, 0))
        return shot.collected(
            lambda done, frame: progress(done, len(shot), frame.pixels if frame else None)
        )

    @property
    def _fps(self) -> float:
        return notes_of(self.path).fps

    @property
    def _frames(self) -> int:
        return DEFAULT_FRAMES if self.path is None else len(self.path)

    def _working_bytes(self, photo: Tensor) -> int:
        finish = self.finish(photo)
        # With motion blur, even one frame is a whole batch of drawings.
        frames = MAX_SUBFRAMES * self._frames if self.look.shutter else self._frames
        return round(
            finish.rendering.load
            * gpu_drawing_bytes(finish.rendering.frame_size(photo), frames, photo[..., 0].numel())
        )
