"""Splitting a reframed path into the moves that the model is given.

The model's clips start at the photo's camera and show the whole photo. A centred or cropped path
does neither, so it becomes up to two branches: from the photo to either end of the path.
"""

from dataclasses import dataclass

import numpy as np

from .path import CameraPath
from .poses import focal_of, fov_of, sampled_at


@dataclass(frozen=True, eq=False)
class Branch:
    start: float
    """Where the branch leaves the photo, as a share of the whole path."""
    end: float
    """1 for the branch to the path's last frame, and 0 for the one that runs back to its first."""
    path: CameraPath
    """The branch's own cameras, with no reframing."""


def branches_of(path: CameraPath, photo_aspect: float) -> list[Branch]:
    """Return the branches of a fitted path. The one that goes farther from the photo is first."""
    if path.reframing is None:
        return [Branch(0, 1, path)]
    (poses, fov), middle, last = path.arrays(), path.photo_frame, len(path) - 1
    zoom = focal_of(fov) / focal_of(path.photo_fov)
    uncropped = zoom / max(photo_aspect / (path.aspect or photo_aspect), 1)
    # A crop that widens reveals nothing for as long as it is narrower than the photo.
    zoom = np.maximum(zoom / zoom[middle], uncropped.clip(max=1))
    fov = fov_of(focal_of(path.photo_fov) * zoom)
    away = np.linalg.norm(poses - np.eye(4), axis=(1, 2)) + abs(np.log(zoom))
    step = np.linalg.norm(np.diff(poses, axis=0), axis=(1, 2)).sum() / max(last, 1)
    # A path may never pass through the photo's camera, as a circle round it does not. Each branch
    # then starts with a lead-in from the photo, at the path's mean speed.
    lead = min(round(away[middle] / max(step, 1e-6)), len(path))
    ends = np.stack([np.eye(4), poses[middle]]), fov[[middle, middle]]
    lead_poses, lead_fov = sampled_at(*ends, np.linspace(0, 1, lead + 1))

    branches: list[Branch] = []
    ways = {1: np.arange(middle + 1, last + 1), 0: np.arange(middle)[::-1]}
    for end in sorted(ways, key=lambda end: -round(away[ways[end]].max(initial=-1), 4)):
        if len(way := ways[end]) or not branches:
            parts = np.concatenate([lead_poses, poses[way]]), np.append(lead_fov, fov[way])
            branches.append(Branch(middle / max(last, 1), end, CameraPath.from_arrays(*parts)))
    return branches
