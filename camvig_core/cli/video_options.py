"""Turning the flags for a video's size and scene motion into settings."""

import argparse
from dataclasses import replace

from ..camera.path import CameraPath
from ..errors import CamViGError, checking
from ..io.mask_file import read_mask
from ..io.photo import DEFAULT_LONG_SIDE, default_size, video_size
from ..render.motion_region import MotionRegion
from ..scene.finish import Finish
from ..shots.checks import parse_numbers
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
    given = options.motion_regions or ()
    regions = tuple(_motion_region(file, flow, source) for file, flow in given)
    return replace(
        finish,
        size=size,
        scene_motion=options.scene_motion,
        crop=options.crop,
        motion_regions=regions,
    )


def _motion_region(file: str, flow: str, source: Source) -> MotionRegion:
    """Read one `--motion-region`. `flow` is a direction, and optionally a comma and a speed."""
    direction, comma, speed = flow.lower().partition(",")
    degrees, speeds = parse_numbers(direction), parse_numbers(speed) if comma else (1.0,)
    mask = read_mask(file, source.aspect, source.orientation, "motion")
    with checking("motion_regions"):
        if len(speeds) != 1:
            raise CamViGError(f"Write a direction and a speed as down,1.5, not {flow!r:.30}.")
        return MotionRegion(mask, degrees[0] if len(degrees) == 1 else direction.strip(), speeds[0])
