"""A photo's disparity and subject, which are enough to plan a shot before a scene is built."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..camera.pinhole import WHOLE, Box

FAINT = 12
"""An alpha below this, out of 255, counts as transparent. Such pixels often hold junk colours."""


@dataclass(frozen=True, eq=False)
class Survey:
    aspect: float
    """The photo's width over its height."""
    disparity: Tensor
    """(h, w) over the photo, with a median of about 1."""
    subject: Tensor | None = None
    """(h, w) of any size, in 0..1: the subject's mask, from the depth network or the user."""
    bordered: bool = True
    """False for a cut-out that is transparent all round, so that its border cannot be seen."""
    picture: Box = WHOLE
    """The part of the photo inside any plain border, such as letterbox bars."""

    @classmethod
    def flat(cls, aspect: float) -> "Survey":
        """Return the survey of a flat card, for a photo of which only the aspect is known."""
        return cls(aspect, torch.ones(8, 8))


def is_bordered(alpha: Tensor | None) -> bool:
    """Tell whether a photo with this (H, W) uint8 alpha shows anything along its border."""
    return alpha is None or bool(border_pixels(alpha).max() >= FAINT)


def border_pixels(plane: Tensor) -> Tensor:
    return torch.cat([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
