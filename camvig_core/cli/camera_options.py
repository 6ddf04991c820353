"""The options that describe a camera path, which every command shares."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..camera.keyframes import from_keyframes
from ..camera.moves import EASINGS, MOVES
from ..camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath, read_path
from ..camera.style import LOOPS, styled
from ..errors import CamViGError

SOURCES = ("move", "path", "keyframes")
# Each option, and those of which it needs one in order to have any effect.
FILE_NEEDS: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("strength", "no_fit", "rotation_order", "camera"), ("path",)
)
_NEEDS = {
    **dict.fromkeys(("amount", "easing"), ("move",)),
    **FILE_NEEDS,
    **dict.fromkeys(("frames", "fov", "loop", "shake", "last_frame"), SOURCES),
}


def add_camera_options(parser: argparse.ArgumentParser, required: bool) -> Any:
    """Gives the group of options of which one is the move."""
    group = parser.add_argument_group("camera")
    sources = group.add_mutually_exclusive_group(required=required)
    add = sources.add_argument
    add("--move", metavar="NAME", help=", ".join(MOVES))
    add("--path", type=Path, metavar="FILE", help="a camera file or a capture's folder")
    add("--keyframes", metavar="TEXT", help='such as "24: orbit_left=6; 48: forward=0.1"')
    add = group.add_argument
    add(
        "--amount",
        type=_amount,
        metavar="X",
        help="median depths, degrees, a zoom's ratio, or auto",
    )
    add("--easing", metavar="NAME", help=f"{', '.join(EASINGS)} (default: linear)")
    add("--fov", type=float, help=f"horizontal degrees (default: the file's, or {DEFAULT_FOV:g})")
    add("--strength", type=float, metavar="X", help="multiplies the travel of a --path")
    add(
        "--no-fit", action="store_true", default=None, help="the --path is in median depths already"
    )
    add(
        "--rotation-order", metavar="NAME", help="for .chan: Nuke, Blender, or an order such as YXZ"
    )
    add("--camera", metavar="NAME", help="which camera of a ReCamMaster file")
    add("--loop", metavar="KIND", help=", ".join(LOOPS))
    add("--shake", type=float, metavar="DEGREES", help="handheld sway; try 0.25")
    add(
        "--last-frame", type=int, metavar="N", help="end at this frame of the video, counted from 0"
    )
    add("--seed", type=int, default=0, metavar="N", help="for the model and the shake (default: 0)")
    return sources


def check_needs(options: argparse.Namespace, needs: dict[str, tuple[str, ...]] = _NEEDS) -> None:
    """Refuse an option that is given without any of those that it goes with."""
    for name, others in needs.items():
        if getattr(options, name) is not None and all(getattr(options, o) is None for o in others):
            raise CamViGError(f"{_flag(name)} goes with {' or '.join(map(_flag, others))}.")


def check_still(options: argparse.Namespace) -> None:
    for name in "amount", "easing":
        if options.move == "still" and getattr(options, name):
            raise CamViGError(f"--move still takes no {_flag(name)}.")


def path_from(options: argparse.Namespace, aspect: float) -> CameraPath | None:
    """The command must also have `frames` and `fps` among its options."""
    check_needs(options)
    frames, fov = options.frames, DEFAULT_FOV if options.fov is None else options.fov
    if options.move is not None:
        check_still(options)
        frames, easing = DEFAULT_FRAMES if frames is None else frames, options.easing or "linear"
        path = CameraPath.move(options.move, options.amount, frames, fov, easing)
    elif options.keyframes is not None:
        path = from_keyframes(options.keyframes, fov=fov)
        if fov != DEFAULT_FOV and path.fov.allclose(from_keyframes(options.keyframes).fov):
            raise CamViGError("--fov has no effect, because every keyframe sets its own fov.")
    elif options.path is not None:
        path = imported(options, aspect)
    else:
        return None
    path = path if frames is None else path.resampled(frames)
    path = styled(path, options.loop or "off", options.shake or 0, options.seed, options.fps)
    # Last, so that it counts the video's own frames, as the pipeline's refusals do.
    return path if options.last_frame is None else path.cut(options.last_frame)


def imported(options: argparse.Namespace, aspect: float) -> CameraPath:
    path, idle = read_path(
        options.path, DEFAULT_FOV, aspect, options.rotation_order, options.camera
    )
    for name, kind in ("rotation_order", ".chan"), ("camera", "ReCamMaster"):
        if name in idle and getattr(options, name) is not None:
            raise CamViGError(f"{_flag(name)} is for {kind} files, and {options.path} is not one.")
    if options.strength is not None and not path.poses[:, :3, 3].any():
        raise CamViGError(f"--strength multiplies travel, and {options.path} has none.")
    path = path if options.fov is None else path.with_fov(options.fov)
    path = replace(path, file_units=False) if options.no_fit else path
    return path if options.strength is None else path.fitted(options.strength)


def _amount(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a number or auto, not {text!r:.30}") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
