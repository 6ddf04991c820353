"""What recent runs made, kept for the viewport.

A node returns a ticket among its `ui` outputs. The page finds it in ComfyUI's history, beside the
prompt that made it, and hands it back.
"""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

from ..camvig_core import Scene
from ..camvig_core.scene.survey import Survey

_NUMBER_BYTES = 32  # of a float in a list


class Shelf:
    """Drops the least recently used things beyond either limit, but never the latest."""

    def __init__(self, most: int, most_bytes: int) -> None:
        self._most, self._most_bytes = most, most_bytes
        self._things: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, thing: Any) -> str:
        ticket, size = secrets.token_hex(8), _bytes_of(thing)
        with self._lock:
            self._things[ticket] = thing, size
            while len(self._things) > 1 and self._is_overfull():
                self._things.popitem(last=False)
        return ticket

    def get(self, ticket: str | None) -> Any:
        """None if it has been dropped."""
        with self._lock:
            if ticket is None or ticket not in self._things:
                return None
            self._things.move_to_end(ticket)
            return self._things[ticket][0]

    def _is_overfull(self) -> bool:
        held = sum(size for _, size in self._things.values())
        return len(self._things) > self._most or held > self._most_bytes


SCENES = Shelf(8, 384 << 20)
VALUES = Shelf(256, 64 << 20)
"""Surveys, and the paths, poses and points that nodes were given."""


def scene_ui(scenes: Sequence[Scene]) -> dict[str, list[str]]:
    """Of a batch, the first is shown."""
    return {"camvig_scene": [SCENES.put(scenes[0])]}


def survey_ui(survey: Survey) -> dict[str, list[Any]]:
    return {"camvig_survey": [VALUES.put(survey)], "camvig_aspect": [survey.aspect]}


def given_ui(inputs: dict[str, Any]) -> dict[str, list[Any]]:
    """A node's inputs, for those that the page cannot read off the graph."""
    given = {
        name: value if isinstance(value, str | int | float) else {"ticket": VALUES.put(value)}
        for name, value in inputs.items()
        if value is not None
    }
    return {"camvig_given": [given]}


def _bytes_of(thing: Any) -> int:
    if is_dataclass(thing):
        thing = list(vars(thing).values())
    if isinstance(thing, list | tuple):
        return sum(map(_bytes_of, thing))
    return getattr(thing, "nbytes", _NUMBER_BYTES)
