"""Parses and checks the values that a user gives to a Plan."""

from __future__ import annotations

import re
from collections.abc import Sized
from numbers import Real
from typing import TYPE_CHECKING

from ..camera.limits import MAX_FRAMES, check_range
from ..errors import CamViGError

if TYPE_CHECKING:  # the command parses its flags with this module, before it imports torch
    from ..camera.pinhole import Box

MOST_ASPECT = 20.0
SMALLEST_BOX = 0.05


def parse_ratio(text: str) -> float:
    """Return width over height from a ratio such as `9:16` or `2.39:1`."""
    number = r"\s*([0-9]{1,9}(?:[.,][0-9]{1,9})?)\s*"
    found = re.fullmatch(f"{number}:{number}", text)
    width, height = (float(x.replace(",", ".")) for x in found.groups()) if found else (0, 0)
    if not width or not height:
        raise CamViGError(f"A shape is a ratio such as 9:16, not {text!r:.30}.")
    check_shape(width / height)
    return width / height


def parse_numbers(text: str) -> tuple[float, ...]:
    """Return the numbers between commas or spaces, or none if the text holds anything else."""
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        return ()


def parse_box(text: str) -> Box:
    if len(edges := parse_numbers(text)) != 4:
        raise CamViGError(f"A rectangle is left,top,right,bottom, as in 0,0,1,1, not {text!r:.40}.")
    box = edges[0], edges[1], edges[2], edges[3]
    check_boxes((box, box))
    return box


def check_shape(aspect: float | None) -> None:
    if aspect is not None:
        check_range("A size's width over its height", aspect, 1 / MOST_ASPECT, MOST_ASPECT)


def check_aim(aim: object) -> None:
    if aim is None or aim == "subject":
        return
    pair = aim if isinstance(aim, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(each, Real) and 0 <= float(each) <= 1 for each in pair):
        raise CamViGError(
            f"The aim is 'subject', or x and y from 0 to 1 across the photo, not {aim!r:.40}."
        )


def check_boxes(boxes: tuple[Box, Box] | None) -> None:
    if boxes is None:
        return
    if len(boxes) != 2 or not all(isinstance(box, Sized) and len(box) == 4 for box in boxes):
        raise CamViGError("Ken Burns takes two rectangles: left, top, right and bottom of each.")
    for box in boxes:
        shorter = min(box[2] - box[0], box[3] - box[1])
        if not all(0 <= edge <= 1 for edge in box) or shorter < SMALLEST_BOX - 1e-9:
            raise CamViGError(
                "A rectangle is left, top, right and bottom, from 0 to 1 across the photo and at "
                f"least {SMALLEST_BOX:g} apart, not {', '.join(f'{edge:g}' for edge in box)}."
            )


def frames_in(seconds: float, fps: float) -> int:
    check_range("The frame rate", fps, 0.01, 1000, "fps")
    if not 0.5 < seconds * fps <= MAX_FRAMES:
        raise CamViGError(
            f"A duration of {seconds:g} seconds is not 1 to {MAX_FRAMES} frames.",
            "change {duration}",
        )
    return round(seconds * fps)
