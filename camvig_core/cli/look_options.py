"""Turning the flags for blur, overlays, stereo and depth frames into settings."""

import argparse
from dataclasses import replace

from ..errors import CamViGError
from ..io.photo import opened, to_tensor
from ..render.look import Look
from ..scene.finish import Finish


def with_look_options(finish: Finish, options: argparse.Namespace) -> Finish:
    if "stereo" in options.given and not options.side_by_side:
        raise CamViGError("--stereo-strength goes with --stereo.")
    if options.side_by_side and not options.stereo:
        raise CamViGError("--stereo-strength must be above 0, or there is only one eye.")
    overlay, stereo = None, options.stereo if options.side_by_side else 0.0
    if options.overlay:
        with opened("overlay", options.overlay) as picture:
            overlay = to_tensor(picture, alpha=True)
    focus = options.focus
    if focus is None and (options.blur or options.focus_to) and options.aim != "subject":
        focus = options.aim
    lens = options.blur, focus, options.focus_to, options.shutter
    look = Look(*lens, overlay, options.overlay_depth, stereo)
    if (look.focus or look.focus_to) and not look.widest_blur:
        raise CamViGError("A focus has no effect with --blur 0.")
    return replace(finish, look=look, depth_frames=options.depth_video is not None)
