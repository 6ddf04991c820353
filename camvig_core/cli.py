"""The `camvig` command: `generate` makes a video, `eval` judges one."""

import argparse
import json
import math
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import torch
from tqdm import tqdm

from .camera.formats.chan import ROTATION_ORDERS
from .camera.keyframes import from_keyframes
from .camera.moves import EASINGS, MOVES
from .camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath
from .camera.style import LOOPS, styled
from .errors import CamViGError
from .finish import DepthMap, Finish
from .memory import is_out_of_memory
from .metrics.evaluate import LONG_SIDE, evaluate
from .photo import read_depth, read_photo, video_size, write_picture
from .pipeline import CamViGPipeline
from .transformer.sampling import Sampling
from .video_file import DEFAULT_FPS, check_output, read_video, write_video

REFUSED, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status. Whatever stops a command is told in one line on stderr."""
    try:
        with _as_a_command():
            options = _parser().parse_args(arguments)
            options.run(options)
        return 0
    except KeyboardInterrupt:
        _tell("Stopped.")
        return INTERRUPTED
    except CamViGError as error:
        _tell(error)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        _tell("Out of memory. Ask for a smaller --size, or, on a GPU, use --device cpu.")
    return REFUSED


def _generate(options: argparse.Namespace) -> None:
    photo = read_photo(options.photo)
    height, width = photo.shape[:2]
    path = _path(options, width / height)
    assert path is not None  # the parser requires one
    size = video_size(width, height, *options.size)
    if options.metric_depth and not options.depth:
        raise CamViGError("--metric-depth describes a --depth map, and none was given.")
    depth = DepthMap(read_depth(options.depth), options.metric_depth) if options.depth else None
    finish = Finish(size, options.scene_motion, options.crop, depth)
    sampling = Sampling(options.temperature, options.top_k, options.guidance)
    outputs = [file for file in (options.output, options.native) if file]
    for file in outputs:
        check_output(file, size, options.fps)
    _check_distinct([options.photo, options.depth], outputs)

    shot = _pipeline(options).shoot(photo, path, options.seed, sampling, finish)
    with tqdm(shot, unit="frame", leave=False, disable=options.quiet) as frames:
        write_video(options.output, (frame.pixels for frame in frames), options.fps)
    if options.native:
        write_video(options.native, shot.native, options.fps)
    if not options.quiet:
        print(f"Wrote {options.output}: {len(shot)} frames of {size[0]}x{size[1]}.")


def _evaluate(options: argparse.Namespace) -> None:
    if not (options.move or options.path or options.keyframes or options.reference):
        raise CamViGError("Say what to compare with: --move, --path, --keyframes or --reference.")
    _check_distinct([options.video, options.reference], [options.plot, options.flow])
    frames = read_video(options.video, LONG_SIDE)
    if options.move:
        options.frames = len(frames)
    path = _path(options, frames.shape[2] / frames.shape[1])
    reference = read_video(options.reference, LONG_SIDE) if options.reference else None
    found = evaluate(frames, path, reference)
    for file, picture in (options.plot, found.plot), (options.flow, found.flow_picture):
        if file:
            write_picture(file, picture)
    numbers = {name: None if math.isnan(value) else value for name, value in found.numbers.items()}
    print(json.dumps({"verdict": found.verdict, **numbers}) if options.json else found.report)


def _pipeline(options: argparse.Namespace) -> CamViGPipeline:
    from transformers.utils import logging  # slow, so not before the quick refusals

    logging.disable_progress_bar()  # its bar would stay on the screen, above any refusal
    return CamViGPipeline.from_pretrained(
        options.checkpoint, dino_folder=options.dino_folder, device=options.device
    )


def _path(options: argparse.Namespace, aspect: float) -> CameraPath | None:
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


def _check_distinct(inputs: list[Path | None], outputs: Sequence[Path | None]) -> None:
    taken = [file.resolve() for file in inputs if file]
    for output in filter(None, outputs):
        if any(file.is_relative_to(output.resolve()) for file in taken):
            raise CamViGError(f"Writing {output} would replace another of this command's files.")
        taken.append(output.resolve())


def _tell(message: object, *_: object) -> None:
    print("camvig:", *str(message).split(), file=sys.stderr)


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Warnings take one line, and `kill` unwinds like Ctrl-C, so that drafts are removed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _tell  # type: ignore[assignment]
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CamViGError(f"{message}. See `{self.prog} --help`.")


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,8})?x([1-9]\d{0,8})?", text.lower())
    if not found:
        raise argparse.ArgumentTypeError(f"write 1920x1080, 1920x or x1080, not {text!r}")
    return int(found[1] or 0), int(found[2] or 0)


def _device(text: str) -> torch.device:
    try:
        return torch.ones(1, device=text).device
    except (AssertionError, ImportError, RuntimeError):  # which one depends on the build
        raise argparse.ArgumentTypeError(f"this torch has no device {text!r}") from None


def _add_camera_options(parser: argparse.ArgumentParser, required: bool) -> None:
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


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="camvig", description="One photo and a 3D camera path in, a video out.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    generate = commands.add_parser("generate", help="make a video from a photo")
    generate.set_defaults(run=_generate)
    generate.add_argument("photo", type=Path)
    _add_camera_options(generate, required=True)
    add = generate.add_argument_group("video").add_argument
    add("-o", "--output", type=Path, required=True, help=".mp4, .webp, .gif, or a folder for PNGs")
    add("--frames", type=int, metavar="N", help=f"default: {DEFAULT_FRAMES}, or the path's own")
    add(
        "--size", type=_size, default=(0, 0), metavar="WxH", help="default: the photo's, up to 1280"
    )
    add("--fps", type=float, default=DEFAULT_FPS, help="default: %(default)g")
    add("--crop", action="store_true", help="zoom in so as never to see past the photo's border")
    add("--depth", type=Path, metavar="FILE", help="your own depth map, near bright; image or .npy")
    add("--metric-depth", action="store_true", help="the depth map holds distances")
    add("--scene-motion", type=float, default=0.0, metavar="X", help="generated motion to add")
    add("--native", type=Path, metavar="FILE", help="also write the model's own 17x128x128 clip")
    add("-q", "--quiet", action="store_true", help="print nothing but refusals")
    add = generate.add_argument_group("model").add_argument
    add("--checkpoint", type=Path, metavar="FILE", help="default: the bundled weights")
    add("--dino-folder", type=Path, metavar="DIR", help="a local copy of facebook/dinov2-small")
    add("--device", type=_device, help="cpu, cuda or mps (default: the fastest present)")
    add("--temperature", type=float, default=Sampling.temperature, help="default: %(default)g")
    add("--top-k", type=int, default=Sampling.top_k, metavar="K", help="default: all")
    add("--guidance", type=float, default=Sampling.guidance, help="default: %(default)g")

    judge = commands.add_parser("eval", help="measure whether a video's camera obeyed")
    judge.set_defaults(run=_evaluate, frames=None)
    add = judge.add_argument
    add("video", type=Path, help="a video file or a folder of pictures")
    add("--reference", type=Path, metavar="VIDEO", help="a video with the wanted motion")
    add("--json", action="store_true", help="print numbers in place of the report")
    add("--plot", type=Path, metavar="PNG", help="draw asked against measured motion")
    add("--flow", type=Path, metavar="PNG", help="draw the total optical flow")
    _add_camera_options(judge, required=False)
    return parser
