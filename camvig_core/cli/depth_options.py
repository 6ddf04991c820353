"""The options that give the user's own depth map."""

import argparse
from pathlib import Path

from ..depth_file import read_depth
from ..errors import CamViGError
from ..photo import opened
from ..scene.own_depth import NEAR_ENDS, DepthMap


def add_depth_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your own depth")
    group.add_argument(
        "--depth", type=Path, metavar="FILE", help="a greyscale picture, .exr, .npy or .npz"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--metric-depth", dest="metric", action="store_true", help="the map holds distances")
    add("--near", choices=NEAR_ENDS, help="default: bright; refused if it looks inside out")


def depth_from(options: argparse.Namespace) -> DepthMap | None:
    if options.depth:
        depth = DepthMap(read_depth(options.depth), options.metric, options.near)
        with opened("photo", options.photo) as photo:
            return depth.for_photo(photo)
    if options.metric or options.near:
        flag = "--metric-depth" if options.metric else "--near"
        raise CamViGError(f"{flag} describes a --depth map, and none was given.")
    return None
