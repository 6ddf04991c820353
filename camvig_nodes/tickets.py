"""Keeps the scenes and other values of recent runs on the server, for the viewport.

A node stores a value and returns a random ticket for it among its `ui` outputs. The page finds the
ticket in ComfyUI's history, beside the prompt that made it, and sends it back in its requests.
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


class TicketCache:
    """An LRU cache with limits on count and bytes. The latest entry is kept whatever its size."""

    def __init__(self, most: int, most_bytes: int) -> None:
        self._most, self._most_bytes = most, most_bytes
        self._entries: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, value: Any) -> str:
        ticket, size = secrets.token_hex(8), _bytes_of(value)
        with self._lock:
            self._entries[ticket] = value, size
            while len(self._entries) > 1 and self._is_overfull():
                self._entries.popitem(last=False)
        return ticket

    def get(self, ticket: str | None) -> Any:
        """Return the ticket's value, or None if it has been evicted."""
        with self._lock:
            if ticket is None or ticket not in self._entries:
                return None
            self._entries.move_to_end(ticket)
            return self._entries[ticket][0]

    def _is_overfull(self) -> bool:
        held = sum(size for _, size in self._entries.values())
        return len(self._entries) > self._most or held > self._most_bytes


SCENES = TicketCache(32, 384 << 20)
VALUES = TicketCache(256, 64 << 20)
"""Surveys, and the paths, poses and points that nodes were given."""


def scene_ui(scenes: Sequence[Scene]) -> dict[str, list[Any]]:
    """Return the `ui` outputs that let the viewport show the first of these scenes."""
    return {"camvig_scene": [SCENES.put(scenes[0])], "camvig_scene_count": [len(scenes)]}


def survey_ui(survey: Survey, fov: float | None = None) -> dict[str, list[Any]]:
    """Return the `ui` outputs that tell the viewport a photo's depth, subject, shape and lens."""
    return {"camvig_survey": [VALUES.put((survey, fov))], "camvig_aspect": [survey.aspect]}


def given_ui(inputs: dict[str, Any]) -> dict[str, list[Any]]:
    """Return a node's inputs as `ui` outputs. The page cannot read computed ones off the graph."""
    given = {
        name: value if isinstance(value, str | int | float) else {"ticket": VALUES.put(value)}
        for name, value in inputs.items()
        if value is not None
    }
    return {"camvig_given": [given]}


def _bytes_of(value: Any) -> int:
    if is_dataclass(value):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        return sum(map(_bytes_of, value))
    return getattr(value, "nbytes", _NUMBER_BYTES)
