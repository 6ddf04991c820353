"""Where the photo shows something that stands, and would be seen to lean on a slope."""

import cv2
import numpy as np

LENGTH = 0.03
"""In sides of the picture. Edges must run straight this far, which grass and gravel do not."""
CONTRAST = (0.012, 0.032)
"""Lab from 0 to 1, to a 400th of a side: over this range an edge comes to count."""
DOMINANCE = (0.4, 0.9)
"""Likewise of upright edges over level ones. Ground is foreshortened, so its edges are level."""


def standing(lab: np.ndarray) -> np.ndarray:
    """(H, W) from 0 to 1."""
    side = lab[..., 0].size ** 0.5
    length, soft = int(LENGTH * side) | 1, cv2.GaussianBlur(lab, (0, 0), side / 400)

    def strength(across: int, down: int) -> np.ndarray:
        slope = cv2.Sobel(soft, -1, across, down, scale=side / 400 / 8)
        slope = cv2.blur(slope, (length if down else 1, length if across else 1))
        return np.sqrt(cv2.GaussianBlur(np.einsum("...c,...c", slope, slope), (0, 0), side / 100))

    upright, level = strength(1, 0), strength(0, 1)
    dominance = np.interp(upright / (level + 1e-4), DOMINANCE, (0, 1))
    return np.interp(upright, CONTRAST, (0, 1)) * dominance
