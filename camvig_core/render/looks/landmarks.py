"""A few points of a scene, which tell how near and how fast it is in frames not yet drawn."""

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
"""Points along an extent, for its nearest things and again for its farthest."""
BACKGROUND = 0.15
"""This share of them lies beyond the background, which a glimpse of sky must not stand for."""
AIM = 0.006
"""A point that a user picks has the median disparity within this share of the photo."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    places: np.ndarray
    """(4, m) homogeneous, so that the sky has a place too."""

    @classmethod
    def all_over(cls, renderer: Renderer) -> "Landmarks":
        places, points = [], centres((SIDE, SIDE)).flatten(1).numpy()
        for number, view in enumerate(renderer.key_views):
            extent = renderer.camera(number).framing(view.layout.box)
            for sign, layer in ((1, view.layers[0]), (-1, view.layers[-1])):
                extreme = sign * F.adaptive_max_pool2d(sign * layer.disparity[None], SIDE)
                places.append(_lifted(points, extreme.flatten().numpy(), extent))
        return cls(np.hstack(places))

    @classmethod
    def in_photo(cls, renderer: Renderer, *points: Point) -> "Landmarks":
        view, at = renderer.key_views[0], torch.tensor(points).float().T
        around = at[..., None] + 2 * AIM * (centres((5, 5)).view(2, 1, -1) - 0.5)
        found = sample(view.in_picture(view.layers[0].disparity), around, "nearest")
        return cls(_lifted(at.numpy(), found.median(1).values.numpy(), renderer.camera(0)))

    def seen(self, cameras: Cameras) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2, m) places in the frames, and (n, m) disparity. What is behind a camera is very
        near, and out of view."""
        seen = cameras.lenses @ np.linalg.inv(cameras.poses)[:, :3] @ self.places
        depth = seen[:, 2].clip(1e-6)
        places = np.where(seen[:, 2:] > 1e-6, seen[:, :2] / depth[:, None], np.inf)
        return places, (self.places[3] / depth).clip(max=MOST_DISPARITY)

    def disparities(self, cameras: Cameras, check_cancelled: CancelCheck) -> np.ndarray:
        """(n, 3) in each frame: the least, the background's and the greatest."""
        found = np.zeros((len(cameras), 3))
        for frame in range(len(cameras)):
            check_cancelled()
            (places,), (disparity,) = self.seen(cameras[frame : frame + 1])
            found[frame] = np.quantile(disparity[_in_view(places)], (0, BACKGROUND, 1))
        return found

    def travel(
        self, start: Cameras, end: Cameras, size: tuple[int, int], check_cancelled: CancelCheck
    ) -> np.ndarray:
        """(n,) the most pixels that anything in view moves from each camera to its `end`."""
        most = np.zeros(len(start))
        for frame in range(len(start)):
            check_cancelled()
            (here,), (there,) = (self.seen(x[frame : frame + 1])[0] for x in (start, end))
            shown = _in_view(here)
            moves = there[:, shown].clip(-1, 2) - here[:, shown].clip(-1, 2)
            most[frame] = np.linalg.norm(moves.T * size, axis=1).max()
        return most


def _in_view(places: np.ndarray) -> np.ndarray:
    """(m,) true for those in the frame and a little around it; at least the closest few."""
    off = abs(places - 0.5).max(0)
    return off <= max(0.53, np.partition(off, 16)[16])


def _lifted(points: np.ndarray, disparity: np.ndarray, camera: Cameras) -> np.ndarray:
    rays = np.linalg.inv(camera.lenses[0]) @ np.vstack([points, np.ones(len(disparity))])
    return camera.poses[0] @ np.vstack([rays, disparity])
