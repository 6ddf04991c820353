"""Keyframes makes a path through typed poses."""

from typing import Any

from ...camvig_core import CameraPath
from ...camvig_core.camera.keyframes import INTERPOLATIONS, from_keyframes
from ...camvig_core.camera.style import styled
from ..inputs.declarations import Inputs, choice, text
from ..inputs.path import FPS
from ..inputs.path_node import FOV, PHOTO, PIVOT, STYLE, PathNode, in_scene
from ..inputs.point import PickedPoint


class CamViGKeyframes(PathNode):
    DESCRIPTION = "A camera path through poses that you type, one keyframe a line."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "keyframes": text(
                    "0:\n24: orbit_left=6 up=0.02\n48: forward=0.12 zoom=1.05",
                    "A frame number, then name=amount for any of CameraPath's slides, turns and "
                    "orbits, zoom or fov. Each line is measured from the photo's camera.",
                    multiline=True,
                    dynamicPrompts=False,
                ),
                "interpolation": choice(INTERPOLATIONS, "Both hit every key exactly."),
                "fov": FOV,
                **STYLE,
            },
            "optional": {"pivot": PIVOT, "photo": PHOTO, "fps": FPS},
        }

    def trace(
        self,
        aspect: float,
        keyframes: str,
        interpolation: str,
        fov: float,
        pivot: PickedPoint | None = None,
        **style: Any,
    ) -> CameraPath:
        path = from_keyframes(keyframes, interpolation, fov, in_scene(pivot, fov))
        return styled(path, **style)
