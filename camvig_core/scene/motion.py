"""Scene motion: what moves in generated clips beyond what their cameras explain."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.path import CameraPath
from ..camera.projection import camera_flow, focal_lengths, pixel_centres
from ..clip import FRAMES, NativeClip
from ..raster import blur, resize
from .segments import Segment

GRID = (32, 32)
_ROUNDS = 12


def unexplained(clip: NativeClip, path: CameraPath, aspect: float, disparity: Tensor) -> Tensor:
    """(17, 32, 32, 2) from each frame's points to where they would be in a still scene.

    `disparity` is that of the clip's first frame. The warp stretches, and never tears.
    """
    path = path.resampled(FRAMES)
    flow = F.adaptive_avg_pool2d((clip.flow - clip.flow[0]).permute(0, 3, 1, 2), GRID)
    still = camera_flow(resize(disparity, GRID), path.poses, focal_lengths(path.fov, aspect))
    back = (still.permute(0, 3, 1, 2) - flow).clamp(-0.5, 0.5)
    here = origin = 2 * pixel_centres(*GRID).expand(FRAMES, -1, -1, -1) - 1
    for _ in range(_ROUNDS):
        origin = origin.lerp(here - 2 * _at(flow, origin), 0.5)
    return torch.stack([blur(frame.contiguous(), 0.7) for frame in _at(back, origin)])


def joined(segments: list[Segment], motions: list[Tensor]) -> Tensor:
    """One field over the whole path. A finished clip's motion dies away as the next builds up."""
    times = np.linspace(0, 1, (FRAMES - 1) * len(segments) + 1)
    field = torch.zeros(len(times), *GRID, 2)
    for segment, motion in zip(segments, motions, strict=False):
        progress = (times - segment.start) / (segment.end - segment.start or 1e-6)
        frame = progress.clip(0, 1)[:, None] * (FRAMES - 1)
        weights = (1 - abs(frame - np.arange(FRAMES))).clip(0) * (2 - progress[:, None]).clip(0, 1)
        field += torch.tensordot(torch.from_numpy(weights).float(), motion, 1)
    return field


def _at(fields: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(fields, grid, "bilinear", "border", False).permute(0, 2, 3, 1)
