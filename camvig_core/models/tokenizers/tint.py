"""Codes the tint of revealed pixels in one colour channel a token, and decodes it again."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID, LATENT_FRAMES, SKETCH_REACH
from .warp import Warped

OPPONENT_FROM_RGB = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]])
NODES = 96
LENGTH_SCALES = (0.3, 0.15)
"""Of the exponential kernel, along x and y, in sides of the picture."""
SHARED_VARIANCE = 0.5
"""The variance of a constant offset, relative to that of the tint's local variation."""
NOISE_VARIANCE = 0.02
"""The variance of a wholly revealed cell's quantisation error, relative to the tint's."""
SUBSAMPLES = 2
"""A cell's mean is taken over this many points along each side."""


def mosaic(alternating: bool) -> Tensor:
    """Return the (4, 16, 16) opponent colour channel that each video token carries.

    As in a Bayer mosaic, half carry brightness and a quarter carry each colour difference.
    """
    tile = torch.tensor([[0, 1], [2, 0]]).repeat(GRID // 2, GRID // 2)
    return torch.stack([tile.roll(k * alternating, 0) for k in range(LATENT_FRAMES - 1)])


def tint_samples(tint: Tensor, channels: Tensor) -> Tensor:
    """Pick each token's own channel from a (4, 16, 16, 3) RGB tint, as (4, 16, 16, 1)."""
    opponent = tint @ tint.new_tensor(OPPONENT_FROM_RGB).T
    return opponent.take_along_dim(channels.to(tint.device)[..., None], -1)


def tint_plane(samples: Tensor, channels: Tensor, keys: Warped) -> Tensor:
    """Recover one smooth (3, 96, 96) RGB tint over a sketch's extent from the tokens' samples.

    This is Gaussian-process regression. Each of the (4, 16, 16) samples is the mean of the tint
    over what its cell reveals. Content slides under the cells from frame to frame, so the four key
    frames together hold more detail than one.
    """
    sums = torch.cat([keys.origins, torch.ones_like(keys.revealed)], 1) * keys.revealed
    # On the CPU, because the sizes depend on the data.
    points = F.pixel_unshuffle(F.adaptive_avg_pool2d(sums, SUBSAMPLES * GRID).cpu(), SUBSAMPLES)
    points = points.unflatten(1, (3, -1)).permute(1, 0, 3, 4, 2)
    share, planes = points[2].mean(-1), []
    nodes = (torch.arange(NODES) + 0.5) / NODES * (1 + 2 * SKETCH_REACH) - SKETCH_REACH
    for channel in range(3):
        chosen = (channels == channel) & (share > 0)
        x, y, weight = points[:, chosen].flatten(1)
        x, y, cells = x / weight.clamp(min=1e-6), y / weight.clamp(min=1e-6), int(chosen.sum())
        weight = F.normalize(weight.view(cells, SUBSAMPLES**2), 1)
        covariance = (
            _kernel(x, x, LENGTH_SCALES[0]) * _kernel(y, y, LENGTH_SCALES[1]) * weight.view(-1, 1)
        )
        covariance = (
            (covariance * weight.flatten())
            .view(cells, SUBSAMPLES**2, cells, SUBSAMPLES**2)
            .sum((1, 3))
        )
        noise = torch.diag(NOISE_VARIANCE / share[chosen].sqrt())
        coefficients = (
            weight
            * torch.linalg.solve(covariance + SHARED_VARIANCE + noise, samples.cpu()[chosen])[
                :, None
            ]
        )
        plane = (
            _kernel(nodes, y, LENGTH_SCALES[1])
            * coefficients.flatten()
            @ _kernel(x, nodes, LENGTH_SCALES[0])
        )
        planes.append(plane + SHARED_VARIANCE * coefficients.sum())
    to_rgb = torch.from_numpy(np.linalg.inv(OPPONENT_FROM_RGB)).float()
    return torch.tensordot(to_rgb, torch.stack(planes), 1).to(samples.device)


def _kernel(these: Tensor, those: Tensor, length_scale: float) -> Tensor:
    return (these[:, None] - those).abs_().div_(-length_scale).exp_()
