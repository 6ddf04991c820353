"""The paper's measure of camera following: the error between two videos' summed optical flow."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from ..clip import SIZE
from ..image.flow import Frames, steps


def total_flow(frames: Iterable[Tensor | np.ndarray]) -> np.ndarray:
    """Return the (128, 128, 2) flow summed over time, in pixels of the paper's 128x128 frames."""
    return SIZE * sum(steps(frames, (SIZE, SIZE)), np.zeros((SIZE, SIZE, 2), np.float32))


def flow_errors(total_a: np.ndarray, total_b: np.ndarray) -> tuple[float, float]:
    """Return `total_flow_mse` and `mean_flow_mse`, given two total flows."""
    difference = total_a - total_b
    return float(np.mean(difference**2)), float(np.mean(difference.mean((0, 1)) ** 2))


def total_flow_mse(a: Frames, b: Frames) -> float:
    """Return the paper's metric: the MSE over pixels between two videos' total flows."""
    return flow_errors(total_flow(a), total_flow(b))[0]


def mean_flow_mse(a: Frames, b: Frames) -> float:
    """Return the MSE between total flows that are also averaged over space.

    The paper's formula can be read this way too. It is only a second figure, because forward and
    backward moves both average to zero.
    """
    return flow_errors(total_flow(a), total_flow(b))[1]
