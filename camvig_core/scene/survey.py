"""What a shot is aimed by: a photo's disparity and subject, which come before any scene."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..camera.pinhole import WHOLE, Box

FAINT = 12
"""An alpha below this, of 255, counts as clear. Such a pixel often stores any colour."""


@dataclass(frozen=True, eq=False)
class Survey:
    aspect: float
    """The photo's width over its height."""
    disparity: Tensor
    """(h, w) over the photo, with a median of about 1."""
    subject: Tensor | None = None
    """(h, w) in 0..1, of any size, if the depth network or the user has marked one."""
    bordered: bool = True
    """False for a cut-out that is clear all round, whose border cannot be seen."""
    picture: Box = WHOLE
    """The part of the photo inside any plain border, such as letterbox bars."""

    @classmethod
    def flat(cls, aspect: float) -> "Survey":
        """Of a photo whose shape alone is known."""
        return cls(aspect, torch.ones(8, 8))


def is_bordered(alpha: Tensor | None) -> bool:
    """Tell whether a photo with this (H, W) uint8 alpha shows anything along its border."""
    return alpha is None or bool(border_pixels(alpha).max() >= FAINT)


def border_pixels(plane: Tensor) -> Tensor:
    return torch.cat([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
