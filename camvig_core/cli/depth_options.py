"""Turning the depth and mask flags into the settings that shape a scene."""

import argparse

from ..depth_file import read_depth
from ..errors import CamViGError
from ..io.mask_file import read_mask
from ..scene.depth_map import DepthMap
from ..scene.finish import Finish
from .source import Source


def shaping_from(options: argparse.Namespace, source: Source) -> Finish:
    """Return a `Finish` with only the settings that shape a scene."""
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
