"""Checks of a path's values. The limits catch mistakes, and lie far above any real shot."""

from collections.abc import Collection
from numbers import Integral

from ..errors import CamViGError

MAX_FRAMES = 100_000
MAX_TRAVEL = 100.0
MAX_DEGREES = 3600.0
MAX_ZOOM = 20.0
MIN_FOV, MAX_FOV = 0.5, 170.0
MAX_FILE_BYTES = 64 << 20
MAX_SIDE = 65_536


def check_range(
    what: str, value: float, low: float, high: float, setting: str | None = None
) -> None:
    if not low <= value <= high:  # NaN fails this too
        raise CamViGError(
            f"{what} must be between {low:g} and {high:g}, not {value:g}.", setting=setting
        )


def check_fov(fov: float) -> None:
    check_range("The field of view, in degrees,", fov, MIN_FOV, MAX_FOV, "fov")


def check_frames(frames: int) -> None:
    if not isinstance(frames, Integral) or not 1 <= frames <= MAX_FRAMES:
        raise CamViGError(
            f"A path has a whole number of frames, 1 to {MAX_FRAMES}, not {frames}.",
            setting="frames",
        )


def check_choice(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise CamViGError(f"Unknown {what} {name!r:.40}. Choose from: {', '.join(choices)}.")


def check_aspect(aspect: float) -> None:
    check_range("The aspect, width over height,", aspect, 1 / MAX_SIDE, MAX_SIDE)


def check_size(size: tuple[float, float]) -> None:
    for side in size:
        check_range("A picture's width and height", side, 1, MAX_SIDE, "size")
