"""Reads the boxes that say where photos show sky, water, or things that hold still."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from camvig_core.errors import CamViGError

VERSION = 1
KINDS = ("still", "sky", "water")
STILL, SKY, WATER = range(len(KINDS))
UNKNOWN = -1
SHIPPED_LABELS = Path(__file__).parents[1] / "recipes" / "sky-and-water.json"

Boxes = dict[str, list[list[float]]]
"""For each kind, boxes of left, top, right and bottom, as shares of the whole photo."""
Labels = dict[str, Boxes]
"""Each photo's boxes, by its file name."""


def read_labels(file: Path) -> Labels:
    try:
        return _labels(json.loads(file.read_bytes(), object_pairs_hook=_without_repeats))
    except OSError as error:
        cause = f"{error.strerror}."
    except json.JSONDecodeError as error:
        cause = f"It is not valid JSON at line {error.lineno}: {error.msg}."
    except CamViGError as error:
        cause = error.cause
    except (ValueError, RecursionError):
        cause = "It is not JSON in UTF-8."
    raise CamViGError(f"Cannot read the labels in {file}. {cause}")


def labelled_cells(boxes: Boxes, grid: int) -> Tensor:
    """Return the (grid, grid) index in KINDS at each cell's centre.

    A cell in no box, or in boxes of two kinds, is UNKNOWN.
    """
    at = (torch.arange(grid) + 0.5) / grid
    inside = torch.zeros(len(KINDS), grid, grid, dtype=torch.bool)
    for kind, each in boxes.items():
        for left, top, right, bottom in each:
            rows, columns = (top <= at) & (at < bottom), (left <= at) & (at < right)
            inside[KINDS.index(kind)] |= rows[:, None] & columns
    return torch.where(inside.sum(0) == 1, inside.byte().argmax(0), UNKNOWN)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise CamViGError(f"{key!r} is given twice: put all its boxes in one entry.")
        table[key] = value
    return table


def _labels(content: Any) -> Labels:
    if not isinstance(content, dict) or not _is_number(content.get("version")):
        raise CamViGError(f'It needs "version": {VERSION}, as a number.')
    if content["version"] > VERSION:
        raise CamViGError(f"It has version {content['version']}: update CamViG to read it.")
    if not isinstance(content.get("photos"), dict):
        raise CamViGError('It needs "photos", with an entry for each photo\'s file name.')
    for name, boxes in content["photos"].items():
        _check(name, boxes)
    return dict(content["photos"])


def _check(name: str, boxes: Any) -> None:
    if not isinstance(boxes, dict):
        raise CamViGError(f'{name!r} needs its boxes by kind, as in {{"sky": [[0, 0, 1, 0.4]]}}.')
    for kind, each in boxes.items():
        if kind not in KINDS:
            raise CamViGError(f"{name!r} has the kind {kind!r}: use still, sky or water.")
        if not isinstance(each, list) or not all(isinstance(box, list) for box in each):
            raise CamViGError(f"{name!r} needs a list of {kind} boxes, as in [[0, 0, 1, 0.4]].")
        for box in each:
            four = len(box) == 4 and all(map(_is_number, box))
            if not (four and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
                raise CamViGError(
                    f"{name!r} has the {kind} box {json.dumps(box)}. A box is four numbers from 0 "
                    "to 1: left, top, right and bottom, as shares of the photo."
                )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
