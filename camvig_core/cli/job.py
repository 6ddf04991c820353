"""One photo or scene, and the options, to a video."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..models.transformer.sampling import Sampling
from ..scene.finish import Finish
from ..scene.reach import REBUILD
from ..scene.shot import Shot
from ..video_file import check_output, write_video
from .camera_options import path_from
from .depth_options import shaping_from
from .files import check_distinct, inputs_of
from .model_options import Loader, sampling_from
from .source import Source
from .video_options import with_video_options

EXTRA_VIDEOS = ("native",)
"""The options that name further videos."""


@dataclass(frozen=True)
class Job:
    options: argparse.Namespace
    source: Source
    output: str | Path
    path: CameraPath
    finish: Finish
    sampling: Sampling

    @classmethod
    def of(cls, options: argparse.Namespace, source: Source, output: str | Path) -> "Job":
        """Refuses all that can be known to fail without a model, and writes nothing."""
        path = path_from(options, source.aspect)
        assert path is not None  # the parser requires one
        finish = with_video_options(shaping_from(options, source), options, source)
        outputs = [output, *filter(None, (getattr(options, name) for name in EXTRA_VIDEOS))]
        for file in outputs:
            check_output(file, finish.size_for(source.photo), options.fps)
        check_distinct(inputs_of(options), outputs)
        return cls(options, source, output, path, finish, sampling_from(options))

    def run(self, load: Loader) -> str:
        """Writes the outputs, and describes the video."""
        options, shot = self.options, self._shot(load)
        with tqdm(shot, unit="frame", leave=False, disable=options.quiet) as frames:
            write_video(self.output, (frame.pixels for frame in frames), options.fps)
        if options.native:
            write_video(options.native, shot.native, options.fps)
        return f"{len(shot)} frames of {shot.size[0]}x{shot.size[1]}"

    def _shot(self, load: Loader) -> Shot:
        if self.source.scene is None:
            photo, seed = self.source.photo, self.options.seed
            return load().shoot(photo, self.path, seed, self.sampling, self.finish)
        try:
            return self.source.scene.shoot(self.path, self.finish)
        except CamViGError as error:
            again = "build it again with `camvig scene PHOTO` and these camera options"
            remedies = (again if each == REBUILD else each for each in error.remedies)
            raise CamViGError(error.cause, *remedies) from None
