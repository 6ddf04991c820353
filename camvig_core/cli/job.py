"""Making one video, in three steps: check the options, build the scene, and write the frames."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..progress import Progress
from ..render.framing import as_drawn
from ..render.shot import Shot
from ..scene.finish import Finish
from ..scene.reach import REBUILD, refuse_circling
from ..video_file import check_output, names_folder, write_video, write_videos
from .depth_options import shaping_from
from .files import check_distinct, inputs_of
from .framing_options import TIMED, Camera, camera_from, check_saved_path
from .look_options import with_look_options
from .model_options import sampling_from
from .source import Source
from .video_options import full_size, with_video_options

if TYPE_CHECKING:
    from .. import CamViGPipeline

EXTRA_VIDEOS = ("native", "depth_video", "mask_video")
"""The options that name further videos."""


@dataclass(frozen=True)
class Job:
    """A photo or a scene, with options that have passed every check that needs no model."""

    options: argparse.Namespace
    source: Source
    camera: Camera
    finish: Finish

    @classmethod
    def of(cls, options: argparse.Namespace, source: Source, output: str | Path) -> Job:
        camera = camera_from(options, source, options.size.aspect, options.crop)
        assert camera is not None  # with no move, the command has chosen "still"
        draft = camera.draft
        finish = with_video_options(shaping_from(options, source), options, source, draft)
        finish = with_look_options(finish, options)
        extras = [file for name in EXTRA_VIDEOS if (file := getattr(options, name)) is not None]
        size = finish.rendering.frame_size(source.photo)
        check_output(output, size, options.fps, finish.alpha)
        for file in extras:
            check_output(file, size, options.fps)
        timed = options.given & {*TIMED, "save_path"}
        if "fps" in options.given and not timed and all(map(names_folder, [output, *extras])):
            raise CamViGError("--fps has no effect, because a folder of frames keeps no rate.")
        refuse_circling(draft.fitted(), source.aspect)
        check_saved_path(options)
        check_distinct(inputs_of(options), [output, *extras, options.save_path])
        if source.scene is None:
            sampling_from(options)
        return cls(options, source, camera, finish)

    def prepare(self, load: Callable[[], CamViGPipeline], progress: Progress | None = None) -> Take:
        """Build the scene and fit the path to it. A saved scene does not call `load`."""
        options, source = self.options, self.source
        path, move, shot = self._shot(load, progress)
        notes = [f"{len(shot)} frames of {shot.size[0]}x{shot.size[1]}"]
        width, height, _ = full_size(options.size)
        if options.size.is_ratio and shot.size[1] < height:
            notes.append(f"all that the photo has in that shape (--size {width}x{height} enlarges)")
        notes += [source.lens_note(options, path), move]
        drawn = as_drawn(path, shot.cameras, source.aspect) if options.save_path else None
        eye_size = self.finish.rendering.size_for(source.photo)
        return Take(options, shot, path.photo_fov, drawn, eye_size, ", ".join(filter(None, notes)))

    def _shot(
        self, load: Callable[[], CamViGPipeline], progress: Progress | None
    ) -> tuple[CameraPath, str, Shot]:
        if (scene := self.source.scene) is None:
            pipeline, photo, seed = load(), self.source.photo, self.options.seed
            path, move = self.camera.fit(lambda: pipeline.survey(photo, self.finish))
            sampling = sampling_from(self.options)
            return path, move, pipeline.shoot(photo, path, seed, sampling, self.finish, progress)
        path, move = self.camera.fit(lambda: scene.survey)
        try:
            return path, move, scene.shoot(path, self.finish)
        except CamViGError as error:
            again = "build it again with `camvig scene PHOTO` and these camera options"
            remedies = (again if each == REBUILD else each for each in error.remedies)
            raise CamViGError(error.cause, *remedies, setting=error.setting) from None


@dataclass(frozen=True)
class Take:
    """A video that is ready to draw."""

    options: argparse.Namespace
    shot: Shot
    photo_fov: float
    path_to_save: CameraPath | None
    eye_size: tuple[int, int]
    summary: str

    def write(self, output: str | Path) -> str:
        """Draw and write the video and any further outputs. Return a description of the video."""
        options = self.options
        named = {"picture": output, "depth": options.depth_video, "mask": options.mask_video}
        files = {part: file for part, file in named.items() if file}
        with tqdm(self.shot, unit="frame", leave=False, disable=options.quiet) as frames:
            pictures = ([getattr(frame, part) for part in files] for frame in frames)
            write_videos([*files.values()], pictures, options.fps, photo_fov=self.photo_fov)
        if options.native:
            write_video(options.native, self.shot.native, options.fps)
        if self.path_to_save is not None:
            order = options.rotation_order or "Nuke"
            self.path_to_save.save(
                options.save_path, size=self.eye_size, fps=options.fps, rotation_order=order
            )
        return self.summary
