"""The options that describe a camera path, which every command shares."""

import argparse
from pathlib import Path

from ..camera.formats.chan import ROTATION_ORDERS
from ..camera.keyframes import from_keyframes
from ..camera.moves import EASINGS, MOVES
from ..camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath
from ..camera.style import LOOPS, styled
from ..errors import CamViGError


def add_camera_options(parser: argparse.ArgumentParser, required: bool) -> None:
    group = parser.add_argument_group("camera")
    add = group.add_mutually_exclusive_group(required=required).add_argument
    add("--move", metavar="NAME", help=", ".join(MOVES))
    add("--path", type=Path, metavar="FILE", help="a camera file or a capture's folder")
    add("--keyframes", metavar="TEXT", help='such as "24: orbit_left=6; 48: forward=0.1"')
    add = group.add_argument
    add("--amount", type=float, metavar="X", help="median depths, degrees, or a zoom's ratio")
    add("--easing", metavar="NAME", help=f"{', '.join(EASINGS)} (default: linear)")
    add("--fov", type=float, default=DEFAULT_FOV, help="horizontal degrees (default: %(default)g)")
    add("--strength", type=float, metavar="X", help="multiplies the travel of a --path")
    add(
        "--rotation-order", default="ZXY", metavar="ABC", help=f".chan: {' '.join(ROTATION_ORDERS)}"
    )
    add("--camera", metavar="NAME", help="which camera of a ReCamMaster file")
    add("--loop", default="off", metavar="KIND", help=", ".join(LOOPS))
    add("--shake", type=float, default=0.0, metavar="DEGREES", help="handheld sway; try 0.25")
    add("--seed", type=int, default=0, metavar="N", help="for the model and the shake (default: 0)")


def path_from(options: argparse.Namespace, aspect: float) -> CameraPath | None:
    for option, needs in ("amount", "move"), ("easing", "move"), ("strength", "path"):
        if getattr(options, option) is not None and not getattr(options, needs):
            raise CamViGError(f"--{option} goes with --{needs}.")
    frames = options.frames
    if options.move is not None:
        frames, easing = DEFAULT_FRAMES if frames is None else frames, options.easing or "linear"
        path = CameraPath.move(options.move, options.amount, frames, options.fov, easing)
    elif options.keyframes is not None:
        path = from_keyframes(options.keyframes, fov=options.fov)
    elif options.path:
        path = CameraPath.load(
            options.path,
            fov=options.fov,
            aspect=aspect,
            rotation_order=options.rotation_order,
            camera=options.camera,
        )
        path = path if options.strength is None else path.fitted(options.strength)
    else:
        return None
    path = path if frames is None else path.resampled(frames)
    return styled(path, options.loop, options.shake, options.seed)
