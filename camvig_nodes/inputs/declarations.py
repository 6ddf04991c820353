"""The types of our wires, and helpers that declare a node's inputs, each with a tooltip."""

from collections.abc import Iterable
from typing import Any

LOOK = "CAMVIG_LOOK"
MODEL = "CAMVIG_MODEL"
MOTION = "CAMVIG_MOTION"
PATH = "CAMVIG_PATH"
POINT = "CAMVIG_POINT"
SCENE = "CAMVIG_SCENE"
SHAPE = "CAMVIG_SHAPE"
TOKENS = "CAMVIG_TOKENS"

Input = tuple[str | list[str], dict[str, Any]]
Inputs = dict[str, dict[str, Input]]


def declarations_of(node: Any) -> dict[str, Input]:
    """Return a node's required and optional inputs by name."""
    declared = node.INPUT_TYPES()
    return declared["required"] | declared.get("optional", {})


def advanced(declaration: Input) -> Input:
    """Mark a rarely used widget, which newer frontends hide until the user asks for it."""
    kind, options = declaration
    return kind, options | {"advanced": True}


def socket(kind: str, tooltip: str) -> Input:
    return kind, {"tooltip": tooltip}


def choice(options: Iterable[str], tooltip: str, **extra: Any) -> Input:
    return list(options), {"tooltip": tooltip, **extra}


def integer(default: int, low: int, high: int, tooltip: str, **extra: Any) -> Input:
    return "INT", {"default": default, "min": low, "max": high, "tooltip": tooltip, **extra}


def number(default: float, low: float, high: float, step: float, tooltip: str) -> Input:
    limits = {"min": low, "max": high, "step": step, "round": step / 10}
    return "FLOAT", {"default": default, **limits, "tooltip": tooltip}


def frame_rate(default: float, tooltip: str) -> Input:
    """Declare a frame rate. The frontend keeps only the step's decimals, and 23.976 has three."""
    return number(default, 1, 240, 0.001, tooltip)


def toggle(default: bool, tooltip: str) -> Input:
    return "BOOLEAN", {"default": default, "tooltip": tooltip}


def text(default: str, tooltip: str, **extra: Any) -> Input:
    return "STRING", {"default": default, "tooltip": tooltip, **extra}


def filename_prefix(name: str) -> Input:
    return text(
        f"camvig/{name}",
        "A name within ComfyUI's output folder. %date:yyyy-MM-dd% works as in Save Image.",
    )


SCENE_INPUT = socket(SCENE, "From BuildScene, LoadScene or Repaint.")
