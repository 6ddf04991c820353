"""Finds how far to zoom in so that no frame looks past the photo's border."""

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Box, Cameras
from ..errors import CamViGError
from ..image.raster import dilate, erode, sample
from ..progress import CancelCheck

MAX_CROP = 4.0
_FRAMES_AT_ONCE = 512


def opening(picture: Box, photo_aspect: float, aspect: float) -> np.ndarray:
    """Return the (2, 2) corners of the part of a frame that a photo's plain border leaves open.

    `picture` is the part of the photo inside that border. The corners are in shares of a frame of
    `aspect`, from its middle, so with no border they are -0.5 and 0.5.
    """
    frame = np.minimum([aspect / photo_aspect, photo_aspect / aspect], 1)
    return ((np.reshape(picture, (2, 2)) - 0.5) / frame).clip(-0.5, 0.5)


def border_points(disparity: Tensor, picture: Box) -> tuple[np.ndarray, np.ndarray]:
    """Return (8n, 2) points on the border of `picture`, and their (8n,) disparity.

    There are n along each of the top, bottom, left and right sides. All are listed twice: first
    with the greatest disparity nearby, and then with the least.
    """
    along = np.linspace(0, 1, 257)
    sides = [np.stack([along, np.full_like(along, end)], 1) for end in (0, 1)]
    first, last = np.reshape(picture, (2, 2))
    points = first + (last - first) * np.vstack([*sides, *(side[:, ::-1] for side in sides)])
    on_map = torch.from_numpy(points.T).float()
    around = torch.cat([sample(extreme(disparity, 2), on_map) for extreme in (dilate, erode)])
    return np.tile(points, (2, 1)), around.numpy()


def crop_zoom(
    disparity: Tensor,
    picture: Box,
    key: Cameras,
    frames: Cameras,
    check_cancelled: CancelCheck,
    *remedies: str,
) -> float:
    """Return the smallest zoom that keeps every frame inside `picture`, a part of the photo.

    `key` is the photo's camera. A move that needs more than `MAX_CROP` is refused, with `remedies`
    added to the message.
    """
    border, inset = border_points(disparity, picture), 1.0
    aspects = (down / across for across, down in (key.focal[0], frames.focal[0]))
    first, last = opening(picture, *aspects)
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        check_cancelled()
        rays = frames[start : start + _FRAMES_AT_ONCE].rays_in(key)
        seen = rays.in_viewers(*border) - 0.5
        inset = min(inset, np.nan_to_num(np.maximum(seen / first, seen / last).max(2), nan=1).min())
        middles = rays.in_source(np.array([[0.5, 0.5]]), 1.0)
        if ((middles < picture[:2]) | (middles > picture[2:])).any():
            inset = 0
    if inset * MAX_CROP < 1:
        raise CamViGError(
            f"Cropping would have to zoom in over {MAX_CROP:g} times to keep this move inside the "
            "photo.",
            "make the move smaller",
            *remedies,
        )
    # Zoom in slightly more, because the border between two sampled points may reach farther in.
    return 1.0 if inset > 1 - 1e-5 else 1.005 / float(inset)
