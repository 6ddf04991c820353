"""One photo or scene, and the options, to a video."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..models.transformer.sampling import Sampling
from ..render.framing import as_drawn
from ..render.shot import Shot
from ..scene.finish import Finish
from ..scene.reach import REBUILD, refuse_circling
from ..video_file import check_output, names_folder, write_video, write_videos
from .depth_options import shaping_from
from .files import check_distinct, inputs_of
from .framing_options import TIMED, Camera, camera_from, check_saved_path
from .look_options import with_look_options
from .model_options import Loader, sampling_from
from .source import Source
from .video_options import with_video_options

EXTRA_VIDEOS = ("native", "depth_video", "mask_video")
"""The options that name further videos."""


@dataclass(frozen=True)
class Job:
    options: argparse.Namespace
    source: Source
    output: str | Path
    camera: Camera
    finish: Finish
    sampling: Sampling

    @classmethod
    def of(cls, options: argparse.Namespace, source: Source, output: str | Path) -> "Job":
        """Refuses all that can be known to fail without a model, and writes nothing."""
        camera = camera_from(options, source.aspect, options.size.aspect, options.crop)
        assert camera is not None  # with no move, the command has made it still
        draft = camera.draft
        finish = with_video_options(shaping_from(options, source), options, source, draft)
        finish = with_look_options(finish, options)
        extras = [file for name in EXTRA_VIDEOS if (file := getattr(options, name)) is not None]
        check_output(
            output, size := finish.rendering.frame_size(source.photo), options.fps, finish.alpha
        )
        for file in extras:
            check_output(file, size, options.fps)
        timed = options.given & {*TIMED, "save_path"}
        if "fps" in options.given and not timed and all(map(names_folder, [output, *extras])):
            raise CamViGError("--fps has no effect, because a folder of frames keeps no rate.")
        refuse_circling(draft.fitted(), source.aspect)
        check_saved_path(options.save_path)
        check_distinct(inputs_of(options), [output, *extras, options.save_path])
        return cls(options, source, output, camera, finish, sampling_from(options))

    def run(self, load: Loader) -> str:
        """Writes the outputs, and describes the video."""
        options, (path, shot) = self.options, self._shot(load)
        named = {"picture": self.output, "depth": options.depth_video, "mask": options.mask_video}
        files = {part: file for part, file in named.items() if file}
        with tqdm(shot, unit="frame", leave=False, disable=options.quiet) as frames:
            pictures = ([getattr(frame, part) for part in files] for frame in frames)
            write_videos([*files.values()], pictures, options.fps)
        if options.native:
            write_video(options.native, shot.native, options.fps)
        if options.save_path:
            drawn = as_drawn(path, shot.cameras, self.source.aspect)
            drawn.save(
                options.save_path,
                size=self.finish.rendering.size_for(self.source.photo),
                fps=options.fps,
            )
        summary = f"{len(shot)} frames of {shot.size[0]}x{shot.size[1]}"
        width, height, _ = options.size.for_any_photo()
        if options.size.is_ratio and shot.size[1] < height:
            summary += f", all that the photo has in that shape (--size {width}x{height} enlarges)"
        if self.finish.scene_motion and shot.living is None:
            summary += ", with no sky or water to move, or none in the motion mask"
        return summary

    def _shot(self, load: Loader) -> tuple[CameraPath, Shot]:
        if (scene := self.source.scene) is None:
            pipeline, photo, seed = load(), self.source.photo, self.options.seed
            path = self.camera.path(lambda: pipeline.survey(photo, self.finish))
            return path, pipeline.shoot(photo, path, seed, self.sampling, self.finish)
        path = self.camera.path(lambda: scene.survey)
        try:
            return path, scene.shoot(path, self.finish)
        except CamViGError as error:
            again = "build it again with `camvig scene PHOTO` and these camera options"
            remedies = (again if each == REBUILD else each for each in error.remedies)
            raise CamViGError(error.cause, *remedies) from None
