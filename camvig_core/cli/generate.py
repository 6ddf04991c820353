"""`camvig generate`: a video from a photo."""

import argparse
import re
from pathlib import Path

import torch
from tqdm import tqdm

from ..camera.path import DEFAULT_FRAMES
from ..models.transformer.sampling import Sampling
from ..photo import read_photo, video_size
from ..pipeline import CamViGPipeline
from ..scene.finish import Finish
from ..video_file import DEFAULT_FPS, check_output, write_video
from .camera_options import add_camera_options, path_from
from .depth_options import add_depth_options, depth_from
from .files import check_distinct


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path)
    add_camera_options(parser, required=True)
    add = parser.add_argument_group("video").add_argument
    add("-o", "--output", required=True, help=".mp4, .webp, .gif, or a folder for PNGs")
    add("--frames", type=int, metavar="N", help=f"default: {DEFAULT_FRAMES}, or the path's own")
    add(
        "--size", type=_size, default=(0, 0), metavar="WxH", help="default: the photo's, up to 1280"
    )
    add("--fps", type=float, default=DEFAULT_FPS, help="default: %(default)g")
    add("--crop", action="store_true", help="zoom in so as never to see past the photo's border")
    add("--scene-motion", type=float, default=0.0, metavar="X", help="generated motion to add")
    add("--native", metavar="FILE", help="also write the model's own 17x128x128 clip")
    add("-q", "--quiet", action="store_true", help="print nothing but refusals")
    add = parser.add_argument_group("model").add_argument
    add("--checkpoint", type=Path, metavar="FILE", help="default: the bundled weights")
    add("--dino-folder", type=Path, metavar="DIR", help="a local copy of facebook/dinov2-small")
    add("--device", type=_device, help="cpu, cuda or mps (default: the fastest present)")
    add("--temperature", type=float, default=Sampling.temperature, help="default: %(default)g")
    add("--top-k", type=int, default=Sampling.top_k, metavar="K", help="default: all")
    add("--guidance", type=float, default=Sampling.guidance, help="default: %(default)g")

    add_depth_options(parser)


def run(options: argparse.Namespace) -> None:
    photo = read_photo(options.photo)
    height, width = photo.shape[:2]
    path = path_from(options, width / height)
    assert path is not None  # the parser requires one
    size = video_size(width, height, *options.size)
    depth = depth_from(options)
    finish = Finish(size, options.scene_motion, options.crop, depth)
    sampling = Sampling(options.temperature, options.top_k, options.guidance)
    outputs = [file for file in (options.output, options.native) if file]
    for file in outputs:
        check_output(file, size, options.fps)
    check_distinct([options.photo, options.depth], outputs)

    shot = _pipeline(options).shoot(photo, path, options.seed, sampling, finish)
    with tqdm(shot, unit="frame", leave=False, disable=options.quiet) as frames:
        write_video(options.output, (frame.pixels for frame in frames), options.fps)
    if options.native:
        write_video(options.native, shot.native, options.fps)
    if not options.quiet:
        print(f"Wrote {options.output}: {len(shot)} frames of {size[0]}x{size[1]}.")


def _pipeline(options: argparse.Namespace) -> CamViGPipeline:
    from transformers.utils import logging  # slow, so not before the quick refusals

    logging.disable_progress_bar()  # its bar would stay on the screen, above any refusal
    return CamViGPipeline.from_pretrained(
        options.checkpoint, dino_folder=options.dino_folder, device=options.device
    )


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
