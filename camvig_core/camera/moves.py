"""The named moves. Each name says what the camera does, not what the picture does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import CamViGError
from .limits import MAX_DEGREES, MAX_TRAVEL, MAX_ZOOM, check_choice, check_range
from .poses import assemble, focal_of

Point = tuple[float, float, float]
AHEAD: Point = (0.0, 0.0, 1.0)
DEFAULT_FOV = 55.0
MOST_WIDE_TRAVEL = 1.5
"""A wide lens lengthens a default slide by at most this factor."""


@dataclass(frozen=True)
class Move:
    kind: Literal["travel", "turn", "orbit", "zoom", "dolly_zoom"]
    axis: Point
    """The direction of travel, or the axis of a right-handed rotation. A zoom uses its z."""
    default_amount: float
    """For a lens of `DEFAULT_FOV`."""

    def scale_for(self, fov: float) -> float:
        """Return the factor that suits a default amount to a lens with this field of view.

        A sideways move shifts the picture in proportion to the focal length, so a long lens needs
        less of it. Moves along or about the line of sight look the same through any lens.
        """
        if self.axis[2]:
            return 1.0
        # A wide lens gets no larger turn, since its corners already sweep faster than its middle.
        most = MOST_WIDE_TRAVEL if self.kind == "travel" else 1.0
        return min(float(focal_of(DEFAULT_FOV) / focal_of(fov)), most)

    def amount_for(self, fov: float) -> float:
        """Return the default amount for a lens with this field of view."""
        return self.default_amount * self.scale_for(fov)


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
    name: str, amount: float | None, progress: np.ndarray, pivot: Point, fov: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a move's (frames, 4, 4) poses and (frames,) zoom ratios, at `progress` from 0 to 1."""
    check_choice("move", name, MOVES)
    move = MOVES[name]
    amount = move.amount_for(fov) if amount is None else amount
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


def with_unit(amount: float, kind: str) -> str:
    """Return an amount of this kind of move as a message gives it, such as "9.4 degrees"."""
    if kind in ("zoom", "dolly_zoom"):
        return f"a ratio of {amount:.2f}"
    return f"{float(f'{amount:.2g}'):g} {'median depths' if kind == 'travel' else 'degrees'}"


def turned_about(centre: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return poses that orbit a point by (frames, 3) rotation vectors, in degrees."""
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
