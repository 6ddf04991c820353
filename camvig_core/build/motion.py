"""Which cells of a living clip move, and which way. Only its flow has a say."""

import cv2
import torch
from torch import Tensor

SLOWEST = 0.009
"""Of the picture, over a clip. A still cell's tokens stray by up to half of this."""
UNSTEADY = 0.4
"""A cell that strays from an even pace by more than this share of its travel only jitters."""
AT_ODDS = 0.7
"""One whose travel differs from its moving neighbours' by this share of theirs goes its own way."""
FEWEST_CELLS = 3
"""A smaller patch of moving cells is a slip of the sampler."""
WHOLE_VIEW = {"trained": 1.0, "given": 0.95, "untrained": 0.75}
"""The share of moving cells beyond which a clip shows a camera that failed to hold still: if it is
from weights that were trained on living clips, from the user, or from other weights."""


def motion_of(flow: Tensor, origin: str = "trained") -> Tensor:
    """(16, 16, 2) travel over the clip, exactly 0 where nothing moves, from (n, 16, 16, 2) flow at
    even steps after its first frame."""
    times = torch.arange(1, len(flow) + 1) / len(flow)
    travel = torch.tensordot(times / times.square().sum(), flow, 1)
    speed = travel.norm(dim=2)
    strayed = (flow - times[:, None, None, None] * travel).square().sum(3).mean(0).sqrt()
    moves = (speed > SLOWEST) & (strayed < UNSTEADY * speed)
    if (speed > SLOWEST / 2).float().mean() > WHOLE_VIEW[origin]:
        return torch.zeros_like(travel)
    usual = _median_about(travel.where(moves[..., None], torch.nan))
    moves &= (travel - usual).norm(dim=2) < AT_ODDS * usual.norm(dim=2)
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(moves.byte().numpy())
    moves &= torch.from_numpy(statistics[patches, cv2.CC_STAT_AREA] >= FEWEST_CELLS)
    # The median, since a cell on an outline has only a part of its region's travel.
    return _median_about(travel.where(moves[..., None], torch.nan)).where(moves[..., None], 0)


def _median_about(cells: Tensor) -> Tensor:
    """Of the numbers in each 3x3."""
    padded = torch.nn.functional.pad(cells, (0, 0, 1, 1, 1, 1), value=torch.nan)
    return padded.unfold(0, 3, 1).unfold(1, 3, 1).flatten(3).nanquantile(0.5, 3)
