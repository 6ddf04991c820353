"""Smoothing a disparity map within its surfaces, so that nothing wobbles when the camera moves."""

import math

import cv2
import numpy as np
import torch
from scipy.linalg import solveh_banded
from torch import Tensor

from ..render.layers import LEAST_JUMP
from .depth_edges import BLUR, STEEPEST, SURE_JUMP, Links, steps_and_tears

RIPPLE = 1 / 80
"""Bumps that are narrower than this share of the picture's side are smoothed away."""
SHORTEST_LINE, LINE_REACH = 0.04, 1 / 45
"""A straight edge of the photo is kept straight if it is longer than the first share of the side.
The surface follows it over about the second."""


def smoothed(disparity: Tensor, picture: Tensor) -> Tensor:
    """Smooth every surface between the tears of an (h, w) map of an (h, w, 3) uint8 picture."""
    if disparity.numel() == 1:
        return disparity
    side, (steps, tears) = math.sqrt(disparity.numel()), steps_and_tears(disparity)
    values = _bridged(_diffused(disparity.numpy(), steps, RIPPLE * side), tears, side)
    # This rounds the corners of the new slopes, which would show as kinks.
    values = _diffused(values, tears, BLUR * side / 2)
    grey = cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY)
    return torch.from_numpy(_straightened(values, tears, grey, side))


def _diffused(values: np.ndarray, barriers: Links, sigma: float, sloped: bool = True) -> np.ndarray:
    """Blur by `sigma` pixels but not across the barriers, by implicit diffusion along each axis.

    With `sloped`, slopes continue past the border, where the blur would otherwise flatten them.
    """
    for links in (~barriers[1], ~barriers[0].T) * 2:
        weights, sources = links * np.float32(sigma**2 / 4), values.copy()
        if sloped and (span := min(math.ceil(sigma), links.shape[1])):
            sources[:, 0] -= np.median(weights[:, :span] * np.diff(values[:, : span + 1]), 1)
            sources[:, -1] += np.median(weights[:, -span:] * np.diff(values[:, -span - 1 :]), 1)
        weights = np.pad(weights, ((0, 0), (0, 1))).ravel()  # no row is linked to the next
        bands = np.stack([1 + weights + np.roll(weights, 1), -weights])
        values = solveh_banded(bands, sources.ravel(), lower=True).reshape(values.shape).T
    return np.ascontiguousarray(values)


def _bridged(disparity: np.ndarray, tears: Links, side: float) -> np.ndarray:
    """Spread the steps that do not tear into slopes on their far sides.

    The near side keeps its shape, so that a pole stays straight. Nothing spreads across a tear.
    """
    values = disparity.copy()
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    drops = [np.where(torn, np.float32(np.inf), np.float32(STEEPEST / side)) for torn in tears]
    for _ in range(math.ceil(SURE_JUMP / STEEPEST * side)):
        for (a, b), drop in zip(pairs, drops, strict=True):
            np.maximum(a, b - drop, out=a)
            np.maximum(b, a - drop, out=b)
    return values


def _straightened(disparity: np.ndarray, tears: Links, grey: np.ndarray, side: float) -> np.ndarray:
    """Apply line constraints: a straight line stays straight only if its disparity is linear."""
    pixels, along, lines = _line_pixels(disparity, grey, side)
    if not len(pixels):
        return disparity

    def spread(amounts: np.ndarray) -> np.ndarray:
        sparse = np.bincount(pixels, amounts, disparity.size).astype(np.float32)
        return _diffused(sparse.reshape(disparity.shape), tears, LINE_REACH * side, sloped=False)

    lengths = np.bincount(lines)
    along = along - (np.bincount(lines, along) / lengths)[lines]
    weights = (lengths[lines] / (SHORTEST_LINE * side)) ** 2 * (lengths[lines] > 2)
    # The constant lets the change fade out away from the lines.
    total = spread(weights) + 0.2 / (LINE_REACH * side)
    for _ in range(3):
        found = disparity.take(pixels)
        slopes = np.bincount(lines, along * found) / (np.bincount(lines, along**2) + 1e-9)
        fitted = (np.bincount(lines, found) / lengths)[lines] + slopes[lines] * along
        disparity = disparity + spread(weights * (fitted - found)) / total
    return disparity


def _line_pixels(
    disparity: np.ndarray, grey: np.ndarray, side: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the flat index, the place along its line, and the line's number for pixels on lines.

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
    return pixels, along, (jumps | (along == 0)).cumsum() - 1
