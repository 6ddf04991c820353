"""Estimating how far a video is cropped. `crop` and a narrower shape both lengthen its lens."""

import numpy as np
import torch

from ..camera.formats.records import WIDESCREEN
from ..camera.limits import MIN_FOV
from ..camera.path import CameraPath
from ..camera.poses import focal_of, inverted
from ..camera.projection import camera_flow, focal_lengths
from ..render.crop import MAX_CROP
from .corners import Matches

_CANDIDATES = np.geomspace(1, 16, 57)  # steps of 5%
# The corners' median depth only approximates the photo's. So the length of their motion gets less
# weight than its direction, and the estimate may exceed the largest crop by the second factor.
_DEPTH_WEIGHT, _DEPTH_SLACK = 0.1, 1.25


def likeliest_crop(
    matches: list[Matches], path: CameraPath, aspect: float, parallax: float
) -> float:
    """Return the zoom at which the path best explains the corners, or 1 if no crop could give it.

    The corners are measured from the picture's centre, in units of its width.
    """
    path = path.fitted()
    poses, fov = path.arrays()
    focal = focal_of(fov)
    crops = _CANDIDATES[focal.max() * _CANDIDATES < focal_of(MIN_FOV)]
    if not len(crops):
        return 1.0
    errors = [
        sum(_reprojection_error(match, poses, crop * focal) for match in matches) for crop in crops
    ]
    best = float(crops[np.argmin(errors)])
    return best if best <= _DEPTH_SLACK * _largest_crop(path, aspect, parallax) else 1.0


def _reprojection_error(match: Matches, poses: np.ndarray, focal: np.ndarray) -> float:
    """Return the error with which the asked move predicts the corners, at a median depth of 1."""
    first, last = match.first_frame, match.last_frame
    pose = inverted(poses[first]) @ poses[last]
    rays = match.last / focal[last] @ pose[:3, :2].T + pose[:3, 2]
    level = rays[:, :2] / rays[:, 2:].clip(min=1e-2)
    # With the turn undone, a corner moves along its line from the epipole by its disparity.
    moved, line = level - match.first / focal[first], level * pose[2, 3] - pose[:2, 3]
    disparity = (moved * line).sum(1) / ((line**2).sum(1) + 1e-12)
    across = np.linalg.norm(moved - disparity[:, None] * line, axis=1)
    along = (disparity - 1) * np.linalg.norm(line, axis=1)
    return float(focal[first] * (np.median(across) + _DEPTH_WEIGHT * abs(np.median(along))))


def _largest_crop(path: CameraPath, aspect: float, parallax: float) -> float:
    """Return the zoom of cutting a 16:9 photo to `aspect`, and then keeping its border unseen."""
    nearest = torch.full((2, 2), float(np.fmax(2, 1 + parallax)))
    shift = float(camera_flow(nearest, path.poses, focal_lengths(path.fov, aspect)).abs().max())
    return max(WIDESCREEN / aspect, 1) / max(1 - 2 * shift, 1 / MAX_CROP)
