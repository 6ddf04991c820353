"""Reads which tokens of a living clip move, and which way, from the clip's flow alone."""

import cv2
import torch
from torch import Tensor

SLOWEST = 0.009
"""The least travel over a clip, as a share of the picture. A still token's noise is half that."""
MOST_JITTER = 0.4
"""A token that departs from a steady pace by more than this share of its travel counts as still."""
MOST_DEVIATION = 0.7
"""So does one whose travel differs from its moving neighbours' by this share of theirs."""
FEWEST_TOKENS = 3
"""A smaller group of moving tokens is sampling noise."""
WHOLE_VIEW = {"trained": 1.0, "given": 0.95, "untrained": 0.75}
"""If more than this share of the tokens move, it was the camera that moved. The share depends on
the clip's origin: weights that were trained on living clips, the user, or any other weights."""


def motion_of(flow: Tensor, origin: str = "trained") -> Tensor:
    """Return each token's (16, 16, 2) travel over a clip, which is exactly 0 where it is still.

    `flow` is (n, 16, 16, 2), from the first frame to n later ones at even steps.
    """
    times = torch.arange(1, len(flow) + 1) / len(flow)
    travel = torch.tensordot(times / times.square().sum(), flow, 1)  # a least-squares steady pace
    speed = travel.norm(dim=2)
    if (speed > SLOWEST / 2).float().mean() > WHOLE_VIEW[origin]:
        return torch.zeros_like(travel)
    jitter = (flow - times[:, None, None, None] * travel).square().sum(3).mean(0).sqrt()
    moves = (speed > SLOWEST) & (jitter < MOST_JITTER * speed)
    usual = _median_of_moving(travel, moves)
    moves &= (travel - usual).norm(dim=2) < MOST_DEVIATION * usual.norm(dim=2)
    _, groups, statistics, _ = cv2.connectedComponentsWithStats(moves.byte().numpy())
    moves &= torch.from_numpy(statistics[groups, cv2.CC_STAT_AREA] >= FEWEST_TOKENS)
    # A token on an outline has only a part of its region's travel, which the median restores.
    return _median_of_moving(travel, moves).where(moves[..., None], 0)


def _median_of_moving(travel: Tensor, moves: Tensor) -> Tensor:
    """Return the median travel of the moving tokens in each 3x3 window, or NaN if it has none."""
    known = travel.where(moves[..., None], torch.nan)
    padded = torch.nn.functional.pad(known, (0, 0, 1, 1, 1, 1), value=torch.nan)
    return padded.unfold(0, 3, 1).unfold(1, 3, 1).flatten(3).nanquantile(0.5, 3)
