"""The options that give a video its length, size and file."""

import argparse
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..camera.path import DEFAULT_FRAMES, CameraPath
from ..errors import CamViGError
from ..io.mask_file import read_mask
from ..io.photo import DEFAULT_LONG_SIDE, default_size, video_size
from ..scene.finish import Finish
from ..shots.checks import parse_ratio
from ..video_file import DEFAULT_FPS
from .framing_options import argument
from .source import Source


class Size(NamedTuple):
    """0 and None stand for what is not given."""

    width: int = 0
    height: int = 0
    aspect: float | None = None

    @property
    def is_ratio(self) -> bool:
        return self.aspect is not None and not self.width

    def for_any_photo(self) -> "Size":
        """With a ratio at its largest, whatever a photo has of it."""
        if self.aspect is None or self.width:
            return self
        scale = DEFAULT_LONG_SIDE / min(self.aspect, 1)
        return Size(*default_size(scale * self.aspect, scale), self.aspect)


def add_video_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("video").add_argument
    add("-o", "--output", required=True, help=".mp4, .mov, .webp, .gif, or a folder")
    add("--frames", type=int, metavar="N", help=f"default: {DEFAULT_FRAMES}, or the path's own")
    add(
        "--size",
        type=_size,
        default=Size(),
        metavar="WxH",
        help="or a ratio such as 9:16 (default: the photo's, up to 1280)",
    )
    add("--fps", type=float, default=DEFAULT_FPS, help="default: %(default)g")
    add("--crop", action="store_true", help="zoom in so as never to see past the photo's border")
    speed = "how fast sky and water drift (default: 1 with no move, and 0 with one)"
    add("--scene-motion", type=float, default=0.0, metavar="X", help=speed)
    add("--motion-mask", type=Path, metavar="FILE", help="only what is white may drift")
    add("--native", metavar="FILE", help="also write the model's own 17x128x128 clip")
    add("--save-path", type=Path, metavar="FILE", help="also write the path as it was drawn")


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


def _size(text: str) -> Size:
    if ":" in text:
        return Size(aspect=argument(parse_ratio)(text))
    found = re.fullmatch(r"([1-9]\d{0,8})?x([1-9]\d{0,8})?", text.lower())
    if not found:
        raise argparse.ArgumentTypeError(f"write 1920x1080, 1920x, x1080 or 9:16, not {text!r}")
    width, height = int(found[1] or 0), int(found[2] or 0)
    return Size(width, height, width / height if width and height else None)
