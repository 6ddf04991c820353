"""Turning the flags for a video's size and scene motion into settings."""

import argparse
from dataclasses import replace

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..io.mask_file import read_mask
from ..io.photo import DEFAULT_LONG_SIDE, default_size, video_size
from ..scene.finish import Finish
from .flag_values import Size
from .source import Source


def full_size(size: Size) -> Size:
    """Turn a ratio into its largest default size, however few pixels a photo has in that shape."""
    if size.aspect is None or size.width:
        return size
    height = DEFAULT_LONG_SIDE / min(size.aspect, 1)
    return Size(*default_size(height * size.aspect, height), size.aspect)


def with_video_options(
    finish: Finish, options: argparse.Namespace, source: Source, path: CameraPath
) -> Finish:
    width, height, aspect = options.size
    size = video_size(*source.size, width, height, aspect or path.aspect)
    if options.motion_mask:
        if not options.scene_motion:
            raise CamViGError("--motion-mask has no effect, because --scene-motion is 0.")
        mask = read_mask(options.motion_mask, source.aspect, source.orientation, "motion")
        finish = replace(finish, motion_mask=mask)
    return replace(finish, size=size, scene_motion=options.scene_motion, crop=options.crop)
