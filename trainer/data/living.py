"""Synthesises wind-like motion for a photo's sky and water, as a still camera would see it."""

import cv2
import numpy as np
import torch
from torch import Tensor

from .labels import SKY, STILL, WATER

TOP_SPEEDS = 0.07, 0.13
"""The wind's range, in picture widths a clip. The slowest is several quantisation steps."""
HORIZON_SPEED = 0.5
"""The share of the top speed at the horizon. True perspective gives 0, which looks frozen."""
TOP_SPEED_DISTANCE = 0.4
"""How far from the horizon, in picture heights, the top speed is reached."""
WATER_SPEED = 0.7
"""Water's speed over the sky's. It is slower because sliding is more obvious along a shore."""
SPEED_VARIATION = 0.1
"""The most by which the speed varies from place to place, so that no sky slides like a card."""
MOST_SLOPE = 0.2
"""The most vertical motion, over the horizontal. Clouds and water keep nearly level."""


def random_drift(kinds: Tensor, rng: np.random.Generator) -> Tensor:
    """Return the last frame's (h, w, 2) flow in picture fractions, for an (h, w) map of KINDS."""
    labels = kinds.numpy()
    rows = (np.arange(len(labels))[:, None] + 0.5) / len(labels)
    pace = np.interp(abs(rows - _horizon(labels)), [0, TOP_SPEED_DISTANCE], [HORIZON_SPEED, 1])
    gusts = cv2.resize(
        rng.uniform(1 - SPEED_VARIATION, 1 + SPEED_VARIATION, (3, 3)), labels.shape[::-1]
    )
    speed = rng.uniform(*TOP_SPEEDS) * np.maximum(pace * gusts, HORIZON_SPEED)
    speed *= (labels != STILL) * np.where(labels == WATER, WATER_SPEED, 1)
    heading = rng.choice([-1, 1]), rng.uniform(-MOST_SLOPE, MOST_SLOPE)
    return torch.from_numpy(speed[..., None] * heading).float()


def _horizon(labels: np.ndarray) -> float:
    """Return the height, from 0 at the top to 1, that best separates sky from water."""
    sky, water = (np.append(0, (labels == kind).sum(1).cumsum()) for kind in (SKY, WATER))
    best = np.flatnonzero(sky - water == (sky - water).max())
    # If land lies between them, the water's edge is the better guess, since hills hide low sky.
    return float(best[-1] if water[-1] else best[0]) / len(labels)
