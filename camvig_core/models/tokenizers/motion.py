"""Reading motion and revealed content off a clip's pixels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID, NativeClip
from ...diffuse import diffuse
from ...flow import track
from .warp import warp


def measure_clip(frames: Tensor) -> NativeClip:
    """For (17, 128, 128, 3) frames that come with no flow."""
    flow = track(frames).to(frames.device)
    return NativeClip(frames, flow, measure_tint(frames, flow))


def measure_tint(frames: Tensor, flow: Tensor, disparity: Tensor | None = None) -> Tensor:
    """(T, 16, 16, 3) how revealed areas differ from the background's continuation.

    `frames` is (T, S, S, 3), `flow` (T, S, S, 2) and `disparity` (S, S). Cells with nothing
    revealed take their neighbours' tint.
    """
    pixels = frames.permute(0, 3, 1, 2)
    order = torch.zeros_like(pixels[0, 0]) if disparity is None else disparity
    continued, revealed = warp(pixels[0], flow, order)
    share = F.adaptive_avg_pool2d(revealed, GRID)
    means = F.adaptive_avg_pool2d((pixels - continued) * revealed, GRID) / share.clamp(min=1e-6)
    return diffuse(means, (3 * share).clamp(max=1)).permute(0, 2, 3, 1)
