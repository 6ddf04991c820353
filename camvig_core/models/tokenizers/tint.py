"""The tint digit: one colour channel a cell, and from all of them one tint for the whole clip."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID, LATENT_FRAMES, SKETCH_REACH
from .warp import Warped

OPPONENT_FROM_RGB = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]])
NODES = 96
REACH = (0.3, 0.15)
"""In picture sides, across and down: the distance at which two places' tints are 37% alike."""
COMMON = 0.5
"""The variance of what all places share, over that of the rest."""
ROUNDING = 0.02
"""The variance of a wholly revealed cell's error, over that of the tint."""
PARTS = 2
"""A cell is the mean of this many points a side."""


def mosaic(alternating: bool) -> Tensor:
    """(4, 16, 16) the channel of each video token. As on a camera's sensor, half carry brightness
    and a quarter each colour difference."""
    tile = torch.tensor([[0, 1], [2, 0]]).repeat(GRID // 2, GRID // 2)
    return torch.stack([tile.roll(k * alternating, 0) for k in range(LATENT_FRAMES - 1)])


def tint_samples(tint: Tensor, channels: Tensor) -> Tensor:
    """(4, 16, 16, 1) from (4, 16, 16, 3) RGB."""
    opponent = tint @ tint.new_tensor(OPPONENT_FROM_RGB).T
    return opponent.take_along_dim(channels.to(tint.device)[..., None], -1)


def tint_plane(samples: Tensor, channels: Tensor, keys: Warped) -> Tensor:
    """(3, 96, 96) RGB over a sketch's extent: the likeliest smooth tint whose means, over what each
    cell of each key frame reveals, are the (4, 16, 16) samples.

    Content slides under the cells from frame to frame, so together they hold more detail than one.
    """
    sums = torch.cat([keys.origins, torch.ones_like(keys.revealed)], 1) * keys.revealed
    # On the CPU, because the sizes depend on the data.
    parts = F.pixel_unshuffle(F.adaptive_avg_pool2d(sums, PARTS * GRID).cpu(), PARTS)
    parts = parts.unflatten(1, (3, -1)).permute(1, 0, 3, 4, 2)
    share, planes = parts[2].mean(-1), []
    nodes = (torch.arange(NODES) + 0.5) / NODES * (1 + 2 * SKETCH_REACH) - SKETCH_REACH
    for channel in range(3):
        chosen = (channels == channel) & (share > 0)
        x, y, weight = parts[:, chosen].flatten(1)
        x, y, cells = x / weight.clamp(min=1e-6), y / weight.clamp(min=1e-6), int(chosen.sum())
        weight = F.normalize(weight.view(cells, PARTS**2), 1)
        pairs = _alike(x, x, REACH[0]) * _alike(y, y, REACH[1]) * weight.view(-1, 1)
        pairs = (pairs * weight.flatten()).view(cells, PARTS**2, cells, PARTS**2).sum((1, 3))
        noise = torch.diag(ROUNDING / share[chosen].sqrt())
        pulls = weight * torch.linalg.solve(pairs + COMMON + noise, samples.cpu()[chosen])[:, None]
        plane = _alike(nodes, y, REACH[1]) * pulls.flatten() @ _alike(x, nodes, REACH[0])
        planes.append(plane + COMMON * pulls.sum())
    to_rgb = torch.from_numpy(np.linalg.inv(OPPONENT_FROM_RGB)).float()
    return torch.tensordot(to_rgb, torch.stack(planes), 1).to(samples.device)


def _alike(these: Tensor, those: Tensor, reach: float) -> Tensor:
    return (these[:, None] - those).abs_().div_(-reach).exp_()
