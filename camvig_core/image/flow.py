"""Optical flow of a video."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import CamViGError

Frames = Tensor | np.ndarray
"""(frames, H, W, 3), float in 0..1 or uint8."""

# Small pictures are enlarged: the flow's 8 px patches would blur every outline in them.
SMALLEST_SIDE = 256


def small_picture(frame: Tensor | np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize one (H, W, 3) frame to `size`, which is (width, height), as uint8 RGB."""
    if frame.ndim != 3 or frame.shape[2] not in (1, 3, 4) or 0 in frame.shape:
        raise CamViGError(f"A video's frames must be [H, W, 3], not {list(frame.shape)}.")
    pixels = torch.as_tensor(frame.copy() if isinstance(frame, np.ndarray) else frame)[..., :3]
    if pixels.is_floating_point():
        pixels = pixels.detach().float().nan_to_num().clamp(0, 1).mul(255).round()
    pixels = pixels.expand(-1, -1, 3)
    shrinking = size[0] * size[1] < frame.shape[0] * frame.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(pixels.byte().cpu().contiguous().numpy(), size, interpolation=method)


def steps(frames: Iterable[Tensor | np.ndarray], size: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield the (height, width, 2) flow from each frame to the next, in picture fractions."""
    scale = max(1, SMALLEST_SIDE / min(size))
    working = (min(round(size[0] * scale), 4096), min(round(size[1] * scale), 4096))
    greys = (cv2.cvtColor(small_picture(frame, working), cv2.COLOR_RGB2GRAY) for frame in frames)
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for before, after in pairwise(greys):
        flow = solver.calc(before, after, None)  # type: ignore[call-overload]
        yield cv2.resize(flow, size, interpolation=cv2.INTER_AREA) / np.array(working, np.float32)


def track(frames: Frames) -> Tensor:
    """Return the (frames, H, W, 2) displacement of frame 0's pixels, in fractions of the picture.

    It chains the flow from frame to frame. A pixel that leaves the picture takes the flow at the
    edge.
    """
    height, width = frames.shape[1:3]
    start = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    moved = np.zeros((len(frames), height, width, 2), np.float32)
    for index, step in enumerate(steps(frames, (width, height))):
        at = start + moved[index] * np.array([width, height], np.float32)
        onward = cv2.remap(
            step, at[..., 0], at[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        moved[index + 1] = moved[index] + onward
    return torch.from_numpy(moved)
