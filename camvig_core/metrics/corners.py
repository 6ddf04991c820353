"""Tracking corners through a video. Dense flow would invent motion on blank walls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

FEWEST_CORNERS = 24
_TILES = 600  # each tile of the picture gives at most one corner
_WEAKEST_CORNER = 2e-4  # the least Shi-Tomasi score; grain and codec noise stay below it
_ROUND_TRIP_PIXELS = 0.7
_SURVIVING_SHARE = 0.5
_WINDOW = (13, 13)
_SAME_GAIN = 0.004  # one level in 255
_GAIN_ROUNDS = 4  # a wrong gain pulls corners to where it looks right, so one round is too few
_BLOCK = 4  # tiles along each side of a block; no block keeps more corners than the median one


class TrackingLostError(Exception):
    """The corners could not be tracked any farther. The message is a sentence for the report."""


@dataclass(frozen=True)
class Matches:
    """The same corners in two frames, as (N, 2). `track_corners` gives picture fractions."""

    first_frame: int
    last_frame: int
    first: np.ndarray
    last: np.ndarray


def find_corners(grey: np.ndarray) -> np.ndarray:
    """Return the strongest corners as (N, 2) pixels, spread as evenly as the picture allows."""
    strength = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (0, 0), 1), 5)
    strength[:4] = strength[-4:] = strength[:, :4] = strength[:, -4:] = 0
    side = max(round((grey.size / _TILES) ** 0.5), 4)
    rows, columns = grey.shape[0] // side, grey.shape[1] // side
    grid = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    tiles = grid.swapaxes(1, 2).reshape(rows, columns, side * side)
    row, column = np.nonzero(tiles.max(2) > _WEAKEST_CORNER)
    if len(row):
        # A car on a bare road has most of the corners, but must not outvote the road.
        blocks = row // _BLOCK * columns + column // _BLOCK
        quota = np.median(np.unique(blocks, return_counts=True)[1])
        order = np.lexsort((-tiles.max(2)[row, column], blocks))
        rank = np.arange(len(order)) - np.searchsorted(blocks[order], blocks[order])
        row, column = row[order[rank < quota]], column[order[rank < quota]]
    y, x = np.divmod(tiles.argmax(2)[row, column], side)
    return np.column_stack([column * side + x, row * side + y]).astype(np.float32)


def track_corners(greys: Iterable[np.ndarray]) -> Iterator[Matches]:
    """Yield the matches of frames 1, 2, ... with an earlier frame, or raise `TrackingLostError`.

    The earlier frame stays the same for as long as enough of its corners survive, because only a
    long baseline tells a slide from a turn.
    """
    anchor, found = 0, 0
    first = last = np.empty((0, 2), np.float32)
    for frame, (before, after) in enumerate(pairwise(greys), 1):
        moved, kept = _step(before, after, last)
        if kept.sum() < max(FEWEST_CORNERS, _SURVIVING_SHARE * found):
            anchor, first = frame - 1, find_corners(before)
            found = len(first)
            moved, kept = _step(before, after, first)
            if kept.sum() < max(FEWEST_CORNERS, 0.1 * found):
                raise TrackingLostError(_why_lost(frame, min(found, len(find_corners(after)))))
        first, last, size = first[kept], moved[kept], np.array(after.shape[::-1])
        yield Matches(anchor, frame, (first + 0.5) / size, (last + 0.5) / size)


def _why_lost(frame: int, corners: int) -> str:
    if corners < 2 * FEWEST_CORNERS:
        return f"There is too little texture to follow at frame {frame}."
    return f"Nothing can be followed into frame {frame}: a cut, noise or very fast motion."


def _step(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Track corners into the next frame. Return their positions, and which of them are reliable.

    A reliable corner is inside the picture, and tracks back to where it started.
    """
    # Exposure drifts in real and generated videos alike, and the tracker assumes that it does not.
    levels = [np.median(grey[::4, ::4]) + 1 for grey in (before, after)]
    gain = float(np.clip(levels[0] / levels[1], 0.5, 2))
    for _ in range(_GAIN_ROUNDS):
        moved, kept = _tracked(before, cv2.convertScaleAbs(after, alpha=gain), corners)
        if not kept.any():
            break
        # The median also changes with what comes into view. At the corners, only exposure does.
        ratios = _brightness(before, corners[kept]) / _brightness(after, moved[kept])
        gain, tried = float(np.median(ratios).clip(0.5, 2)), gain
        if abs(gain - tried) < _SAME_GAIN:
            break
    return moved, kept


def _brightness(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the mean grey level in the tracker's window about each corner, plus 1."""
    column, row = corners.round().astype(int).T
    return cv2.boxFilter(grey, cv2.CV_32F, _WINDOW)[row, column] + 1


def _tracked(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    moved, kept = corners.copy(), np.zeros(len(corners), bool)
    # A tall pyramid reaches far, but lets a large moving thing drag faint corners along with it.
    for height in (4, 1):
        if kept.all():
            break
        start = corners[~kept]
        end, there = _lucas_kanade(before, after, start, height)
        back, home = _lucas_kanade(after, before, end, height)
        inside = ((end > 2) & (end < np.array(after.shape[::-1]) - 3)).all(1)
        returned = np.linalg.norm(back - start, axis=1) < _ROUND_TRIP_PIXELS
        moved[~kept], kept[~kept] = end, there & home & inside & returned
    return moved, kept


def _lucas_kanade(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray, height: int
) -> tuple[np.ndarray, np.ndarray]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=_WINDOW, maxLevel=height
    )
    return moved, found.ravel() > 0
