"""Sparse 3D points of a scene, which predict its disparity and motion before frames are drawn."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from ...camera.pinhole import Cameras
from ...image.raster import centres, sample
from ...progress import CancelCheck
from ..layers import MOST_DISPARITY
from ..look import Point
from ..renderer import Renderer

SIDE = 40
"""Landmarks are taken on a grid of this many points a side over each key view."""
BACKGROUND = 0.15
"""The quantile of disparity that stands for the background. The minimum could be a bit of sky."""
PICK_RADIUS = 0.006
"""A point that the user picks takes the median disparity within this share of the photo."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: np.ndarray
    """(4, m) homogeneous world coordinates, which can also hold the sky at infinity."""

    @classmethod
    def across_scene(cls, renderer: Renderer) -> "Landmarks":
        """Return the nearest and the farthest point of each grid square, in every key view."""
        places, points = [], centres((SIDE, SIDE)).flatten(1).numpy()
        for number, view in enumerate(renderer.key_views):
            extent = renderer.camera(number).framing(view.layout.box)
            for sign, layer in ((1, view.layers[0]), (-1, view.layers[-1])):
                extreme = sign * F.adaptive_max_pool2d(sign * layer.disparity[None], SIDE)
                places.append(_unprojected(points, extreme.flatten().numpy(), extent))
        return cls(np.hstack(places))

    @classmethod
    def in_photo(cls, renderer: Renderer, *points: Point) -> "Landmarks":
        """Return the points of the scene that the photo shows at these positions."""
        view, at = renderer.key_views[0], torch.tensor(points).float().T
        around = at[..., None] + 2 * PICK_RADIUS * (centres((5, 5)).view(2, 1, -1) - 0.5)
        found = sample(view.in_picture(view.layers[0].disparity), around, "nearest")
        return cls(_unprojected(at.numpy(), found.median(1).values.numpy(), renderer.camera(0)))

    def project(self, cameras: Cameras) -> tuple[np.ndarray, np.ndarray]:
        """Return the points' (n, 2, m) positions and (n, m) disparity in each of n cameras.

        A point behind a camera gets an infinite position and, unless it is the sky, a very large
        disparity.
        """
        seen = cameras.lenses @ np.linalg.inv(cameras.poses)[:, :3] @ self.points
        depth = seen[:, 2].clip(1e-6)
        places = np.where(seen[:, 2:] > 1e-6, seen[:, :2] / depth[:, None], np.inf)
        return places, (self.points[3] / depth).clip(max=MOST_DISPARITY)

    def disparities(self, cameras: Cameras, check_cancelled: CancelCheck) -> np.ndarray:
        """Return (n, 3): the least, the background's and the greatest disparity in each frame."""
        found = np.zeros((len(cameras), 3))
        for frame in range(len(cameras)):
            check_cancelled()
            (places,), (disparity,) = self.project(cameras[frame : frame + 1])
            found[frame] = np.quantile(disparity[_in_view(places)], (0, BACKGROUND, 1))
        return found

    def travel(
        self, start: Cameras, end: Cameras, size: tuple[int, int], check_cancelled: CancelCheck
    ) -> np.ndarray:
        """Return (n,) the most pixels that a visible point moves from each `start` to its `end`."""
        most = np.zeros(len(start))
        for frame in range(len(start)):
            check_cancelled()
            (here,), (there,) = (self.project(x[frame : frame + 1])[0] for x in (start, end))
            shown = _in_view(here)
            moves = there[:, shown].clip(-1, 2) - here[:, shown].clip(-1, 2)
            most[frame] = np.linalg.norm(moves.T * size, axis=1).max()
        return most


def _in_view(places: np.ndarray) -> np.ndarray:
    """Return an (m,) mask of the points in or just outside the frame, or else the closest few."""
    off = abs(places - 0.5).max(0)
    return off <= max(0.53, np.partition(off, 16)[16])


def _unprojected(points: np.ndarray, disparity: np.ndarray, camera: Cameras) -> np.ndarray:
    """Turn (2, m) positions in a camera's picture and their disparity into (4, m) world points."""
    rays = np.linalg.inv(camera.lenses[0]) @ np.vstack([points, np.ones(len(disparity))])
    return camera.poses[0] @ np.vstack([rays, disparity])
