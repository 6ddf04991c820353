"""What the look nodes share: each sets its own part of a look, and hands on the rest."""

from dataclasses import replace
from typing import Any

from ...camvig_core import Look
from .declarations import LOOK, socket

LOOK_INPUT = socket(LOOK, "From Focus, MotionBlur, Overlay or Stereo, which can be chained.")
PLAIN = Look()


class LookNode:
    CATEGORY = "CamViG/look"
    FUNCTION = "run"
    RETURN_TYPES = (LOOK,)
    RETURN_NAMES = ("look",)
    OUTPUT_TOOLTIPS = ("For Generate, RenderScene or another look node.",)

    def settings(self, **inputs: Any) -> dict[str, Any]:
        """The fields of `Look` that this node sets."""
        return inputs

    def run(self, look: Look = PLAIN, **inputs: Any) -> tuple[Look]:
        return (replace(look, **self.settings(**inputs)),)
