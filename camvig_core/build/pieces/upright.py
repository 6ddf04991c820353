"""Where the photo shows something that stands, and would be seen to lean on a slope."""

import cv2
import numpy as np

from .cells import lengths

LENGTH = 0.03
"""In sides of the picture. Edges must run straight this far, which grass and gravel do not."""
TILT = (0.25, 0.5)
"""The tangents from upright over which an edge ceases to count."""
CONTRAST = (0.008, 0.02)
"""Lab from 0 to 1, to a 400th of a side: over this range it comes to count."""
DOMINANCE = (0.2, 0.6)
"""Likewise of upright edges over level ones. Ground is foreshortened, so its edges are level."""
RECEDING = 0.55
"""A line along which disparity changes by more lies on the ground, as a lane's marking does."""


def standing(lab: np.ndarray, disparity: np.ndarray) -> np.ndarray:
    """(H, W) from 0 to 1."""
    side = disparity.size**0.5
    length, soft = int(LENGTH * side) | 1, cv2.GaussianBlur(lab, (0, 0), side / 400)
    across, down = (cv2.Sobel(soft, -1, x, 1 - x, scale=side / 400 / 8) for x in (1, 0))
    upright, askew = (lengths(cv2.blur(slope, (1, length))) for slope in (across, down))
    tilt = askew / (upright + 1e-6)
    lying = _receding((upright > CONTRAST[1]) & (tilt < 1.5 * TILT[1]), disparity, length)
    upright *= np.interp(tilt, TILT, (1, 0)) * ~lying
    upright, level = (
        np.sqrt(cv2.GaussianBlur(edges**2, (0, 0), side / 100))
        for edges in (upright, lengths(cv2.blur(down, (length, 1))))
    )
    dominance = np.interp(upright / (level + 1e-4), DOMINANCE, (0, 1))
    return np.interp(upright, CONTRAST, (0, 1)) * dominance


def _receding(edges: np.ndarray, disparity: np.ndarray, reach: int) -> np.ndarray:
    """(H, W) bool: on and beside the unbroken edges along which disparity changes too much."""
    bridged = cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((reach, 1)))
    count, lines = cv2.connectedComponents(bridged)
    least, most = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(least, lines[edges], disparity[edges])
    np.maximum.at(most, lines[edges], disparity[edges])
    lying = (most - least > RECEDING)[lines].astype(np.uint8)
    return cv2.dilate(lying, np.ones((2 * reach + 1, reach))) > 0
