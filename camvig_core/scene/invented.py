"""How much of a frame a move makes up, which says whether the photo can bear the move."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from ..camera.moves import with_unit
from ..camera.pinhole import Cameras
from ..camera.pivot import PICKED_DEPTHS
from ..camera.poses import assemble
from ..errors import warn
from ..image.raster import centres, sample, shape_of, shape_within
from .survey import Survey

MOST_INSIDE = 0.12
"""The share of a frame that gaps and stretched surfaces may take up before the eye notices them."""
MOST_OUTSIDE = 0.3
"""The share that may lie beyond the photo's border, where a fill has no outline to give it away."""
SAFE_LOAD = 0.7
"""Amounts that we choose or advise stay this far within the limits."""
HARMLESS_STRETCH = 1.25
"""A surface may grow by this factor, as the ground does under a rising camera, and look right."""
GRID_SIDE = 64
MOST_FRAMES = 25
LEAST_ADVISED = 0.01
"""If not even this share of a move holds, its size is not the fault, and no share is named."""
DOMINANCE = 4.0
"""A path has an amount if one kind of move is this many times the others, as in a shaken slide."""
_HALVINGS = 7


@dataclass(frozen=True, eq=False)
class Invented:
    """For each of some frames, the share of its area that the photo does not supply."""

    inside: np.ndarray
    """Gaps that open at depth edges, and surfaces stretched by more than `HARMLESS_STRETCH`."""
    outside: np.ndarray
    """What lies beyond the photo's border."""

    @classmethod
    def in_frames(cls, frames: Cameras, photo_fov: float, survey: Survey) -> "Invented":
        """Project a coarse mesh of the photo into each frame, and sum the area that it gains."""
        rays = frames.rays_in(Cameras.of_photo(photo_fov, survey.aspect))
        shape = shape_within(shape_of(survey.disparity), GRID_SIDE)
        grid = centres(shape)
        disparity = sample(survey.disparity, grid, "nearest").numpy()
        points = grid.movedim(0, -1).numpy()

        def projected(points: np.ndarray, disparity: np.ndarray) -> np.ndarray:
            return rays.in_viewers(points.reshape(-1, 2), disparity.ravel())

        # Each triangle is a vertex with its right and lower neighbours. It is compared with the
        # same triangle lying flat at the vertex's disparity, so that coming closer costs nothing.
        own, neighbours = np.s_[:-1, :-1], (np.s_[:-1, 1:], np.s_[1:, :-1])
        vertex = projected(points[own], disparity[own])
        right, below = (projected(points[at], disparity[at]) for at in neighbours)
        flat = _area(vertex, *(projected(points[at], disparity[own]) for at in neighbours))
        gained = (_area(vertex, right, below) - HARMLESS_STRETCH * flat).clip(0)
        counted = (abs((right + below) / 2 - 0.5) < 0.5).all(2)
        if not survey.bordered:
            # Round a cut-out the disparity is 0 and the picture is clear, so nothing is made up.
            counted &= np.all([disparity[at].ravel() > 0 for at in (own, *neighbours)], 0)
        inside = np.nansum(gained * counted, 1).clip(max=1)

        # A frame's pixels are traced to the median depth, to see whether they land on the photo.
        pixels = centres((GRID_SIDE, GRID_SIDE)).flatten(1).T.numpy()
        beyond = (abs(rays.in_source(pixels, 1.0) - 0.5) > 0.5).any(2)
        return cls(inside, beyond.mean(1) * survey.bordered)

    @property
    def load(self) -> np.ndarray:
        """Each frame's invented share over its limit. Above 1, it is likely to look wrong."""
        return np.maximum(self.inside / MOST_INSIDE, self.outside / MOST_OUTSIDE)


def warn_if_too_large(frames: Cameras, photo_frame: int, photo_fov: float, survey: Survey) -> None:
    """Warn if any of a video's frames is over the limits, and say how much would not be.

    `photo_frame` is the frame whose camera is nearest to the photo's.
    """
    chosen = np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))
    chosen = np.union1d(chosen, [photo_frame])
    invented = Invented.in_frames(frames[chosen], photo_fov, survey)
    load = invented.load
    if load.max() <= 1:
        return
    if (inside := invented.inside.max()) > MOST_INSIDE:
        fault = f"{inside:.0%} of a frame is torn open or stretched"
    else:
        fault = f"{invented.outside.max():.0%} of a frame lies beyond its border"
    message = f"This move is more than the photo can bear: up to {fault}."
    lens, overloaded = frames.lenses[photo_frame], frames[chosen[load > SAFE_LOAD]]
    if share := _share_that_holds(overloaded, lens, photo_fov, survey):
        amount = _amount_of(_scaled(frames[chosen], lens, share))
        message += f" About {share:.0%} of the move would hold{f': {amount}' if amount else ''}."
    warn(message)


def _share_that_holds(
    frames: Cameras, lens: np.ndarray, photo_fov: float, survey: Survey
) -> float | None:
    """Bisect for the largest share of the way to these frames that is within `SAFE_LOAD`."""
    low, high = LEAST_ADVISED, 1.0
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        load = Invented.in_frames(_scaled(frames, lens, middle), photo_fov, survey).load
        low, high = (middle, high) if load.max() <= SAFE_LOAD else (low, middle)
    return low if low > LEAST_ADVISED else None


def _scaled(frames: Cameras, lens: np.ndarray, share: float) -> Cameras:
    """Return the cameras that lie `share` of the way from the photo's pose and `lens` to these.

    Each pose follows its screw motion, so an orbit stays on its circle.
    """
    turns = Rotation.from_matrix(frames.poses[:, :3, :3]).as_rotvec()
    # The exponential's top blocks are the rotation, and the map from velocity to position.
    generator = np.zeros((len(frames), 6, 6))
    generator[:, :3, :3], generator[:, :3, 3:] = np.cross(np.eye(3), turns[:, None]), np.eye(3)
    velocity = np.linalg.solve(expm(generator)[:, :3, 3:], frames.poses[:, :3, 3:])
    part = expm(share * generator)[:, :3]
    poses = assemble(part[..., :3], (part[..., 3:] @ velocity)[..., 0])
    return Cameras(poses, lens + share * (frames.lenses - lens))


def _amount_of(frames: Cameras) -> str | None:
    """Return a path's amount from end to end with its unit, or None if it mixes kinds of move.

    Radians, median depths and the log of a zoom's ratio each move the picture about equally.
    """
    rotations, positions = frames.poses[:, :3, :3], frames.poses[:, :3, 3]
    quaternions = Rotation.from_matrix(rotations).as_quat()
    turn = 2 * math.acos(min(abs(quaternions @ quaternions.T).min(), 1))
    ratios = frames.focal[:, 0] / frames.focal[0, 0]
    zoom, travel = float(np.ptp(np.log(ratios))), _extent(positions)

    # An orbit's travel is a part of its turn, and a dolly zoom's is a part of its zoom.
    swings = np.eye(3) - rotations
    pivot = np.linalg.lstsq(swings.reshape(-1, 3), positions.ravel(), rcond=1e-3)[0]
    orbits = 0 < pivot[2] < 1.1 * PICKED_DEPTHS[1]
    if turn > DOMINANCE * max(zoom, _extent(positions - orbits * swings @ pivot)):
        # An orbit of a distant point cannot be told from a slide with a slight pan.
        return None if orbits and pivot[2] > DOMINANCE else with_unit(math.degrees(turn), "turn")
    if zoom > DOMINANCE * max(turn, travel):
        return with_unit(math.exp(zoom), "zoom")
    far = abs(np.log(ratios)).argmax()
    backs_away = (positions[0, 2] - positions[far, 2]) * (ratios[far] - 1) > 0
    if backs_away and zoom > max(DOMINANCE * turn, travel / DOMINANCE):
        return with_unit(math.exp(math.copysign(zoom, ratios[far] - 1)), "dolly_zoom")
    return with_unit(travel, "travel") if travel > DOMINANCE * max(turn, zoom) else None


def _extent(points: np.ndarray) -> float:
    """Return the largest distance between any two of (n, 3) points."""
    return float(np.linalg.norm(points[:, None] - points, axis=2).max())


def _area(corner: np.ndarray, right: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return the signed area of the parallelogram that three (..., 2) points span."""
    across, down = right - corner, below - corner
    return across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
