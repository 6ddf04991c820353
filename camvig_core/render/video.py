"""The results of drawing: a whole video, or one frame."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import torch
from torch import Tensor


@dataclass(frozen=True)
class Video:
    frames: Tensor
    """(T, H, W, 3) in 0..1."""
    native: Tensor
    """(17, 128, 128, 3) the model's own clip, straight from the detokenizer."""
    revealed: Tensor
    """(T, H, W) 1 where the photo had no pixels."""
    depth: Tensor
    """(H, W) the disparity of frame 0, in 0..1. Near is bright."""
    tokens: Tensor
    """(5, 16, 16) the video tokens of the native clip."""
    depth_frames: Tensor | None = None
    """(T, H, W) disparity in 0..1, on one scale for all frames. Only with `Finish.depth_frames`."""
    alpha: Tensor | None = None
    """(T, H, W) 1 where the video is opaque. Only with `Finish.alpha`."""


@dataclass(frozen=True)
class Frame:
    drawn: Tensor
    """(H, W, 4) uint8 on the CPU: red, green, blue and the mask of invented pixels."""
    depth: Tensor | None = None
    """(H, W) disparity in 0..1, on the whole video's scale. Only with `Finish.depth_frames`."""
    alpha: Tensor | None = None
    """(H, W) uint8. Only with `Finish.alpha`."""

    @cached_property
    def pixels(self) -> Tensor:
        """(H, W, 3) uint8."""
        return torch.from_numpy(cv2.cvtColor(self.drawn.numpy(), cv2.COLOR_RGBA2RGB))

    @property
    def picture(self) -> Tensor:
        """`pixels`, with `alpha` as a fourth channel if there is one."""
        if self.alpha is None:
            return self.pixels
        return torch.from_numpy(cv2.insertChannel(self.alpha.numpy(), self.drawn.numpy().copy(), 3))

    @property
    def mask(self) -> Tensor:
        """(H, W) uint8: 255 where the photo had no pixels."""
        return self.drawn[..., 3]

    @property
    def revealed(self) -> Tensor:
        """(H, W) 1 where the photo had no pixels."""
        return self.mask / 255
