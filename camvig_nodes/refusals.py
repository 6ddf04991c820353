"""Rewords the core's refusals for a node, so that they name its widgets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..camvig_core import CamViGError
from .inputs.declarations import Input, declarations_of
from .inputs.path import notes_of

_WIDGETS_OF_SETTING = {"size": ("width", "height"), "metric": ("metric_depth",)}
"""The widgets for those settings that have another name in Python."""


@contextmanager
def reworded(node: Any, inputs: dict[str, Any]) -> Iterator[None]:
    """Reword refusals with the node's widget names, and drop remedies that it has no input for."""
    try:
        yield
    except CamViGError as error:
        declared = declarations_of(node)
        names = {name: name for name in declared}
        for setting, widgets in _WIDGETS_OF_SETTING.items():
            if all(name in declared for name in widgets):
                names[setting] = " and ".join(widgets)
        if notes_of(inputs.get("path")).imported:
            names["last_frame"] = "ImportPath's last_frame"
        message, blamed = error.worded(names), " or ".join(_at_fault(declared, inputs, error))
        raise CamViGError(f"Check {blamed}. {message}" if blamed else message) from None


def _at_fault(declared: dict[str, Input], inputs: dict[str, Any], error: CamViGError) -> list[str]:
    """Return the widgets to check: those beyond their own limits, or else the refusal's setting.

    ComfyUI does not check a widget's limits when its value arrives by a link.
    """
    invalid = [name for name, x in declared.items() if not _allows(x, inputs.get(name))]
    widgets = _WIDGETS_OF_SETTING.get(error.setting or "", (error.setting,))
    named = [name for name in declared if name in widgets and _is_widget(declared[name])]
    return [name for name in named if name in invalid] or named or invalid


def _is_widget(declaration: Input) -> bool:
    kind, options = declaration
    return isinstance(kind, list) or "default" in options


def _allows(declaration: Input, value: Any) -> bool:
    kind, options = declaration
    if value is None:
        return True
    if isinstance(kind, list):
        return value in kind
    return "min" not in options or options["min"] <= value <= options["max"]
