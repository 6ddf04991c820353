"""`camvig eval`: whether a video's camera obeyed."""

import argparse
import json
import math
from pathlib import Path

from ..errors import CamViGError
from ..metrics.evaluate import LONG_SIDE, evaluate
from ..photo import write_picture
from ..video_reading import read_video
from .camera_options import add_camera_options, path_from
from .files import check_distinct


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(frames=None)
    add = parser.add_argument
    add("video", type=Path, help="a video file or a folder of pictures")
    add("--reference", type=Path, metavar="VIDEO", help="a video with the wanted motion")
    add("--json", action="store_true", help="print numbers in place of the report")
    add("--plot", type=Path, metavar="PNG", help="draw asked against measured motion")
    add("--flow", type=Path, metavar="PNG", help="draw the total optical flow")
    add_camera_options(parser, required=False)


def run(options: argparse.Namespace) -> None:
    if not (options.move or options.path or options.keyframes or options.reference):
        raise CamViGError("Say what to compare with: --move, --path, --keyframes or --reference.")
    check_distinct([options.video, options.reference], [options.plot, options.flow])
    frames = read_video(options.video, LONG_SIDE)
    if options.move:
        options.frames = len(frames)
    path = path_from(options, frames.shape[2] / frames.shape[1])
    reference = read_video(options.reference, LONG_SIDE) if options.reference else None
    found = evaluate(frames, path, reference)
    for file, picture in (options.plot, found.plot), (options.flow, found.flow_picture):
        if file:
            write_picture(file, picture)
    numbers = {name: None if math.isnan(value) else value for name, value in found.numbers.items()}
    print(json.dumps({"verdict": found.verdict, **numbers}) if options.json else found.report)
