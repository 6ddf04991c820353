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
FOLLOWING = 1 / 55
"""A surface follows the changes to its edges over this share of the side."""
DENSITY_BLUR, UPRIGHT_REACH = 0.05, 0.3
"""The density of upright edges is measured over the first share of the side. Where they cover a
surface, its disparity is evened out vertically over the second, and elsewhere in proportion."""
UPRIGHT_CONTRAST = 12.0
"""An upright edge counts fully at about this many grey levels a pixel. People and posts have
such edges. The grain of rock and fur is fainter, and would be creased if it counted."""
RECEDING = 0.12
"""A vertical line whose disparity changes by more than this is a mark on the ground, not a post."""
ROUNDS, OVER_RELAXATION = 2, 1.5
"""Neighbouring lines pull against each other, so each round overshoots, to need fewer rounds."""


def straightened(
    disparity: np.ndarray, tears: Links, grey: np.ndarray, subject: np.ndarray
) -> np.ndarray:
    """Apply two constraints from the photo's edges, which the surfaces round them then follow.

    An upright edge stays upright only if its disparity is constant. That would flatten a face or
    a body, so on the `subject`, in 0..1, only straight lines count as upright edges. A straight
    line stays straight only if its disparity is linear along it.
    """
    side = math.sqrt(disparity.size)
    upright = _upright_edges(disparity, grey, side) * np.clip(3 - 4 * subject, 0, 1)
    lines = _line_pixels(disparity, grey, side)
    return _with_straight_lines(_plumbed(disparity, tears, upright), tears, *lines)


def _plumbed(disparity: np.ndarray, tears: Links, upright: np.ndarray) -> np.ndarray:
    """Even out the disparity down each column of a surface that has many upright edges.

    Their density makes a whole tower or crowd stand up. Single edges would leave it kinked.
    """
    side = math.sqrt(disparity.size)
    reach = UPRIGHT_REACH * side * diffused(upright, tears, DENSITY_BLUR * side, sloped=False)
    stiffness = np.minimum(reach[1:], reach[:-1]) ** 2 * ~tears[0]
    change = relaxed(disparity.T, stiffness.T).T - disparity
    return disparity + diffused(change, tears, FOLLOWING * side, sloped=False)


def _with_straight_lines(
    disparity: np.ndarray,
    tears: Links,
    pixels: np.ndarray,
    along: np.ndarray,
    lines: np.ndarray,
    vertical: np.ndarray,
) -> np.ndarray:
    """Move each line's disparity to its linear fit, given the results of `_line_pixels`."""
    side, lengths = math.sqrt(disparity.size), np.bincount(lines)
    along = along - (np.bincount(lines, along) / lengths)[lines]
    weights = (lengths[lines] / (SHORTEST_LINE * side)) ** 2 * (lengths[lines] > 2)

    def spread(on_lines: np.ndarray | float) -> np.ndarray:
        sums = np.bincount(pixels, weights * on_lines, disparity.size).reshape(disparity.shape)
        return diffused(sums.astype(np.float32), tears, FOLLOWING * side, sloped=False)

    # The constant lets the change fade out away from the lines.
    total = spread(1) + 0.7 / (FOLLOWING * side)
    for _ in range(ROUNDS):
        found = disparity.take(pixels)
        slopes = np.bincount(lines, along * found) / (np.bincount(lines, along**2) + 1e-9)
        tilted = ~vertical | (abs(slopes * lengths) > RECEDING)[lines]
        fitted = (np.bincount(lines, found) / lengths)[lines] + slopes[lines] * along * tilted
        disparity = disparity + OVER_RELAXATION * spread(fitted - found) / total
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
