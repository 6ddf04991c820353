"""Corners followed through a video. Dense flow invents motion on blank walls; corners cannot."""

from dataclasses import dataclass

import cv2
import numpy as np

FEWEST_CORNERS = 24
_CELLS = 600
_WEAKEST_CORNER = 2e-4  # smaller eigenvalue of the gradients; grain and codec noise stay below it
_ROUND_TRIP_PIXELS = 0.7
_SURVIVING_SHARE = 0.5
_WINDOW, _LEVELS = (13, 13), 4


@dataclass(frozen=True)
class Matches:
    """The same corners in two frames, as (N, 2) picture fractions."""

    first_frame: int
    last_frame: int
    first: np.ndarray
    last: np.ndarray


def find_corners(grey: np.ndarray) -> np.ndarray:
    """(N, 2) pixels: at most one corner a cell, so that busy areas get no more say."""
    strength = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (0, 0), 1), 5)
    strength[:4] = strength[-4:] = strength[:, :4] = strength[:, -4:] = 0
    side = max(round((grey.size / _CELLS) ** 0.5), 4)
    rows, columns = grey.shape[0] // side, grey.shape[1] // side
    cells = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    cells = cells.swapaxes(1, 2).reshape(rows, columns, side * side)
    row, column = np.nonzero(cells.max(2) > _WEAKEST_CORNER)
    y, x = np.divmod(cells.argmax(2)[row, column], side)
    return np.column_stack([column * side + x, row * side + y]).astype(np.float32)


def follow(greys: list[np.ndarray]) -> list[Matches]:
    """For frames 1, 2, ... their matches with an earlier frame; ends early if the trail is lost.

    That earlier frame stays the same for as long as enough of its corners survive, because a long
    baseline is what tells a slide from a turn.
    """
    size = np.array(greys[0].shape[::-1])
    matches: list[Matches] = []
    anchor, found = 0, 0
    first = last = np.empty((0, 2), np.float32)
    for frame in range(1, len(greys)):
        moved, kept = _step(greys[frame - 1], greys[frame], last)
        if kept.sum() < max(FEWEST_CORNERS, _SURVIVING_SHARE * found):
            anchor, first = frame - 1, find_corners(greys[frame - 1])
            found = len(first)
            moved, kept = _step(greys[anchor], greys[frame], first)
            if kept.sum() < max(FEWEST_CORNERS, 0.1 * found):
                break
        first, last = first[kept], moved[kept]
        matches.append(Matches(anchor, frame, (first + 0.5) / size, (last + 0.5) / size))
    return matches


def _step(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the corners go, and which of them are in the picture and track back to their start."""
    if not len(corners):
        return corners, np.zeros(0, bool)
    moved, back = corners.copy(), corners.copy()
    there = cv2.calcOpticalFlowPyrLK(before, after, corners, moved, None, None, _WINDOW, _LEVELS)[1]
    home = cv2.calcOpticalFlowPyrLK(after, before, moved, back, None, None, _WINDOW, _LEVELS)[1]
    inside = ((moved > 2) & (moved < np.array(after.shape[::-1]) - 3)).all(1)
    returned = np.linalg.norm(back - corners, axis=1) < _ROUND_TRIP_PIXELS
    return moved, (there & home).ravel().astype(bool) & inside & returned
