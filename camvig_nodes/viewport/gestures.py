"""Turns a gesture in the viewport into a change to the text of a Keyframes node."""

from typing import Any

from ...camvig_core.camera.key_editing import with_key, with_key_moved, without_key
from ...camvig_core.camera.keyframes import entry_at
from ...camvig_core.camera.poses import focal_of

ORBIT_DEGREES = 40.0
PUSH = 0.5
"""How far a drag across the whole picture orbits, in degrees, and pushes, in median depths."""


def with_first_key(text: str) -> str:
    """Give a text that has no keys the photo's own, so that there is a pose to start from."""
    has_keys = any(line.partition("#")[0].strip(" \t,;") for line in text.splitlines())
    return text if has_keys else f"{text}\n0:".lstrip()


def edited(inputs: dict[str, Any], edit: dict[str, Any]) -> str:
    """Return the keyframes text with the key at the edit's `frame` deleted, moved or set.

    The edit holds `delete`, or the frame to move the key `to`, or how far each tool was dragged.
    A drag is to the right and down, in widths of the photo. Slides and turns are scaled to keep
    the picture under the pointer.
    """
    text, frame, fov = inputs["keyframes"], int(edit["frame"]), inputs["fov"]
    if edit.get("delete"):
        return without_key(text, frame)
    if "to" in edit:
        return with_key_moved(text, frame, int(edit["to"]))
    orbit, slide, turn, push = (edit.get(x, (0, 0)) for x in ("orbit", "slide", "turn", "push"))
    width = 1 / float(focal_of(fov))  # at the median depth
    further = {
        "orbit_left": orbit[0] * ORBIT_DEGREES,
        "orbit_up": orbit[1] * ORBIT_DEGREES,
        "left": slide[0] * width,
        "up": slide[1] * width,
        "pan_left": turn[0] * fov,
        "tilt_up": turn[1] * fov,
        "backward": push[1] * PUSH,
    }
    return with_key(text, entry_at(text, frame, inputs["interpolation"], fov, **further))
