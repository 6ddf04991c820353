"""A camera's poses and lens over time."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class CameraPath:
    poses: Tensor
    fov: Tensor
