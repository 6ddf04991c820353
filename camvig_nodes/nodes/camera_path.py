"""CameraPath makes a named move, alone or joined to an earlier path."""

from typing import Any

from ...camvig_core import CameraPath
from ...camvig_core.camera.compose import with_move
from ...camvig_core.camera.limits import MAX_DEGREES, MAX_FRAMES, check_choice
from ...camvig_core.camera.moves import EASINGS, MOVES
from ...camvig_core.camera.path import DEFAULT_FRAMES
from ...camvig_core.camera.style import styled
from ..inputs.declarations import PATH, Inputs, choice, integer, number, socket
from ..inputs.path import FPS
from ..inputs.path_node import FOV, PHOTO, PIVOT, STYLE, PathNode, in_scene
from ..inputs.point import PickedPoint
from ..inputs.units import MOVE_UNITS

_JOINS = ("after", "together")


class CamViGCameraPath(PathNode):
    DESCRIPTION = "A camera move by name. Wire several in a row to chain them or run them together."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "move": choice(
                    MOVES,
                    "What the camera does. left and right slide it; pans and tilts turn it.",
                    default="orbit_right",
                    camvig_units=MOVE_UNITS,
                    camvig_defaults={name: move.default_amount for name, move in MOVES.items()},
                ),
                "amount": number(
                    0,
                    -MAX_DEGREES,
                    MAX_DEGREES,
                    0.01,
                    "0 takes an amount that suits the move and the lens. Travel is in median "
                    "depths, turns and orbits in degrees, and zooms are a ratio of focal lengths.",
                ),
                "frames": integer(
                    DEFAULT_FRAMES, 1, MAX_FRAMES, "More frames go slower, and no farther."
                ),
                "fov": FOV,
                "easing": choice(EASINGS, "How the move starts and stops.", default="ease_in_out"),
                "join": choice(_JOINS, "Whether this move follows `previous` or runs with it."),
                **STYLE,
            },
            "optional": {
                "previous": socket(PATH, "A path to build on. Its lens and frame rate are kept."),
                "pivot": PIVOT,
                "photo": PHOTO,
                "fps": FPS,
            },
        }

    def trace(
        self,
        aspect: float,
        move: str,
        amount: float,
        frames: int,
        fov: float,
        easing: str,
        join: str = "after",
        previous: CameraPath | None = None,
        pivot: PickedPoint | None = None,
        **style: Any,
    ) -> CameraPath:
        check_choice("join", join, _JOINS)
        if previous is None:
            path = CameraPath.move(move, amount or None, frames, fov, easing, in_scene(pivot, fov))
        else:
            centre, at_once = in_scene(pivot, previous.photo_fov), join == "together"
            path = with_move(previous, move, amount or None, frames, easing, centre, at_once)
        return styled(path, **style)
