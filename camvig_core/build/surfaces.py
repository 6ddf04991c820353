"""Cleaning a disparity map into smooth surfaces with sharp tears between them."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.diffusion import Links, diffused
from ..image.raster import resize, shape_of
from .depth_edges import ESTIMATED, INNER_JUMP, MEASURED, sharpened, tears_of
from .straightening import straightened


def cleaned(disparity: Tensor, picture: Tensor, subject: Tensor | None, measured: bool) -> Tensor:
    """Sharpen the tears of an (h, w) map of an (h, w, 3) uint8 picture, and smooth between them.

    `subject` is a mask in 0..1. A `measured` map has no errors to hide, so it changes far less.
    """
    if disparity.numel() == 1:
        return disparity
    side, tolerance = math.sqrt(disparity.numel()), MEASURED if measured else ESTIMATED
    if subject is None or measured:
        subject = torch.zeros_like(disparity)
    disparity, subject = sharpened(disparity, tolerance), resize(subject, shape_of(disparity))
    tears = tears_of(disparity, tolerance, subject > 0.5)
    values = _bridged(disparity.numpy(), tears, tolerance.stretch / side)
    values = diffused(values, tears, tolerance.ripple * side)
    if not measured:
        grey = cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY)
        values = straightened(values, tears, grey, subject.numpy())
    return torch.from_numpy(values)


def _bridged(disparity: np.ndarray, tears: Links, slope: float) -> np.ndarray:
    """Spread the steps that do not tear into slopes on their far sides, of `slope` a pixel.

    The near side keeps its shape, so that a pole stays straight. Nothing spreads across a tear.
    """
    values = disparity.copy()
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    drops = [np.where(torn, np.float32(np.inf), np.float32(slope)) for torn in tears]
    for _ in range(math.ceil(INNER_JUMP / slope)):
        for (a, b), drop in zip(pairs, drops, strict=True):
            np.maximum(a, b - drop, out=a)
            np.maximum(b, a - drop, out=b)
    return values
