"""Keeping the photo's straight edges straight, and its upright ones upright, as the camera moves.

The eye sees a bent wall or a leaning person at once, and never notices a small error in depth.
"""

import math

import cv2
import numpy as np

from ..image.diffusion import Links, diffused, relaxed
from ..render.layers import LEAST_JUMP
from .depth_edges import BLUR

SHORTEST_LINE = 0.04
"""An edge counts as a line if it is longer than this share of the picture's side."""
LINE_REACH, UPRIGHT_REACH = 1 / 55, 0.12
"""A surface follows its lines over the first share of the side. Disparity is evened out along an
upright edge over the second."""
UPRIGHT_CONTRAST = 12.0
"""An upright edge counts fully at about this many grey levels a pixel. People and posts have
such edges. The grain of rock and fur is fainter, and would be creased if it counted."""
RECEDING = 0.12
"""A vertical line whose disparity changes by more than this is a mark on the ground, not a post."""
ROUNDS, OVER_RELAXATION = 2, 1.5
"""Neighbouring edges pull against each other, so each round overshoots, to need fewer rounds."""


def straightened(
    disparity: np.ndarray, tears: Links, grey: np.ndarray, subject: np.ndarray
) -> np.ndarray:
    """Apply two constraints from the photo's edges, which the surfaces round them then follow.

    A straight line stays straight only if its disparity is linear along it. An upright edge stays
    upright only if its disparity is constant. That would flatten a face or a body, so on the
    `subject`, in 0..1, only straight lines count as upright edges.
    """
    side = math.sqrt(disparity.size)
    pixels, along, lines, vertical = _line_pixels(disparity, grey, side)
    lengths = np.bincount(lines)
    along = along - (np.bincount(lines, along) / lengths)[lines]
    weights = (lengths[lines] / (SHORTEST_LINE * side)) ** 2 * (lengths[lines] > 2)
    upright = _upright_edges(disparity, grey, side) * np.clip(3 - 4 * subject, 0, 1)
    stiffness = np.minimum(upright[1:], upright[:-1]) * ~tears[0] * (UPRIGHT_REACH * side) ** 2

    def spread(on_lines: np.ndarray, on_uprights: np.ndarray | float) -> np.ndarray:
        sums = np.bincount(pixels, weights * on_lines, disparity.size).reshape(disparity.shape)
        sums = (sums + upright * on_uprights).astype(np.float32)
        return diffused(sums, tears, LINE_REACH * side, sloped=False)

    # The constant lets the change fade out away from the edges.
    total = spread(np.ones(1), 1) + 0.7 / (LINE_REACH * side)
    for _ in range(ROUNDS):
        found = disparity.take(pixels)
        slopes = np.bincount(lines, along * found) / (np.bincount(lines, along**2) + 1e-9)
        tilted = ~vertical | (abs(slopes * lengths) > RECEDING)[lines]
        fitted = (np.bincount(lines, found) / lengths)[lines] + slopes[lines] * along * tilted
        plumb = relaxed(disparity.T, stiffness.T).T
        change = spread(fitted - found, plumb - disparity) / total
        disparity = disparity + OVER_RELAXATION * change
    return disparity


def _upright_edges(disparity: np.ndarray, grey: np.ndarray, side: float) -> np.ndarray:
    """Return (h, w) in 0..1: how clearly a pixel lies on a vertical edge of its own surface."""
    across, down = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    # Along a true edge the gradient keeps its sign. In grass or gravel it cancels out.
    length = 1 + 2 * round(SHORTEST_LINE * side / 4)
    lasting = abs(cv2.blur(across, (1, length))) - cv2.blur(abs(down), (1, length)) / 2
    radius = math.ceil(BLUR * side / 2)
    window = np.ones((2 * radius + 1,) * 2, np.uint8)
    strength = cv2.dilate((lasting / UPRIGHT_CONTRAST - 0.5).clip(0, 1), window)
    # An edge beside a nearer thing is that thing's outline.
    return strength * (cv2.dilate(disparity, window[:1], iterations=2) - disparity < LEAST_JUMP)


def _line_pixels(disparity: np.ndarray, grey: np.ndarray, side: float) -> tuple[np.ndarray, ...]:
    """For each pixel on a line, return its flat index, its place along the line, the line's
    number, and whether the line is vertical.

    A line that runs along a tear belongs to the near side. One that crosses a tear is cut there.
    """
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    starts, ends = np.reshape([] if found is None else found, (-1, 2, 2)).transpose(1, 0, 2)
    lengths = np.linalg.norm(ends - starts, axis=1)
    counts = np.where(lengths > SHORTEST_LINE * side, lengths, 0).astype(int)
    segments = np.repeat(np.arange(len(counts)), counts)
    along = np.arange(len(segments)) - (counts.cumsum() - counts)[segments]
    direction = (ends - starts)[segments] / lengths[segments, None]
    centres, across = starts[segments] + along[:, None] * direction, direction[:, ::-1] * (1, -1)
    points = centres + np.array([0, -1, 1])[:, None, None] * BLUR * side * across
    x, y = points.round().astype(int).transpose(2, 0, 1)
    middle, *beside = np.ravel_multi_index((y, x), disparity.shape, "clip")
    nearer = np.where(disparity.take(beside[0]) > disparity.take(beside[1]), *beside)
    pixels = np.where(disparity.take(nearer) - disparity.take(middle) > LEAST_JUMP, nearer, middle)
    jumps = abs(np.diff(disparity.take(pixels), prepend=0)) > LEAST_JUMP / 2
    return pixels, along, (jumps | (along == 0)).cumsum() - 1, abs(direction[:, 0]) < 0.15
