"""How much of a frame a move makes up, which says whether the photo can bear the move."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera.moves import with_unit
from ..camera.pinhole import Cameras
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
LEAST_TURN_DEGREES, LEAST_ZOOM = 2.0, 1.02
"""A path that turns or zooms less than this, as a shaken slide does, is described by its travel."""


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
    """Warn if any of a video's frames is over the limits, and name an amount that would not be.

    `photo_frame` is the frame whose camera is nearest to the photo's.
    """
    chosen = np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))
    chosen = np.append(photo_frame, chosen)
    invented = Invented.in_frames(frames[chosen], photo_fov, survey)
    load = invented.load
    if load.max() <= 1:
        return
    if (inside := invented.inside.max()) > MOST_INSIDE:
        fault = f"{inside:.0%} of a frame is torn open or stretched"
    else:
        fault = f"{invented.outside.max():.0%} of a frame lies beyond its border"
    message = f"This move is more than the photo can bear: up to {fault}."
    # The load grows about in proportion to a frame's distance from the photo's camera.
    kind, distances = _distances(frames[chosen])
    over, reach = load > SAFE_LOAD, distances[0]
    if (share := (reach[over] * SAFE_LOAD / load[over]).min() / (reach.max() + 1e-9)) >= 0.01:
        amount = share * distances.max()
        named = with_unit(math.exp(amount) if kind == "zoom" else amount, kind)
        message += f" About {share:.0%} of the move would hold: {named}."
    warn(message)


def _distances(frames: Cameras) -> tuple[str, np.ndarray]:
    """Return the kind of move, and the (n, n) amounts of it between each pair of frames.

    A turn is in degrees, a zoom is the log of a ratio, and travel is in median depths.
    """
    quaternions = Rotation.from_matrix(frames.poses[:, :3, :3]).as_quat()
    turn = np.degrees(2 * np.arccos(abs(quaternions @ quaternions.T).clip(max=1)))
    if turn.max() > LEAST_TURN_DEGREES:
        return "turn", turn
    zoom = abs(np.log(frames.focal[:, :1] / frames.focal[:, 0]))
    if zoom.max() > math.log(LEAST_ZOOM):
        return "zoom", zoom
    positions = frames.poses[:, :3, 3]
    return "travel", np.linalg.norm(positions[:, None] - positions, axis=2)


def _area(corner: np.ndarray, right: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return the signed area of the parallelogram that three (..., 2) points span."""
    across, down = right - corner, below - corner
    return across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
