"""The options that give the user's own depth map."""

import argparse
from pathlib import Path

from ..errors import CamViGError
from ..finish import DepthMap
from ..photo import read_depth


def add_depth_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("your own depth").add_argument
    add("--depth", type=Path, metavar="FILE", help="your own depth map, near bright; image or .npy")
    add("--metric-depth", action="store_true", help="the depth map holds distances")


def depth_from(options: argparse.Namespace) -> DepthMap | None:
    if options.metric_depth and not options.depth:
        raise CamViGError("--metric-depth describes a --depth map, and none was given.")
    return DepthMap(read_depth(options.depth), options.metric_depth) if options.depth else None
