"""Bringing a thing that the user has marked in front of all that borders on it."""

import cv2
import numpy as np

from ..depth_edges import LEAST_JUMP

LEAST_LEAD = 2 * LEAST_JUMP
"""Over the farther half of its surroundings. The nearer half may be the ground that it is on."""
GIVE = 0.04
"""In sides of the picture: the distance over which nearer surroundings bend back behind it."""


def in_front(disparity: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Both are (H, W). The thing keeps its shape."""
    square = np.ones((3, 3), np.uint8)
    ring = cv2.dilate(inside.astype(np.uint8), square).astype(bool) & ~inside
    if not ring.any():
        return disparity
    beside = cv2.erode(np.where(inside, disparity, np.float32(np.inf)), square)
    excess = disparity[ring] - beside[ring]
    lift = max(0, np.median(excess) + LEAST_LEAD, np.quantile(excess, 0.85))
    distance, nearest = cv2.distanceTransformWithLabels(
        (~ring).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    reach = GIVE * disparity.size**0.5
    fade = (1 - distance / reach).clip(0)
    push = (excess - lift).clip(0).astype(np.float32)[nearest - 1]
    push = push * fade + cv2.GaussianBlur(push, (0, 0), reach / 3) * (1 - fade)
    return np.where(inside, disparity + np.float32(lift), disparity - push * fade)
