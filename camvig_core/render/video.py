"""What drawing gives: a whole video, or one frame."""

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
    """(17, 128, 128, 3) straight from the detokenizer."""
    revealed: Tensor
    """(T, H, W) 1 where the photo had no pixels."""
    depth: Tensor
    """(H, W) in 0..1; near is bright."""
    tokens: Tensor
    """(5, 16, 16)"""
    depth_frames: Tensor | None = None
    """(T, H, W) in 0..1, on one scale; near is bright."""
    alpha: Tensor | None = None
    """(T, H, W) 1 where it is opaque. Both are there if the `Finish` asked for them."""


@dataclass(frozen=True)
class Frame:
    drawn: Tensor
    """(H, W, 4) uint8 on the CPU, as the renderer gives it."""
    depth: Tensor | None = None
    """(H, W) in 0..1, on the whole video's scale; near is bright."""
    alpha: Tensor | None = None
    """(H, W) uint8. Both are there if the `Finish` asked for them."""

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
