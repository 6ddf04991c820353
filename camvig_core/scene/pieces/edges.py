"""Soft, misplaced steps in nearness become sharp ones on the photo's edges. Slopes stay smooth."""

import torch
from torch import Tensor

from ...raster import blur, centres, dilate, erode, ramp, resize, sample, shape_of, shrunk
from ..depth_edges import LEAST_JUMP, grow, step_height
from .rigid import stiffen

VOTING_SIDE = 192
DOUBT = 0.04
"""How far a solved step may lie from the real edge, as a share of the picture's side."""


def snap(nearness: Tensor, photo: Tensor) -> Tensor:
    """The solved (h, w) nearness at the size of the (H, W, 3) photo, cut along its edges."""
    shape, small = shape_of(photo), shrunk(shape_of(photo), VOTING_SIDE)
    radius = max(1, round(DOUBT * (small[0] * small[1]) ** 0.5))
    soft = blur(resize(nearness, small), radius / 8)
    high, low = dilate(soft, radius), erode(soft, radius)
    height = blur(dilate(step_height(soft, radius), radius // 2), radius / 3)
    is_step = ramp(height / soft.clamp(min=0.7), 0.10, 0.2)

    # Pixels on the plateaus at either side of a step know which side they are on.
    middle = blur((high + low) / 2, radius / 3)
    side = ((soft - middle) / (high - low).clamp(min=LEAST_JUMP) * 2).clamp(-1, 1)
    near, far = (_plateau(soft, (sign * side).clamp(min=0), radius) for sign in (1, -1))
    nearer = _vote(soft, middle, side.abs(), resize(photo, small), is_step > 0, radius)

    nearer = _follow(nearer, photo)
    stepped = torch.where(nearer > 0.5, resize(near, shape), resize(far, shape))
    smooth = resize(blur(soft, radius / 2), shape)
    cut = stiffen(torch.lerp(smooth, stepped, resize(is_step, shape)), photo)
    return grow(cut)


def _plateau(nearness: Tensor, weight: Tensor, radius: int) -> Tensor:
    weight = weight**4 + 1e-6
    return blur(nearness * weight, 0.7 * radius) / blur(weight, 0.7 * radius)


def _vote(
    nearness: Tensor, middle: Tensor, trust: Tensor, colours: Tensor, asked: Tensor, radius: int
) -> Tensor:
    """(h, w) share of the like-coloured neighbours that lie on the near side of the step."""
    shape, device = shape_of(nearness), nearness.device
    points, own = centres(shape, device)[:, asked][:, None], colours[asked]
    offsets = (centres((7, 7), device).flatten(1) * 2 - 1)[..., None]
    pixel = 1 / torch.tensor(shape[::-1], device=device).view(2, 1, 1)
    closeness = torch.exp(-1.5 * offsets.square().sum(0))
    nearer = (nearness > middle).float()
    for reach in (2.0, 1.0, 0.5):
        found = sample(
            torch.dstack([colours, (2 * nearer - 1) * (0.1 + trust**2)]),
            points + offsets * pixel * reach * radius,
        )
        distance = (found[..., :3] - own).square_() @ own.new_ones(3)
        ballots = found[..., 3] * closeness / (distance + 0.002) ** 1.5
        nearer[asked] = 0.5 + 0.5 * ballots.sum(0) / ballots.abs().sum(0).clamp(min=1e-9)
        trust = torch.where(asked, 1.0, trust)
    return nearer


def _follow(mask: Tensor, photo: Tensor) -> Tensor:
    """A guided filter: the small mask at the photo's size, locally linear in its colours."""
    colours, sigma = resize(photo, shape_of(mask)), 1.5
    mean, share = blur(colours, sigma), blur(mask, sigma)
    covariance = blur(colours * mask[..., None], sigma) - mean * share[..., None]
    variance = (blur(colours.square(), sigma) - mean.square()).sum(-1, keepdim=True)
    slope = covariance / (variance + 0.003)
    line = blur(torch.dstack([slope, share - (slope * mean).sum(-1)]), sigma / 2)
    line = resize(line, shape_of(photo))
    return blur((line[..., :3] * photo).sum(-1) + line[..., 3], 1.0)
