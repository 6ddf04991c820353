"""Random camera moves for training.

They are drawn without looking at the scene, so that a picture says nothing about where its camera
will go, and a model has to read the camera tokens.
"""

from typing import Literal

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from camvig_core.clip import FRAMES, MOST_TRAVEL, MOST_TURN_DEGREES, MOST_ZOOM

Moves = Literal["any", "seven"]

SEVEN = {
    "left": (-1, 0, 0),
    "right": (1, 0, 0),
    "up": (0, -1, 0),
    "down": (0, 1, 0),
    "forward": (0, 0, 1),
    "backward": (0, 0, -1),
    "still": (0, 0, 0),
}
_TIME = np.linspace(0, 1, FRAMES)[:, None]
# The largest move in one clip: its position, rotation vector and log zoom.
_LIMITS = np.array([MOST_TRAVEL] * 3 + [np.radians(MOST_TURN_DEGREES)] * 3 + [np.log(MOST_ZOOM)])


def random_move(rng: np.random.Generator, moves: Moves = "any") -> tuple[np.ndarray, np.ndarray]:
    """Return (17, 4, 4) poses in units of the median depth, and (17,) ratios of focal length.

    "seven" keeps to the paper's directions, at one speed, since its signals carry no other.
    """
    if moves == "seven":
        return straight_move(str(rng.choice(list(SEVEN))))
    end = np.zeros(7)
    strength = rng.uniform(0.15, 1.05) ** 2
    kind = rng.random()
    if kind < 0.5:  # along one axis, or not at all
        end[rng.choice(7, p=[0.24, 0.2, 0.2, 0.12, 0.1, 0.06, 0.08])] = rng.choice([-1, 1]) * (
            kind > 0.02
        )
    elif kind < 0.62:  # orbits: sideways, while turning back towards the scene
        end[:2] = rng.normal(size=2) * (rng.random(2) < 0.7)
        end[3:5] = end[1], -end[0]
    elif kind < 0.66:  # dolly zooms
        end[[2, 6]] = np.array([1, -rng.uniform(0.7, 1.3)]) * rng.choice([-1, 1])
    else:
        end = rng.normal(size=7) * rng.random(7) * (rng.random(7) < 0.7)
    curve = (
        _random_easing(rng)
        * end
        / max(np.linalg.norm(end[:3]), np.linalg.norm(end[3:6]), abs(end[6]), 1e-9)
    )
    if kind > 0.8:  # bends, loops and shake
        waves = (
            np.sin(np.pi * _TIME * rng.uniform(0.5, 4, 7)) * rng.normal(0, 0.3, 7) * rng.random(7)
        )
        curve = (curve + waves).clip(-1, 1)
    return _posed(curve * strength * _LIMITS)


def straight_move(direction: str, travel: float = 0.15) -> tuple[np.ndarray, np.ndarray]:
    """Return one of the paper's seven directions, evenly spaced."""
    return _posed(_TIME * travel * np.array([*SEVEN[direction], 0, 0, 0, 0]))


def random_lens(rng: np.random.Generator) -> np.ndarray:
    """Return fx over width and fy over height, for a random lens and aspect ratio."""
    aspect = 1.0 if rng.random() < 0.25 else np.exp(rng.uniform(-0.8, 1.0))
    return np.array([1, aspect]) * np.exp(np.clip(rng.normal(0.05, 0.4), -1, 1.4))


def random_camera(rng: np.random.Generator, moves: Moves = "any") -> tuple[Tensor, Tensor]:
    """Return (17, 4, 4) poses and (17, 2) focal lengths."""
    poses, zoom = random_move(rng, moves)
    return torch.tensor(poses).float(), torch.tensor(zoom[:, None] * random_lens(rng)).float()


def _random_easing(rng: np.random.Generator) -> np.ndarray:
    smooth = _TIME**2 * (3 - 2 * _TIME)
    curves = [_TIME, smooth, _TIME**2, 1 - (1 - _TIME) ** 2, np.sin(np.pi * _TIME)]
    return curves[rng.choice(5, p=[0.55, 0.2, 0.08, 0.1, 0.07])]


def _posed(curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    poses = np.tile(np.eye(4), (FRAMES, 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(curve[:, 3:6]).as_matrix()
    poses[:, :3, 3] = curve[:, :3]
    return poses, np.exp(curve[:, 6])
