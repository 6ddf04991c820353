"""The base class of the look nodes. Each sets its own part of a look, and passes on the rest."""

from dataclasses import replace
from typing import Any

from ...camvig_core import Look
from ...camvig_core.errors import warn
from .declarations import LOOK, socket

LOOK_INPUT = socket(LOOK, "From Focus, MotionBlur, Overlay or Stereo, which can be chained.")
PLAIN = Look()


class LookNode:
    RETURN_TYPES = (LOOK,)
    RETURN_NAMES = ("look",)
    OUTPUT_TOOLTIPS = ("For Generate, RenderScene or another look node.",)

    def settings(self, **inputs: Any) -> dict[str, Any]:
        """Return the fields of `Look` that this node sets."""
        return inputs

    def run(self, look: Look = PLAIN, **inputs: Any) -> tuple[Look]:
        settings = self.settings(**inputs)
        if any(getattr(look, name) is not getattr(PLAIN, name) for name in settings):
            self.repeated()
        return (replace(look, **settings),)

    def repeated(self) -> None:
        """Report that the incoming look already has this node's effect."""
        warn("An earlier node in this chain sets the same effect, and this one replaces it.")
