"""The options for the lens, an overlay, and what is written besides the colours."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..errors import CamViGError
from ..io.photo import opened, to_tensor
from ..render.looks.look import DEFAULT_BLUR, Look, Point
from ..scene.finish import Finish
from ..shots.checks import parse_numbers


def add_look_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("lens and layers").add_argument
    widest = f"the widest blur, of the width (with a focus: {DEFAULT_BLUR:g})"
    add("--blur", type=float, metavar="PERCENT", help=widest)
    add("--focus", type=_point, metavar="X,Y", help="in fractions of the photo; else the aim")
    add("--focus-to", type=_point, metavar="X,Y", help="where the focus travels to")
    add("--shutter", type=float, default=0.0, metavar="DEGREES", help="motion blur; film has 180")
    add("--overlay", type=Path, metavar="FILE", help="a picture with alpha, such as a title")
    add("--overlay-depth", type=float, metavar="X", help="default: just behind the subject")
    add = parser.add_argument_group("further outputs").add_argument
    add("--depth-video", metavar="FILE", help="each frame's depth; near is bright")
    add("--mask-video", metavar="FILE", help="white where a frame is invented")
    add("--stereo", dest="side_by_side", action="store_true", help="two eyes, side by side")
    add("--stereo-strength", dest="stereo", type=float, default=1.0, metavar="X", help="default: 1")
    add("--alpha", action="store_true", help="keep transparency, in .mov, .webp or PNGs")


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


def _point(text: str) -> Point:
    if len(point := parse_numbers(text)) != 2:
        raise argparse.ArgumentTypeError(f"write two fractions, as 0.5,0.4, not {text!r:.30}")
    return point[0], point[1]
