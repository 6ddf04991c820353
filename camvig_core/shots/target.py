"""What a shot aims at and must keep in view, placed in the 3D scene."""

from dataclasses import dataclass

import numpy as np
import torch

from ..camera.moves import Point
from ..camera.path import CameraPath
from ..camera.pivot import depth_at, pivot_at, seen_along
from ..scene.subject import Subject
from ..scene.survey import Survey

MARGIN = 0.05
"""The room round a subject, as a share of the frame. With less, it seems to touch the border."""
SLACK = 0.01
"""A push leaves the box this far inside the photo, for the crop that a shake needs."""
MOST_FILLED = 0.9
"""A box fits a narrower shape if it fills no more than this of it, which leaves room to move."""


@dataclass(frozen=True, eq=False)
class Target:
    pivot: Point
    """The point that is aimed at."""
    box: np.ndarray
    """(2, 2) the top left and bottom right of what must stay in view, in fractions of the photo.
    It includes its margin."""
    base_depth: float
    """The depth of the box's bottom, which is often nearer. Its top is at the pivot's depth."""
    photo_aspect: float
    fov: float
    picture: np.ndarray
    """(2, 2) corners of the part of the photo inside any plain border. It holds the box."""

    @classmethod
    def of(cls, subject: Subject, survey: Survey, fov: float, aspect: float) -> "Target":
        """Choose, across and down, the subject's first box that fits a video's `aspect`."""
        frame = np.minimum([aspect / survey.aspect, survey.aspect / aspect], 1)
        first, last = picture = np.reshape(survey.picture, (2, 2))
        box = np.tile(np.clip(subject.point, first, last), (2, 1))
        holds_all = frame > MOST_FILLED * (last - first)
        for corners in np.reshape(subject.boxes[::-1], (-1, 2, 2)).clip(first, last):
            fits = (corners[1] - corners[0] <= MOST_FILLED * frame) | holds_all
            box = np.where(fits, corners, box)
        depth = depth_at(*subject.point, survey.disparity)
        base_depth = min(depth, depth_at(subject.point[0], box[1, 1], survey.disparity))
        # A subject that is near the photo's border keeps half of the room that it has.
        spare = (frame - (box[1] - box[0])).clip(0) / 2
        room = np.minimum([box[0] - first, last - box[1]], spare)
        box += np.minimum(MARGIN * frame, room / 2) * [[-1], [1]] * bool(subject.boxes)
        pivot = pivot_at(*subject.point, survey.aspect, fov, depth)
        return cls(pivot, box, base_depth, survey.aspect, fov, picture)

    def aim_track(self, path: CameraPath) -> np.ndarray:
        """Return (frames, 2) positions of the pivot, in shares of a frame from its middle."""
        return self._seen(path, [self.pivot])[:, 0]

    def extent(self, path: CameraPath) -> np.ndarray:
        """Return the (2, 2) corners of all that the box covers along a path, measured likewise."""
        rows = zip(self.box[:, 1], (self.pivot[2], self.base_depth), strict=True)
        corners = [self._lifted(x, y, depth) for y, depth in rows for x in self.box[:, 0]]
        seen = self._seen(path, corners).reshape(-1, 2)
        return np.stack([seen.min(0), seen.max(0)])

    def held_point(self, path: CameraPath, top_first: bool) -> Point:
        """Return the point nearest to the pivot that a push or a zoom can hold still without
        pushing the box out of the photo. `path` is the move towards the pivot itself.

        If no point will do, the box overflows equally on both sides, or else not at its top.
        """
        x, y, depth = self.pivot
        heights = np.diff(self._seen(path, [self.pivot, (x, y + 0.01, depth)])[..., 1]).ravel()
        growth = float((heights / max(heights[path.photo_frame], 1e-9)).max())
        if growth < 1.001:
            return self.pivot
        # Growing about a point p takes a side of the box from s to p + growth * (s - p).
        first, last = self.picture
        limits = np.stack([self.box[0].clip(max=first + SLACK), self.box[1].clip(last - SLACK)])
        highest, lowest = (growth * self.box - limits) / (growth - 1)
        photo = CameraPath.move("still", frames=1, fov=self.fov)
        if not top_first:
            highest = np.maximum(highest, (lowest + highest) / 2)
        held = np.minimum(np.maximum(self.aim_track(photo)[0] + 0.5, lowest), highest)
        x, y = held.clip(first, last)
        return self._lifted(x, y, depth)

    def _lifted(self, x: float, y: float, depth: float) -> Point:
        return pivot_at(x, y, self.photo_aspect, self.fov, depth)

    def _seen(self, path: CameraPath, points: list[Point]) -> np.ndarray:
        seen = seen_along(path, torch.tensor(points).float(), self.photo_aspect)
        return np.nan_to_num(seen.double().numpy() - 0.5)
