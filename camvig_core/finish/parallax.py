"""Each pixel's nearness, solved from how the transformer moves it in sideways probe clips.

Turns, zooms and the centre of a dolly show no parallax, so the user's own clip cannot be relied on.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.projection import camera_flow, focal_lengths
from ..clip import FRAMES, SPAN

PROBE_FOV = 53.0
# Opposite moves cancel any drift, and unequal ones the rounding to tokens.
PROBES = (("right", 0.16), ("left", 0.13))
FARTHEST = 0.03
SHRINKAGE = 0.86
"""A model that is unsure of depth stays near the middle. On held-out rendered scenes its parallax
has this share of the true spread."""


def solve_nearness(photo: Tensor, key_flow: Callable[[Tensor, CameraPath], Tensor]) -> Tensor:
    """(h, w) with median 1. `key_flow` generates a clip of a square picture and returns its
    (4, h, w, 2) flow at every fourth frame.

    Every second probe sees the photo mirrored, which gives a second opinion on its shape.
    """
    estimates = []
    for number, (move, amount) in enumerate(PROBES):
        path, mirrored = CameraPath.move(move, amount, FRAMES, PROBE_FOV), number % 2
        nearness = _least_squares(key_flow(photo.flip(1) if mirrored else photo, path), path)
        estimates.append(nearness.flip(1) if mirrored else nearness)
    nearness = torch.stack(estimates).mean(0).clamp(min=FARTHEST)
    return (1 + (nearness / nearness.median() - 1) / SHRINKAGE).clamp(min=FARTHEST)


def _least_squares(flow: Tensor, path: CameraPath) -> Tensor:
    poses, focal = path.poses[::SPAN].to(flow), focal_lengths(path.fov[::SPAN], 1).to(flow)
    at_unit_depth = camera_flow(torch.ones_like(flow[0, ..., 0]), poses, focal)[1:]
    return (flow * at_unit_depth).sum((0, 3)) / at_unit_depth.square().sum((0, 3))
