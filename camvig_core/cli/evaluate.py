"""`camvig eval`: whether a video's camera obeyed."""

import argparse
import json
import math
from pathlib import Path

from ..errors import CamViGError
from ..io.photo import write_picture
from ..metrics.evaluate import evaluate
from ..video_file import DEFAULT_FPS
from ..video_reading import VideoFile
from .camera_options import SOURCES, add_camera_options, check_needs, path_from
from .files import check_distinct
from .messages import tell


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", type=Path, help="a video file or a folder of pictures")
    add("--reference", type=Path, metavar="VIDEO", help="a video with the wanted motion")
    add("--json", action="store_true", help="print numbers in place of the report")
    add("--plot", type=Path, metavar="PNG", help="draw asked against measured motion")
    add("--flow", type=Path, metavar="PNG", help="draw the total optical flow")
    add("--frames", type=int, metavar="N", help="the path's length before --last-frame and --shake")
    add("--fps", type=float, help=f"the rate that --shake was made for (default: {DEFAULT_FPS:g})")
    add_camera_options(parser, required=False)
    parser.set_defaults(seed=None)


def run(options: argparse.Namespace) -> None:
    if all(getattr(options, name) is None for name in (*SOURCES, "reference")):
        raise CamViGError("Say what to compare with: --move, --path, --keyframes or --reference.")
    if options.amount == "auto":
        raise CamViGError("--amount auto needs the photo: give --path what --save-path wrote.")
    check_distinct([options.video, options.reference], [options.plot, options.flow])
    check_needs(options, {"seed": ("shake",), "fps": ("shake",)})
    options.seed, options.fps = (
        options.seed or 0,
        DEFAULT_FPS if options.fps is None else options.fps,
    )
    frames = VideoFile(options.video)
    if options.move and options.frames is None and options.last_frame is None:
        options.frames = len(frames)
    path = path_from(options, frames.shape[2] / frames.shape[1])
    reference = VideoFile(options.reference) if options.reference else None
    found = evaluate(frames, path, reference)
    for file, picture in (options.plot, found.plot), (options.flow, found.flow_picture):
        if file:
            write_picture(file, picture)
    numbers = {name: None if math.isnan(value) else value for name, value in found.numbers.items()}
    tell(json.dumps({"verdict": found.verdict, **numbers}) if options.json else found.report)
