"""Disparity for a model with no depth network, solved from how it moves pixels in sideways clips.

Turns, zooms and the centre of a dolly show no parallax, so the user's own clip cannot be relied on.
"""

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.projection import camera_flow, focal_lengths
from ..clip import FRAMES, SPAN

PROBE_FOV = 53.0
# Opposite moves cancel any drift, and unequal ones the rounding to tokens.
PROBES = (("right", 0.16), ("left", 0.13))
FARTHEST, NEAREST = 0.03, 8.0
SHRINKAGE = 0.86
"""A model that is unsure of depth stays near the middle. On held-out rendered scenes its parallax
has this share of the true spread."""


def probes(photo: Tensor) -> list[tuple[Tensor, CameraPath]]:
    """The pictures and paths to generate from, for a square photo. Every second one is mirrored,
    which gives a second opinion on its shape."""
    return [(photo.flip(1) if number % 2 else photo, path) for number, path in enumerate(_paths())]


def solved_disparity(flows: list[Tensor]) -> Tensor:
    """(h, w) with median 1, from each probe's (4, h, w, 2) flow at every fourth frame."""
    estimates = [_least_squares(flow, path) for flow, path in zip(flows, _paths(), strict=True)]
    upright = [each.flip(1) if number % 2 else each for number, each in enumerate(estimates)]
    disparity = torch.stack(upright).mean(0).nan_to_num(1.0).clamp(min=FARTHEST)
    return (1 + (disparity / disparity.median() - 1) / SHRINKAGE).clamp(FARTHEST, NEAREST)


def _paths() -> list[CameraPath]:
    return [CameraPath.move(move, amount, FRAMES, PROBE_FOV) for move, amount in PROBES]


def _least_squares(flow: Tensor, path: CameraPath) -> Tensor:
    poses, focal = path.poses[::SPAN].to(flow), focal_lengths(path.fov[::SPAN], 1).to(flow)
    at_unit_depth = camera_flow(torch.ones_like(flow[0, ..., 0]), poses, focal)[1:]
    return (flow * at_unit_depth).sum((0, 3)) / at_unit_depth.square().sum((0, 3))
