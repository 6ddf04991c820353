"""Closing the steps between cells that are too small to tear, and would smear instead."""

import cv2
import numpy as np
from scipy import fft

from ..depth_edges import LEAST_JUMP
from .cells import Borders

REACH = 0.008
"""In sides of the picture: how far to each side a closed step is spread."""
SHORTEST_CUT = 0.05
"""In sides. A lone cut shorter than this is a nick in a surface, and no outline."""


def tears(
    disparity: np.ndarray, borders: Borders, cuts: np.ndarray, raised: np.ndarray | bool = False
) -> np.ndarray:
    """(borders,) those of the cuts that are long enough to stay open, and tall or to be raised."""
    before, after = disparity.ravel()[borders.pixels]
    jumps = abs(after - before) / np.minimum(before, after).clip(1)
    heights = np.bincount(borders.of_pixels, jumps) / borders.lengths
    tall = (cuts & ((heights >= LEAST_JUMP) | raised))[borders.of_pixels]
    drawn = np.zeros(disparity.shape, np.uint8)
    drawn.flat[borders.pixels[:, tall]] = 1
    lines = cv2.connectedComponents(cv2.dilate(drawn, np.ones((3, 3))))[1]
    lines = lines.ravel()[borders.pixels[0]].astype(int)
    long = np.bincount(lines, tall)[lines] >= SHORTEST_CUT * disparity.size**0.5
    return np.bincount(borders.of_pixels, tall & long) > 0


def close_seams(disparity: np.ndarray, borders: Borders, cuts: np.ndarray) -> np.ndarray:
    """Of the steps along borders, only tears remain."""
    (before, after), flat = borders.pixels, disparity.ravel()
    jumps = flat[after] - flat[before]
    closed = ~tears(disparity, borders, cuts)[borders.of_pixels]
    # The slope that runs across a border is no part of its step.
    earlier = flat[before] - flat[(2 * before - after).clip(0)]
    later = flat[(2 * after - before).clip(max=flat.size - 1)] - flat[after]
    jumps = closed * (jumps - np.where(abs(earlier) < abs(later), earlier, later))
    sources = np.bincount(after, jumps, flat.size) - np.bincount(before, jumps, flat.size)
    # A screened Poisson solve gives a field with just those steps, which fades away from them.
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in disparity.shape)
    response = (down[:, None] + across + 1 / (REACH**2 * flat.size)).astype(np.float32)
    spectrum = fft.dctn(sources.reshape(disparity.shape).astype(np.float32))
    return disparity - fft.idctn(spectrum / response)
