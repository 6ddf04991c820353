"""What a gesture in the viewport does to the text of a Keyframes node."""

from typing import Any

from ...camvig_core.camera.key_editing import with_key, with_key_moved, without_key
from ...camvig_core.camera.keyframes import entry_at
from ...camvig_core.camera.poses import focal_of

ORBIT_DEGREES = 40.0
PUSH = 0.5
"""For a drag across the whole picture. Slides and turns keep the picture under the pointer."""


def edited(inputs: dict[str, Any], edit: dict[str, Any]) -> str:
    """`edit` has a `frame`, and `delete`, `to`, or how far each tool has been dragged there, to the
    right and down, in widths of the picture."""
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
