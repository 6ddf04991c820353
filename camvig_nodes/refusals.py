"""Refusals in the running node's own words: they name the widget at fault, and those to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from ..camvig_core import CamViGError
from .inputs import Input

_INPUTS_OF_SETTING = {"size": ("width", "height"), "metric": ("metric_depth",)}
"""Where a node's names are not Python's."""
_OF_A_PATH = {"last_frame": "ImportPath's last_frame"}
"""Settings that a node with a path input has further up its wire."""
_LEAST_QUOTED = 30
"""Messages cut a long text short, but keep this many characters."""


def in_own_words(node: Any) -> type:
    """The node's class, with its function rewording the refusals that pass through it."""
    function = getattr(node, node.FUNCTION)

    @wraps(function)
    def wrapped(*args: Any, **inputs: Any) -> Any:
        with reworded(node, inputs):
            return function(*args, **inputs)

    setattr(node, node.FUNCTION, wrapped)
    return node


@contextmanager
def reworded(node: Any, inputs: dict[str, Any]) -> Iterator[None]:
    """Leaves out any remedy that this node has no input for."""
    try:
        yield
    except CamViGError as error:
        declared = {name: x for group in node.INPUT_TYPES().values() for name, x in group.items()}
        names = {name: name for name in declared}
        for setting, widgets in _INPUTS_OF_SETTING.items():
            if all(name in declared for name in widgets):
                names[setting] = " and ".join(widgets)
        message = error.worded(_OF_A_PATH | names if "path" in names else names)
        blamed = " or ".join(_blamed(declared, inputs, error))
        raise CamViGError(f"Check {blamed}. {message}" if blamed else message) from None


def _blamed(declared: dict[str, Input], inputs: dict[str, Any], error: CamViGError) -> list[str]:
    """The widgets whose value the cause quotes; else those beyond their limits, which ComfyUI
    does not check for a value that comes by a link."""
    quoted, wild = [], []
    for name, (_, options) in declared.items():
        value = inputs.get(name)
        if isinstance(value, str) and repr(value)[:_LEAST_QUOTED] in error.cause:
            quoted.append(name)
        elif isinstance(value, int | float) and "min" in options:
            if not options["min"] <= value <= options["max"]:
                wild.append(name)
            if error.rejects(value):
                quoted.append(name)
    return [name for name in quoted if name in wild] or quoted or wild
