"""The flags of every subcommand. The `*_options` modules turn their values into settings.

This imports neither NumPy nor torch, so that `--help` and a mistyped flag are answered at once.
"""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ..shots.checks import parse_box
from . import flag_values as values

FPS = 24.0
_PATH_LENGTH = "the path's length before --last-frame and --shake"


def add_generate(parser: ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, help="a photo, a saved scene, or a folder of photos")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only problems")
    _add_framing(parser, _add_camera(parser))
    _add_video(parser)
    _add_looks(parser)
    add = parser.add_argument_group("a folder of photos").add_argument
    add("--reel", metavar="FILE", help="also join the clips into one video")
    add("--dissolve", type=float, default=0.5, metavar="SECONDS", help="default: %(default)g")
    _add_depth(parser)
    _add_model(parser)


def add_scene(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("photo", type=Path, help="a photo, or a saved scene")
    add("-o", "--output", type=Path, metavar="FILE", help=".safetensors, .glb, .ply")
    add("--plates", type=Path, metavar="DIR", help="write its plates and their masks, to paint")
    add("--repainted", type=Path, metavar="DIR", help="put painted plates into a saved scene")
    add("--alpha", action="store_true", help="keep the photo's transparency")
    add("-q", "--quiet", action="store_true", help="print only problems")
    _add_framing(parser, _add_camera(parser))
    add = parser.add_argument_group("as in the video that the scene is for").add_argument
    add("--frames", type=int, metavar="N", help=_PATH_LENGTH)
    add("--fps", type=float, default=FPS, help="for --shake or --duration (default: %(default)g)")
    _add_depth(parser)
    _add_model(parser)


def add_evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("video", type=Path, help="a video file or a folder of pictures")
    add("--reference", type=Path, metavar="VIDEO", help="a video with the wanted motion")
    add("--json", action="store_true", help="print numbers in place of the report")
    add("--plot", type=Path, metavar="PNG", help="draw asked against measured motion")
    add("--flow", type=Path, metavar="PNG", help="draw the total optical flow")
    add("--frames", type=int, metavar="N", help=_PATH_LENGTH)
    add("--fps", type=float, default=FPS, help="as --shake was made for (default: %(default)g)")
    _add_camera(parser)


def _add_camera(parser: ArgumentParser) -> Any:
    """Add the flags of a camera path. Return the group of those of which one gives the move."""
    group = parser.add_argument_group("camera")
    sources = group.add_mutually_exclusive_group()
    add = sources.add_argument
    add("--move", type=values.name, metavar="NAME", help=", ".join(values.MOVES))
    add("--path", type=Path, metavar="FILE", help="a camera file or a capture's folder")
    add("--keyframes", metavar="TEXT", help='such as "24: orbit_left=6; 48: forward=0.1"')
    add = group.add_argument
    amounts = "median depths, degrees, a zoom's ratio, or auto"
    add("--amount", type=values.amount, metavar="X", help=amounts)
    add("--easing", type=values.name, metavar="NAME", help=", ".join(values.EASINGS))
    add("--fov", type=float, help="horizontal degrees (default: the file's, the photo's, or 55)")
    add("--strength", type=float, metavar="X", help="multiplies the travel of a --path")
    add("--no-fit", action="store_true", help="the --path is in median depths already")
    orders = "of a .chan that is read or saved: Nuke, Blender, or an order such as YXZ"
    add("--rotation-order", metavar="NAME", help=orders)
    add("--camera", metavar="NAME", help="which camera of a rig or of a ReCamMaster file")
    add("--loop", type=values.name, metavar="KIND", help=", ".join(values.LOOPS))
    add("--shake", type=float, metavar="DEGREES", help="handheld sway; try 0.25")
    add("--last-frame", type=int, metavar="N", help="end at this frame, counted from 0")
    add("--seed", type=int, default=0, metavar="N", help="for the model and the shake (default: 0)")
    return sources


def _add_framing(parser: ArgumentParser, sources: Any) -> None:
    add = sources.add_argument
    add("--preset", type=values.name, metavar="NAME", help=", ".join(values.PRESETS))
    boxes = "from one rectangle to another, in fractions of the photo"
    add("--ken-burns", type=values.argument(parse_box), nargs=2, metavar="L,T,R,B", help=boxes)
    add = parser.add_argument_group("framing").add_argument
    add("--aim", type=values.aim, metavar="X,Y", help="fractions of the photo, or: subject")
    add("--centred", action="store_true", help="the photo is the move's middle")
    add("--duration", type=float, metavar="SECONDS", help="in place of --frames")


def _add_video(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("video").add_argument
    add("-o", "--output", required=True, help=".mp4, .mov, .webp, .gif, or a folder")
    add("--frames", type=int, metavar="N", help="default: 49, or the path's own")
    sizes = "or a ratio such as 9:16 (default: the photo's, up to 1280)"
    add("--size", type=values.size, default=values.Size(), metavar="WxH", help=sizes)
    add("--fps", type=float, default=FPS, help="default: %(default)g")
    add("--crop", action="store_true", help="zoom in so as never to see past the photo's border")
    speed = "how fast sky and water drift (default: 1 with no move, and 0 with one)"
    add("--scene-motion", type=float, default=0.0, metavar="X", help=speed)
    add("--motion-mask", type=Path, metavar="FILE", help="only what is white may drift")
    add(
        "--motion-region",
        dest="motion_regions",
        action="append",
        nargs=2,
        metavar=("FILE", "DIRECTION[,SPEED]"),
        help="what is white flows up, down, left, right, or at this angle; may be repeated",
    )
    add("--native", metavar="FILE", help="also write the model's own 17x128x128 clip")
    add("--save-path", type=Path, metavar="FILE", help="also write the path as it was drawn")


def _add_looks(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("lens and layers").add_argument
    widest = "the widest blur, in percent of the width (with a focus: 1.5)"
    add("--blur", type=float, metavar="PERCENT", help=widest)
    add("--focus", type=values.point, metavar="X,Y", help="fractions of the photo; else the aim")
    add("--focus-to", type=values.point, metavar="X,Y", help="where the focus travels to")
    add("--shutter", type=float, default=0.0, metavar="DEGREES", help="motion blur; film has 180")
    add("--overlay", type=Path, metavar="FILE", help="a picture with alpha, such as a title")
    add("--overlay-depth", type=float, metavar="X", help="default: just behind the subject")
    add = parser.add_argument_group("further outputs").add_argument
    add("--depth-video", metavar="FILE", help="each frame's depth; near is bright")
    add("--mask-video", metavar="FILE", help="white where a frame is invented")
    add("--stereo", dest="side_by_side", action="store_true", help="two eyes, side by side")
    add("--stereo-strength", dest="stereo", type=float, default=1.0, metavar="X", help="default: 1")
    add("--alpha", action="store_true", help="keep transparency, in .mov, .webp or PNGs")


def _add_depth(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("shape")
    add = group.add_mutually_exclusive_group().add_argument
    add("--depth-model", metavar="NAME", help="a transformers model's folder or repository")
    add("--depth", type=Path, metavar="FILE", help="a grey picture, .exr, .npy, .npz or .heic")
    add = group.add_mutually_exclusive_group().add_argument
    add("--metric-depth", dest="metric", action="store_true", help="the map holds distances")
    ends = "default: bright; refused if it looks inside out"
    add("--near", choices=("bright", "dark"), help=ends)
    add = group.add_argument
    add("--subject-mask", type=Path, metavar="FILE", help="white is kept whole and in front")
    strengths = "from 0, a flat card, to 2 (default: %(default)g)"
    add("--depth-strength", type=float, default=1.0, metavar="X", help=strengths)


def _add_model(parser: ArgumentParser) -> None:
    sampling = (
        "The seed and the last three options affect the native clip and a living photo's motion. "
        "With a MAGVIT checkpoint they also affect the broad colours of the fills."
    )
    add = parser.add_argument_group("model", sampling).add_argument
    add("--checkpoint", metavar="FILE", help="or a Hugging Face repository (default: our weights)")
    add("--inpainter", metavar="FILE", help="the network that paints fills (default: ours)")
    add("--dino-folder", type=Path, metavar="DIR", help="a local copy of the checkpoint's DINOv2")
    add("--device", help="cpu, cuda or mps (default: the fastest present)")
    add("--temperature", type=float, help="default: 0.25")
    add("--top-k", type=int, metavar="K", help="default: all")
    add("--guidance", type=float, help="default: 1")
