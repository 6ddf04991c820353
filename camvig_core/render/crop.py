"""How far to zoom in so that no frame looks past the photo's border."""

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Cameras
from ..errors import CamViGError
from ..image.raster import dilate, erode, sample
from ..progress import CancelCheck

MAX_CROP = 4.0
_FRAMES_AT_ONCE = 512


def border_points(disparity: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """(2 * 4 * n, 2) points along the top, bottom, left and right sides, twice over, and the
    greatest and then the least disparity about each."""
    along = np.linspace(0, 1, 257)
    sides = [np.stack([along, np.full_like(along, end)], 1) for end in (0, 1)]
    points = np.vstack([*sides, *(side[:, ::-1] for side in sides)])
    on_map = torch.from_numpy(points.T).float()
    around = torch.cat([sample(extreme(disparity, 2), on_map) for extreme in (dilate, erode)])
    return np.tile(points, (2, 1)), around.numpy()


def crop_zoom(
    disparity: Tensor, key: Cameras, frames: Cameras, check_cancelled: CancelCheck, *remedies: str
) -> float:
    """The least zoom at which no frame sees the picture's border."""
    border, inset = border_points(disparity), 1.0
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        check_cancelled()
        rays = frames[start : start + _FRAMES_AT_ONCE].rays_in(key)
        seen = rays.in_viewers(*border)
        inset = min(inset, np.nan_to_num(abs(2 * seen - 1).max(2), nan=1).min())
        if (abs(rays.in_source(np.array([[0.5, 0.5]]), 1.0) - 0.5) > 0.5).any():
            inset = 0
    if inset * MAX_CROP < 1:
        raise CamViGError(
            f"Cropping would have to zoom in over {MAX_CROP:g} times to keep this move inside the "
            "photo.",
            "make the move smaller",
            *remedies,
        )
    # A little more, for the border between the points.
    return 1.0 if inset > 1 - 1e-5 else 1.005 / float(inset)
