"""The options by which the user corrects a scene's shape."""

import argparse
from pathlib import Path

from ..depth_file import read_depth
from ..errors import CamViGError
from ..io.mask_file import read_mask
from ..scene.depth_map import NEAR_ENDS, DepthMap
from ..scene.finish import Finish
from ..scene.settings import MAX_DEPTH_STRENGTH
from .source import Source


def add_depth_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("shape")
    add = group.add_mutually_exclusive_group().add_argument
    add("--depth-model", metavar="NAME", help="a transformers model's folder or repository")
    add("--depth", type=Path, metavar="FILE", help="a greyscale picture, .exr, .npy or .npz")
    add = group.add_mutually_exclusive_group().add_argument
    add("--metric-depth", dest="metric", action="store_true", help="the map holds distances")
    add("--near", choices=NEAR_ENDS, help="default: bright; refused if it looks inside out")
    add = group.add_argument
    add("--subject-mask", type=Path, metavar="FILE", help="white is kept whole and in front")
    strengths = f"from 0, a flat card, to {MAX_DEPTH_STRENGTH:g} (default: %(default)g)"
    add("--depth-strength", type=float, default=1.0, metavar="X", help=strengths)


def shaping_from(options: argparse.Namespace, source: Source) -> Finish:
    """A finish with only the settings that shape a scene."""
    depth = mask = None
    if options.depth:
        values = read_depth(options.depth)
        depth = DepthMap(values, options.metric, options.near, photo_orientation=source.orientation)
    elif options.metric or options.near:
        flag = "--metric-depth" if options.metric else "--near"
        raise CamViGError(f"{flag} describes a --depth map, and none was given.")
    if options.subject_mask:
        mask = read_mask(options.subject_mask, source.aspect, source.orientation)
    strength = options.depth_strength
    return Finish(depth=depth, subject_mask=mask, depth_strength=strength, alpha=options.alpha)
