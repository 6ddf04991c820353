"""`camvig generate`: a video from a photo or a scene, or one from each photo in a folder."""

import argparse
from pathlib import Path

from .batch import add_batch_options, refuse_batch_options, run_batch
from .camera_options import add_camera_options, check_needs
from .depth_options import add_depth_options
from .framing_options import FRAMED_SOURCES, add_framing_options
from .job import Job
from .look_options import add_look_options
from .messages import say
from .model_options import add_model_options, pipeline_from
from .source import Source
from .video_options import add_video_options


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, help="a photo, a saved scene, or a folder of photos")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but refusals")
    add_framing_options(parser, add_camera_options(parser, required=False))
    add_video_options(parser)
    add_look_options(parser)
    add_batch_options(parser)
    add_depth_options(parser)
    add_model_options(parser)


def run(options: argparse.Namespace) -> None:
    if all(getattr(options, name) is None for name in FRAMED_SOURCES):
        _hold_still(options)
    if options.photo.is_dir():
        run_batch(options)
        return
    refuse_batch_options(options)
    job = Job.of(options, Source.read(options.photo, options), options.output)
    say(options, f"Wrote {options.output}: {job.run(lambda: pipeline_from(options))}.")


def _hold_still(options: argparse.Namespace) -> None:
    """With no move the photo lives."""
    check_needs(options, dict.fromkeys(("amount", "easing"), ("move",)))
    check_needs(options, dict.fromkeys(("aim", "centred"), FRAMED_SOURCES))
    options.move = "still"
    if "scene_motion" not in options.given:
        options.scene_motion = 1.0
