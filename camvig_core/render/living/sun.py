"""The sun or the moon, which stays where it is while the sky drifts."""

import cv2
import numpy as np
import torch
from torch import Tensor

WHITE = 243
WIDEST = 0.2
"""Of the picture's width."""


def radii_from_sun(picture: Tensor, points: Tensor) -> Tensor:
    """(h, w) distance of (2, h, w) points from a small round patch of white that has the sky of a
    uint8 picture to itself, in its radii. With no such patch, infinite."""
    white = cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY) > WHITE
    _, _, statistics, middles = cv2.connectedComponentsWithStats(white.view(np.uint8))
    top, width, height, area = statistics[1:, 1:].T
    longest, above = np.maximum(width, height), white.sum(1).cumsum()[top + height - 1]
    is_sun = (area > 0.4 * longest**2) & (area > 0.6 * above)
    is_sun &= (longest > 0.015 * white.shape[1]) & (longest < WIDEST * white.shape[1])
    if not is_sun.any():
        return torch.full_like(points[0], torch.inf)
    sun = np.where(is_sun, area, 0).argmax()
    away = points.movedim(0, -1).numpy() * white.shape[::-1] - middles[1 + sun] - 0.5
    return torch.from_numpy(2 * np.linalg.norm(away, axis=2) / longest[sun]).float()
