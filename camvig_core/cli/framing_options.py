"""The options that fit a move to its photo."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..camera.formats import format_for
from ..camera.limits import check_choice
from ..camera.path import CameraPath
from ..errors import CamViGError
from ..scene.survey import Survey
from ..shots.checks import check_aim, frames_in, parse_box, parse_numbers
from ..shots.plan import Plan
from ..shots.presets import PRESETS
from .camera_options import FILE_NEEDS, SOURCES, check_needs, check_still, imported, path_from
from .files import check_writable

FRAMED_SOURCES = (*SOURCES, "preset", "ken_burns")
TIMED = ("shake", "duration", "preset", "ken_burns")
"""The options whose path depends on the frame rate."""


def add_framing_options(parser: argparse.ArgumentParser, sources: Any) -> None:
    """`sources` is the group of options of which one gives the move."""
    add = sources.add_argument
    add("--preset", type=argument(_preset), metavar="NAME", help=", ".join(PRESETS))
    add(
        "--ken-burns",
        type=argument(parse_box),
        nargs=2,
        metavar="L,T,R,B",
        help="from one rectangle to another, in fractions of the photo",
    )
    add = parser.add_argument_group("framing").add_argument
    add("--aim", type=argument(_aim), metavar="X,Y", help="fractions of the photo, or: subject")
    add("--centred", action="store_true", default=None, help="the photo is the move's middle")
    add("--duration", type=float, metavar="SECONDS", help="in place of --frames")


def argument(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """An option's type whose refusal argparse passes on, after the option's name."""

    def parsed(text: str) -> Any:
        try:
            return parse(text)
        except CamViGError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None

    return parsed


@dataclass(frozen=True)
class Camera:
    """What the options say of the path, which may have to wait for the photo's depth."""

    asked: CameraPath | Plan
    photo_aspect: float
    last_frame: int | None = None

    def path(self, survey: Callable[[], Survey]) -> CameraPath:
        if isinstance(self.asked, CameraPath):
            return self.asked
        known = survey() if self.asked.needs_depth else Survey.flat(self.photo_aspect)
        path = self.asked.path_for(known)
        return path if self.last_frame is None else path.cut(self.last_frame)

    @property
    def draft(self) -> CameraPath:
        """Of the right length and shape."""
        if isinstance(self.asked, CameraPath):
            return self.asked
        path = self.asked.draft(self.photo_aspect)
        return path if self.last_frame is None else path.cut(self.last_frame)


def camera_from(
    options: argparse.Namespace,
    photo_aspect: float,
    aspect: float | None = None,
    crop: bool = False,
) -> Camera | None:
    """For a video of `aspect`. A move that is given no framing is the same for every photo."""
    check_needs(options, dict.fromkeys(("aim", "centred", "duration"), FRAMED_SOURCES))
    frames = _frames(options)
    framing = options.preset, options.ken_burns, options.aim, options.centred
    if not any(framing) and options.amount != "auto":
        path = path_from(argparse.Namespace(**vars(options) | {"frames": frames}), photo_aspect)
        return None if path is None else Camera(path, photo_aspect)
    check_needs(options, FILE_NEEDS | ({"amount": ("move",)} if not any(framing) else {}))
    check_still(options)
    same = "preset", "move", "ken_burns", "keyframes", "aim", "amount", "fps", "fov", "easing"
    plan = Plan(
        **{name: getattr(options, name) for name in same},
        path=None if options.path is None else imported(options, photo_aspect),
        aspect=aspect,
        centred=bool(options.centred),
        crop=crop,
        frames=frames,
        loop=options.loop or "off",
        shake=options.shake or 0,
        shake_seed=options.seed,
    )
    return Camera(plan, photo_aspect, options.last_frame)


def check_saved_path(file: Path | None) -> None:
    if file is not None:
        format_for(file)
        check_writable(file)


def _frames(options: argparse.Namespace) -> int | None:
    if options.duration is None:
        return options.frames
    if options.frames is not None:
        raise CamViGError("Give --frames or --duration, not both.")
    return frames_in(options.duration, options.fps)


def _preset(text: str) -> str:
    name = text.lower().replace("-", "_").replace(" ", "_")
    check_choice("preset", name, PRESETS)
    return name


def _aim(text: str) -> object:
    aim = parse_numbers(text) or text
    check_aim(aim)
    return aim
