"""Smoothing a disparity map within its surfaces, so that nothing wobbles when the camera moves."""

import math

import cv2
import numpy as np
import torch
from scipy.fft import dctn, idctn
from torch import Tensor

from ..image.diffusion import Links, diffused
from ..image.raster import resize, shape_of
from .depth_edges import BLUR, STEEPEST, SURE_JUMP, steps_and_tears
from .straightening import straightened

RIPPLE = 1 / 80
"""Bumps that are narrower than this share of the picture's side are smoothed away."""
MOST_SLOPES = 1.7, 3.0
"""An estimate's surfaces rise by at most this disparity per side, downwards and sideways. Whatever
stands on a steeper slope leans badly when the camera moves sideways."""


def smoothed(disparity: Tensor, picture: Tensor, subject: Tensor | None, measured: bool) -> Tensor:
    """Smooth every surface between the tears of an (h, w) map of an (h, w, 3) uint8 picture.

    A `measured` map has no errors to hide, so only its low steps change.
    """
    if disparity.numel() == 1:
        return disparity
    side, (steps, tears) = math.sqrt(disparity.numel()), steps_and_tears(disparity)
    values = disparity.numpy()
    if not measured:
        values = diffused(values, steps, RIPPLE * side)
    # The blur rounds the corners of the new slopes, which would show as kinks.
    values = diffused(_bridged(values, tears, side), tears, BLUR * side / 2)
    if not measured:
        grey = cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY)
        rounded = 0.0 if subject is None else resize(subject, shape_of(disparity)).numpy()
        values = _eased(straightened(values, tears, grey, rounded), tears, side)
    return torch.from_numpy(values)


def _eased(disparity: np.ndarray, tears: Links, side: float) -> np.ndarray:
    """Cap the slopes between the tears, and integrate the gradients again by a Poisson solve."""
    sources = np.zeros_like(disparity)
    for axis, (kept, limit) in enumerate(zip(tears, MOST_SLOPES, strict=True)):
        slopes = np.diff(disparity, axis=axis)
        change = (slopes.clip(-limit / side, limit / side) - slopes) * ~kept
        sources -= np.diff(change, axis=axis, prepend=np.float32(0), append=np.float32(0))
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n, dtype="f4") / n) for n in disparity.shape)
    eased = disparity + idctn(dctn(sources) / (down[:, None] + across + 1e-7)).astype(np.float32)
    return eased + (np.median(disparity) - np.median(eased))


def _bridged(disparity: np.ndarray, tears: Links, side: float) -> np.ndarray:
    """Spread the steps that do not tear into slopes on their far sides.

    The near side keeps its shape, so that a pole stays straight. Nothing spreads across a tear.
    """
    values = disparity.copy()
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    drops = [np.where(torn, np.float32(np.inf), np.float32(STEEPEST / side)) for torn in tears]
    for _ in range(math.ceil(SURE_JUMP / STEEPEST * side)):
        for (a, b), drop in zip(pairs, drops, strict=True):
            np.maximum(a, b - drop, out=a)
            np.maximum(b, a - drop, out=b)
    return values
