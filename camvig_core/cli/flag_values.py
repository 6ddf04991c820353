"""Parsing the values of flags. Like `flags`, this imports neither NumPy nor torch."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..camera.limits import check_choice
from ..errors import CamViGError, checking
from ..shots.checks import check_aim, parse_numbers, parse_ratio

# The tables that define these names need NumPy. A test checks that the two agree.
MOVES = (
    *("left", "right", "up", "down", "forward", "backward", "still"),
    *("pan_left", "pan_right", "tilt_up", "tilt_down", "roll_cw", "roll_ccw"),
    *("orbit_left", "orbit_right", "orbit_up", "orbit_down", "zoom_in", "zoom_out", "dolly_zoom"),
)
PRESETS = (
    *("push_in", "pull_out", "slide_left", "slide_right", "rise", "orbit", "sway", "circle"),
    "vertigo",
)
EASINGS = ("linear", "ease_in", "ease_out", "ease_in_out")
LOOPS = ("off", "ping_pong", "circuit")


class Size(NamedTuple):
    """The value of `--size`. A part that is not given is 0 or None."""

    width: int = 0
    height: int = 0
    aspect: float | None = None

    @property
    def is_ratio(self) -> bool:
        return self.aspect is not None and not self.width


def check_names(options: argparse.Namespace) -> None:
    """Refuse an unknown name, and point from --move to --preset or back if it is the other's."""
    choices = {"move": MOVES, "preset": PRESETS, "easing": EASINGS, "loop": LOOPS}
    for setting, other in ("move", "preset"), ("preset", "move"):
        if (name := getattr(options, setting, None)) in choices[other]:
            raise CamViGError(f"{name} is a {other}, not a {setting}.", f"use {{{other}}} {name}")
    for setting, names in choices.items():
        if (name := getattr(options, setting, None)) is not None:
            with checking(setting):
                check_choice(setting, name, names)


def argument(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap a parser so that argparse shows its refusals, after the name of the flag."""

    def parsed(text: str) -> Any:
        try:
            return parse(text)
        except CamViGError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None

    return parsed


def name(text: str) -> str:
    return text.lower().replace("-", "_").replace(" ", "_")


def amount(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a number or auto, not {text!r:.30}") from None


@argument
def aim(text: str) -> object:
    check_aim(value := parse_numbers(text) or text)
    return value


def point(text: str) -> tuple[float, ...]:
    if len(numbers := parse_numbers(text)) != 2:
        raise argparse.ArgumentTypeError(f"write two fractions, as 0.5,0.4, not {text!r:.30}")
    return numbers


@argument
def size(text: str) -> Size:
    if ":" in text:
        return Size(aspect=parse_ratio(text))
    found = re.fullmatch(r"([1-9]\d{0,8})?x([1-9]\d{0,8})?", text.lower())
    if not found:
        raise argparse.ArgumentTypeError(f"write 1920x1080, 1920x, x1080 or 9:16, not {text!r}")
    width, height = int(found[1] or 0), int(found[2] or 0)
    return Size(width, height, width / height if width and height else None)
