"""Refusals whose advice names the running node's own inputs."""

from functools import wraps
from typing import Any

from ..camvig_core import CamViGError

_INPUTS_OF_SETTING = {"size": ("width", "height"), "metric": ("metric_depth",)}
"""Where a node's names are not Python's."""
_OF_A_PATH = {"last_frame": "ImportPath's last_frame"}
"""Settings that a node with a path input has further up its wire."""


def worded_for(node: Any, error: CamViGError) -> str:
    """The message, less any remedy that this node has no input for."""
    names = {name: name for group in node.INPUT_TYPES().values() for name in group}
    for setting, inputs in _INPUTS_OF_SETTING.items():
        if all(name in names for name in inputs):
            names[setting] = " and ".join(inputs)
    return error.worded(_OF_A_PATH | names if "path" in names else names)


def in_own_words(node: Any) -> type:
    """The node's class, with its function rewording the refusals that pass through it."""
    function = getattr(node, node.FUNCTION)

    @wraps(function)
    def reworded(*args: Any, **inputs: Any) -> Any:
        try:
            return function(*args, **inputs)
        except CamViGError as error:
            raise CamViGError(worded_for(node, error)) from None

    setattr(node, node.FUNCTION, reworded)
    return node
