"""Made-up motion for the sky and water of a still, as a still camera would see it."""

import cv2
import numpy as np
import torch
from torch import Tensor

from .labels import SKY, STILL, WATER

TOP_SPEEDS = 0.07, 0.13
"""Of the wind, in picture widths a clip: several steps of a token's motion, even where slowest."""
AT_HORIZON = 0.5
"""The share of the top speed. In true perspective it is 0, and a far sea would look frozen."""
REACH = 0.4
"""How far from the horizon, in picture heights, the top speed is reached."""
WATER_PACE = 0.7
"""Water slides along a shore that holds still, which shows more than a cloud passing a roof."""
GUSTS = 0.1
"""The most by which the speed varies from place to place, so that no sky slides like a card."""
STEEPEST = 0.2
"""Vertical over horizontal motion. Clouds and water keep nearly level."""


def random_drift(kinds: Tensor, rng: np.random.Generator) -> Tensor:
    """(h, w, 2) displacement by the last frame, in picture fractions, for (h, w) KINDS."""
    cells = kinds.numpy()
    rows = (np.arange(len(cells))[:, None] + 0.5) / len(cells)
    pace = np.interp(abs(rows - _horizon(cells)), [0, REACH], [AT_HORIZON, 1])
    gusts = cv2.resize(rng.uniform(1 - GUSTS, 1 + GUSTS, (3, 3)), cells.shape[::-1])
    speed = rng.uniform(*TOP_SPEEDS) * np.maximum(pace * gusts, AT_HORIZON)
    speed *= (cells != STILL) * np.where(cells == WATER, WATER_PACE, 1)
    heading = rng.choice([-1, 1]), rng.uniform(-STEEPEST, STEEPEST)
    return torch.from_numpy(speed[..., None] * heading).float()


def _horizon(cells: np.ndarray) -> float:
    """The height, from 0 at the top to 1, that best parts the sky above from the water below."""
    sky, water = (np.append(0, (cells == kind).sum(1).cumsum()) for kind in (SKY, WATER))
    best = np.flatnonzero(sky - water == (sky - water).max())
    # Land may lie between. Then water ends nearer the horizon than sky, which hills cut short.
    return float(best[-1] if water[-1] else best[0]) / len(cells)
