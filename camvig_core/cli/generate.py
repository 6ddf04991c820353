"""`camvig generate`: a video from a photo or a scene, or one from each photo in a folder."""

import argparse

from ..errors import CamViGError
from .batch import run_batch
from .camera_options import check_needs
from .framing_options import FRAMED_SOURCES
from .job import Job
from .messages import say
from .model_options import check_device, pipeline_from
from .source import Source


def run(options: argparse.Namespace) -> None:
    check_device(options.device)
    if not options.given & {*FRAMED_SOURCES}:
        _hold_still(options)
    if options.photo.is_dir():
        run_batch(options)
        return
    if given := options.given & {"reel", "dissolve"}:
        flag = options.flags[max(given)]
        raise CamViGError(f"{flag} goes with a folder of photos, and {options.photo} is not one.")
    job = Job.of(options, Source.read(options.photo, options), options.output)
    summary = job.prepare(lambda: pipeline_from(options)).write(options.output)
    say(options, f"Wrote {options.output}: {summary}.")


def _hold_still(options: argparse.Namespace) -> None:
    """Set the options for a living photo: the camera holds still, and the scene moves."""
    check_needs(options, dict.fromkeys(("amount", "easing"), ("move",)))
    check_needs(options, dict.fromkeys(("aim", "centred"), FRAMED_SOURCES))
    options.move = "still"
    options.given.add("move")
    if "scene_motion" not in options.given:
        options.scene_motion = 1.0
