"""Finds the sun or the moon, which stays where it is while the sky drifts."""

import cv2
import numpy as np
import torch
from torch import Tensor

WHITE = 243
NARROWEST, WIDEST = 0.015, 0.2
"""The sun's diameter, as a share of the picture's width."""
LEAST_FILL = 0.4
"""The share of its bounding square that the sun covers. A streak of cloud covers less."""
LEAST_OF_WHITE = 0.6
"""The sun's share of all the white at its height or above. One cloud among many has less."""


def radii_from_sun(picture: Tensor, points: Tensor) -> Tensor:
    """Return how many of the sun's radii each of (2, h, w) points lies from its centre.

    If the uint8 picture has no sun, all are infinitely far.
    """
    white = cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY) > WHITE
    _, _, statistics, middles = cv2.connectedComponentsWithStats(white.view(np.uint8))
    top, width, height, area = statistics[1:, 1:].T
    diameter, white_above = np.maximum(width, height), white.sum(1).cumsum()[top + height - 1]
    is_sun = (area > LEAST_FILL * diameter**2) & (area > LEAST_OF_WHITE * white_above)
    is_sun &= (diameter > NARROWEST * white.shape[1]) & (diameter < WIDEST * white.shape[1])
    if not is_sun.any():
        return torch.full_like(points[0], torch.inf)
    sun = np.where(is_sun, area, 0).argmax()
    offsets = points.movedim(0, -1).numpy() * white.shape[::-1] - middles[1 + sun] - 0.5
    return torch.from_numpy(2 * np.linalg.norm(offsets, axis=2) / diameter[sun]).float()
