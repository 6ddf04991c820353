"""Making a path from keyframes that are typed as text, such as:

    0:
    24: orbit_left=8 up=0.03
    48: z=0.1 pan=-4 zoom=1.2   # a comment

Each line is a whole pose, measured from the photo's camera; what it leaves out is as in the photo.
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import CamViGError
from .limits import (
    MAX_DEGREES,
    MAX_FRAMES,
    MAX_TRAVEL,
    MAX_ZOOM,
    check_choice,
    check_fov,
    check_range,
)
from .moves import AHEAD, MOVES, Point, checked_pivot, turned_about
from .path import DEFAULT_FOV, CameraPath
from .poses import assemble, focal_of, fov_of

INTERPOLATIONS = ("smooth", "linear")

_SHORT_NAMES = {
    "x": "right",
    "y": "down",
    "z": "forward",
    "pan": "pan_right",
    "tilt": "tilt_up",
    "roll": "roll_cw",
    "orbit": "orbit_right",
}
_COLUMNS = {"travel": slice(0, 3), "turn": slice(3, 6), "orbit": slice(6, 9)}
_LOG_ZOOM = 9
_DECIMALS = {"travel": 3, "turn": 2, "orbit": 2}  # enough for one pixel in 1280
_MOVE_NAMES = [name for name, move in MOVES.items() if move.kind in _COLUMNS and any(move.axis)]
_NAMES = (*_SHORT_NAMES, "zoom", "fov", *_MOVE_NAMES)

FRAME_NUMBER = re.compile(r"(?:frame\s*)?([0-9]{1,9})(?:\s*:|\s|,|$)")
_SETTING = re.compile(
    r"[\s,]*([a-z_]+)\s*(?:[=:]\s*)?([-+]?(?:[0-9]+(?:[.,][0-9]+|\.)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)°?"
)


def from_keyframes(
    text: str, interpolation: str = "smooth", fov: float = DEFAULT_FOV, pivot: Point = AHEAD
) -> CameraPath:
    """Return a path through every key. Its last frame is the last key's.

    A smooth path never overshoots a key. It eases in and out, unless it ends where it began. In
    that case it runs through that pose, ready to loop.
    """
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    check_fov(fov)
    values = _interpolate(parse_keys(text, fov), interpolation)
    travel, turn, orbit = (values[:, columns] for columns in _COLUMNS.values())
    # As on a tripod head: pan, then tilt, then roll, which keeps the horizon level.
    head = Rotation.from_euler("YXZ", turn[:, [1, 0, 2]], degrees=True).as_matrix()
    centre = checked_pivot(pivot)
    arm = turned_about(centre, orbit * (0, 1, 0)) @ turned_about(centre, orbit * (1, 0, 0))
    lens = fov_of(focal_of(fov) * np.exp(values[:, _LOG_ZOOM]))
    return CameraPath.from_arrays(arm @ assemble(head, travel), lens)


def entry_at(text: str, frame: int, interpolation: str, fov: float, **further: float) -> str:
    """Return the text of a key for the path's pose at a frame.

    `further` adds amounts of named moves to that pose, as in `pan_left=2`.
    """
    check_range("The frame number", frame, 0, MAX_FRAMES - 1)
    every = _interpolate(parse_keys(text, fov), interpolation)
    values = every[min(frame, len(every) - 1)]
    for name, amount in further.items():
        values[_COLUMNS[MOVES[name].kind]] += amount * np.array(MOVES[name].axis)
    words = [f"{frame}:"]
    for name in _MOVE_NAMES:
        kind = MOVES[name].kind
        if (amount := round(values[_COLUMNS[kind]] @ MOVES[name].axis, _DECIMALS[kind])) > 0:
            words.append(f"{name}={amount:g}")
    zoom = round(np.exp(values[_LOG_ZOOM]), 3)
    return " ".join(words if zoom == 1 else [*words, f"zoom={zoom:g}"])


def _interpolate(by_frame: dict[int, np.ndarray], interpolation: str) -> np.ndarray:
    frames = np.array(sorted(by_frame))
    every, keys = np.arange(frames[-1] + 1), np.stack([by_frame[frame] for frame in frames])
    if interpolation == "linear" or len(frames) == 1:
        return np.column_stack([np.interp(every, frames, column) for column in keys.T])
    from scipy.interpolate import CubicHermiteSpline, CubicSpline  # slow to import

    closed = np.array_equal(keys[0], keys[-1])
    slopes = CubicSpline(frames, keys, bc_type="periodic" if closed else "clamped")(frames, 1)
    # A cubic spline makes a round orbit of four keys, but it overshoots. So we limit each slope as
    # in monotone interpolation: to three times the gentler chord beside it, or to zero at a peak.
    chords = np.diff(keys, axis=0) / np.diff(frames)[:, None]
    sides = 3 * np.stack([np.vstack([chords[-1], chords]), np.vstack([chords, chords[0]])])
    slopes = slopes.clip(sides.max(0).clip(max=0), sides.min(0).clip(min=0))
    return CubicHermiteSpline(frames, keys, slopes)(every)


def parse_keys(text: str, fov: float) -> dict[int, np.ndarray]:
    """Return each key's values by its frame: travel (3), turn (3), orbit (3) and log zoom (1)."""
    keys: dict[int, np.ndarray] = {}
    for number, entry in _entries(text):
        try:
            frame, values = _parse_key(entry, fov)
            if frame in keys:
                raise CamViGError(f"Frame {frame} already has a key.")
        except CamViGError as error:
            raise CamViGError(f"Keyframes, line {number}: {error}") from None
        keys[frame] = values
    if not keys:
        raise CamViGError("There are no keyframes. Write one a line, such as `48: x=0.1 pan=-4`.")
    return {0: np.zeros(_LOG_ZOOM + 1)} | keys


def _entries(text: str) -> Iterator[tuple[int, str]]:
    text = text.lstrip("\ufeff").replace("\N{MINUS SIGN}", "-").lower()
    for number, line in enumerate(text.splitlines(), 1):
        for entry in re.split("#|```", line)[0].split(";"):
            if entry := " ".join(entry.split()).strip(" ,"):
                yield number, entry


def _parse_key(entry: str, fov: float) -> tuple[int, np.ndarray]:
    found = FRAME_NUMBER.match(entry)
    if not found:
        raise CamViGError(f"Start with a frame number, as in `24: x=0.1`, not {entry!r:.30}.")
    frame = int(found[1])
    check_range("The frame number", frame, 0, MAX_FRAMES - 1)
    values = np.zeros(_LOG_ZOOM + 1)
    while (position := found.end()) < len(entry):
        found = _SETTING.match(entry, position)
        if not found:
            raise CamViGError(f"Expected name=number, not {entry[position:].strip()!r:.30}.")
        name, amount = found[1], float(found[2].replace(",", "."))
        check_choice("setting", name, _NAMES)
        if name == "fov":
            check_fov(amount)
            values[_LOG_ZOOM] += np.log(focal_of(amount) / focal_of(fov))
        elif name == "zoom":
            check_range("zoom, a ratio of focal lengths,", amount, 1 / MAX_ZOOM, MAX_ZOOM)
            values[_LOG_ZOOM] += np.log(amount)
        else:
            move = MOVES[_SHORT_NAMES.get(name, name)]
            limit = MAX_TRAVEL if move.kind == "travel" else MAX_DEGREES
            check_range(name, amount, -limit, limit)
            values[_COLUMNS[move.kind]] += amount * np.array(move.axis)
    return frame, values
