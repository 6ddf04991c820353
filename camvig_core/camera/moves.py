"""The named moves. Each name says what the camera does, not what the picture does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import CamViGError
from .limits import MAX_DEGREES, MAX_TRAVEL, MAX_ZOOM, check_choice, check_range
from .poses import assemble

Point = tuple[float, float, float]
AHEAD: Point = (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Move:
    kind: Literal["travel", "turn", "orbit", "zoom", "dolly_zoom"]
    axis: Point
    """The direction of travel, or the axis of a right-handed rotation. A zoom uses its z."""
    default_amount: float


MOVES = {
    "left": Move("travel", (-1, 0, 0), 0.1),
    "right": Move("travel", (1, 0, 0), 0.1),
    "up": Move("travel", (0, -1, 0), 0.08),
    "down": Move("travel", (0, 1, 0), 0.08),
    "forward": Move("travel", (0, 0, 1), 0.15),
    "backward": Move("travel", (0, 0, -1), 0.12),
    "still": Move("travel", (0, 0, 0), 0.0),
    "pan_left": Move("turn", (0, -1, 0), 8.0),
    "pan_right": Move("turn", (0, 1, 0), 8.0),
    "tilt_up": Move("turn", (1, 0, 0), 6.0),
    "tilt_down": Move("turn", (-1, 0, 0), 6.0),
    "roll_cw": Move("turn", (0, 0, 1), 8.0),
    "roll_ccw": Move("turn", (0, 0, -1), 8.0),
    "orbit_left": Move("orbit", (0, 1, 0), 8.0),
    "orbit_right": Move("orbit", (0, -1, 0), 8.0),
    "orbit_up": Move("orbit", (-1, 0, 0), 6.0),
    "orbit_down": Move("orbit", (1, 0, 0), 6.0),
    "zoom_in": Move("zoom", (0, 0, 1), 1.25),
    "zoom_out": Move("zoom", (0, 0, -1), 1.15),
    "dolly_zoom": Move("dolly_zoom", (0, 0, 1), 1.25),
}

EASINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda time: time,
    "ease_in": lambda time: 1 - np.cos(time * np.pi / 2),
    "ease_out": lambda time: np.sin(time * np.pi / 2),
    "ease_in_out": lambda time: (1 - np.cos(time * np.pi)) / 2,
}


def trace(
    name: str, amount: float | None, progress: np.ndarray, pivot: Point
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, 4, 4) poses and (frames,) focal ratios of a move, as `progress` runs from 0 to 1."""
    check_choice("move", name, MOVES)
    move = MOVES[name]
    amount = move.default_amount if amount is None else amount
    what, same_lens = f"The amount of {name}", np.ones_like(progress)
    if move.kind == "travel":
        check_range(
            f"{what}, in median depths of the photo,", amount, -MAX_TRAVEL, MAX_TRAVEL, "amount"
        )
        return assemble(np.eye(3), np.outer(amount * progress, move.axis)), same_lens
    if move.kind in ("turn", "orbit"):
        check_range(f"{what}, in degrees,", amount, -MAX_DEGREES, MAX_DEGREES, "amount")
        centre = checked_pivot(pivot) if move.kind == "orbit" else np.zeros(3)
        return turned_about(centre, np.outer(amount * progress, move.axis)), same_lens

    lowest = 1 if name == "zoom_in" else 1 / MAX_ZOOM
    check_range(f"{what}, a ratio of focal lengths,", amount, lowest, MAX_ZOOM, "amount")
    if move.kind == "zoom":
        # People write a zoom out to half the focal length as 2 or as 0.5.
        ratio = max(amount, 1 / amount) ** (move.axis[2] * progress)
        return assemble(np.eye(3), np.zeros((len(progress), 3))), ratio
    # Distance grows with focal length, so the pivot's whole plane keeps its place and size.
    ratio = amount**progress
    return assemble(np.eye(3), np.outer((1 - ratio) * checked_pivot(pivot)[2], move.axis)), ratio


def turned_about(centre: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Poses turned by (frames, 3) rotation vectors about a point, which keeps its place in view."""
    rotations = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return assemble(rotations, centre - rotations @ centre)


def checked_pivot(pivot: Point) -> np.ndarray:
    point = np.asarray(pivot, float)
    if point.shape != (3,) or not (np.abs(point) <= 10 * MAX_TRAVEL).all() or point[2] <= 0:
        raise CamViGError(
            f"The pivot must be x, y, z in front of the camera, within {10 * MAX_TRAVEL:g} "
            f"median depths, not {point.round(3).tolist()}."
        )
    return point
