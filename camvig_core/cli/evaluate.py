"""`camvig eval`: measure whether a video's camera obeyed."""

import argparse
import json
import math

from ..camera.path import DEFAULT_FOV
from ..errors import CamViGError
from ..io.photo import write_picture
from ..metrics.evaluate import evaluate
from ..video_reading import VideoFile
from .camera_options import SOURCES, check_needs, path_from
from .files import check_distinct, inputs_of
from .messages import tell


def run(options: argparse.Namespace) -> None:
    if options.given.isdisjoint((*SOURCES, "reference")):
        raise CamViGError("Say what to compare with: --move, --path, --keyframes or --reference.")
    if options.amount == "auto":
        raise CamViGError("--amount auto needs the photo: give --path what --save-path wrote.")
    check_distinct(inputs_of(options), [options.plot, options.flow])
    check_needs(options, {"seed": ("shake",), "fps": ("shake",)})
    frames = VideoFile(options.video)
    if options.move and options.frames is None and options.last_frame is None:
        options.frames = len(frames)
    path = path_from(options, frames.shape[2] / frames.shape[1], frames.photo_fov() or DEFAULT_FOV)
    reference = VideoFile(options.reference) if options.reference else None
    found = evaluate(frames, path, reference)
    for file, picture in (options.plot, found.plot), (options.flow, found.flow_picture):
        if file:
            write_picture(file, picture)
    numbers = {name: None if math.isnan(value) else value for name, value in found.numbers.items()}
    tell(json.dumps({"verdict": found.verdict, **numbers}) if options.json else found.report)
