"""The paper's measure of camera following."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from ..clip import SIZE
from ..image.flow import Frames, steps


def total_flow(frames: Iterable[Tensor | np.ndarray]) -> np.ndarray:
    """(128, 128, 2) flow summed over time at every pixel, in pixels of the paper's 128x128."""
    return SIZE * sum(steps(frames, (SIZE, SIZE)), np.zeros((SIZE, SIZE, 2), np.float32))


def flow_errors(total_a: np.ndarray, total_b: np.ndarray) -> tuple[float, float]:
    """`total_flow_mse` and `mean_flow_mse`, from two total flows."""
    difference = total_a - total_b
    return float(np.mean(difference**2)), float(np.mean(difference.mean((0, 1)) ** 2))


def total_flow_mse(a: Frames, b: Frames) -> float:
    """The paper's metric: the MSE over pixels between two videos' total flows."""
    return flow_errors(total_flow(a), total_flow(b))[0]


def mean_flow_mse(a: Frames, b: Frames) -> float:
    """The other reading of the paper's formula: flow summed over space too, here per pixel.

    Only a second figure, because it cannot tell forward from backward: both sum to zero.
    """
    return flow_errors(total_flow(a), total_flow(b))[1]
