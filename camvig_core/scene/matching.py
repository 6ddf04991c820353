"""Choose, for each patch of a hole, the known patch that fits it best, working in from the seam.

Everything here is on a small picture whose pixels we call cells.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..raster import dilate
from ..render.layers import LEAST_JUMP

PATCH = 8
STRIDE = 4

GUIDE_WEIGHT = 0.03
FILLED_WEIGHT = 0.4
"""How much a guessed cell and an already filled one count, beside a real one."""
DISTANCE_COST = 0.02 / 128**2
DEPTH_COST = 0.01
REUSE_COST = 0.25
SHORTLIST = 3
PANEL = 32
"""How many of the best matches are refined, and how many averaged."""


@dataclass(frozen=True)
class Hole:
    """(h, w) maps of cells."""

    known: Tensor
    wanted: Tensor
    usable: Tensor
    """What patches may be copied from."""
    disparity: Tensor
    """Of the picture's cells."""
    goal: Tensor
    """The disparity of the fill. Sources are about as near, and never much nearer."""


@dataclass(frozen=True)
class Matches:
    targets: Tensor
    sources: Tensor
    """Both (n, 2) top left cells."""
    consensus: Tensor
    """(h, w, c) the mean of many good matches. It keeps only what they agree on, like a horizon."""


def match(features: Tensor, guide: Tensor, hole: Hole, recolour: float) -> Matches | None:
    """None if there is nothing to fill, or too little to copy from.

    `features` is (h, w, c); `guide` equals it where known and is a smooth guess elsewhere.
    A patch takes on the share `recolour` of the colour that it lacks.
    """
    if min(hole.known.shape) < PATCH:
        return None
    library = _Library(features, hole, recolour)
    targets = _largest(_padded(hole.wanted))[::STRIDE, ::STRIDE].nonzero() * STRIDE
    if len(library.corners) < PANEL or not len(targets):
        return None
    goals = _largest(_padded(hole.goal))[targets[:, 0], targets[:, 1]]
    estimate, weight = _padded(guide), _padded(torch.where(hole.known, 1.0, GUIDE_WEIGHT))
    steps = torch.arange(PATCH)
    rows, columns = targets[:, :1, None] + steps[:, None], targets[:, 1:, None] + steps
    core = F.pad(torch.ones(PATCH - 2, PATCH - 2), (1, 1, 1, 1)) > 0
    sources = torch.zeros_like(targets)
    taper = torch.sin((steps + 0.5) * torch.pi / PATCH) ** 2
    window = (taper[:, None] * taper)[..., None]
    total, count = 1e-6 * estimate, torch.full_like(estimate[..., :1], 1e-6)
    for now in _turns(targets, hole.known):
        at = rows[now], columns[now]
        seen, trust = estimate[at], weight[at]
        sources[now], mean = library.best(seen, trust, targets[now] - PATCH, goals[now])
        total[at] += mean * window
        count[at] += window
        fresh = (trust == GUIDE_WEIGHT) & core
        estimate[at] = torch.where(fresh[..., None], mean, seen)
        weight[at] = torch.where(fresh, FILLED_WEIGHT, trust)
    return Matches(targets - PATCH, sources, (total / count)[PATCH:-PATCH, PATCH:-PATCH])


def _turns(targets: Tensor, known: Tensor) -> list[Tensor]:
    """Batches of patches, ring by ring. Those of one batch never overlap, so each sees what its
    neighbours chose."""
    support = F.avg_pool2d(_padded(known)[None], PATCH, STRIDE)
    reached, ring = (support > 0.35).float(), torch.zeros_like(support)
    for _ in range(max(support.shape)):
        if reached.all():
            break
        ring += 1 - reached
        reached = dilate(reached[0], 1)[None]
    y, x = (targets // STRIDE).T
    turn = ring[0, y, x].long() * 4 + (y + x) % 2 * 2 + y % 2
    return list(turn.argsort(stable=True).split(turn.unique(return_counts=True)[1].tolist()))


class _Library:
    """One matrix product scores every second patch; then the best few meet their neighbours."""

    def __init__(self, features: Tensor, hole: Hole, recolour: float) -> None:
        self.recolour = recolour
        self.windows = features.unfold(0, PATCH, 1).unfold(1, PATCH, 1).movedim(2, -1)
        self.allowed = _largest((~hole.usable).float()) == 0
        self.disparity = _largest(hole.disparity)
        self.uses = torch.zeros_like(self.disparity)
        self.corners = self.allowed[::2, ::2].nonzero() * 2
        patches = self.patches(self.corners)
        self.terms = torch.cat([-2 * patches.flatten(1), patches.square().sum(-1).flatten(1)], 1)
        near = torch.arange(-1, 2)
        self.around = torch.cartesian_prod(near, near)
        self.last = torch.tensor(self.allowed.shape) - 1

    def patches(self, corners: Tensor) -> Tensor:
        """(..., PATCH, PATCH, c) at (..., 2) corners."""
        return self.windows[corners[..., 0], corners[..., 1]]

    def best(
        self, seen: Tensor, trust: Tensor, places: Tensor, goals: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For (n, PATCH, PATCH, c) patches with (n, PATCH, PATCH) weights: the (n, 2) best
        sources, and the mean of the best few."""
        share = (trust / trust.sum((1, 2), keepdim=True))[..., None]
        query = torch.cat([(seen * share).flatten(1), share.flatten(1)], 1)
        own = (seen.square() * share).sum((1, 2, 3))
        cost = self._cost(
            torch.addmm(own[:, None], query, self.terms.T), self.corners, places, goals
        )
        cost, panel = cost.topk(PANEL, largest=False)
        votes = torch.softmax(-2 * cost.clamp(min=1e-6).log(), 1)
        mean = (self.patches(self.corners[panel]) * votes[..., None, None, None]).sum(1)
        # Where nothing fits, at least the overall colour should.
        mean += self.recolour * ((seen - mean) * share).sum((1, 2), keepdim=True)
        few = self._neighbours(self.corners[panel[:, :SHORTLIST]]).flatten(1, 2)
        errors = (self.patches(few) - seen[:, None]).square_().mul_(share[:, None]).sum((2, 3, 4))
        cost = self._cost(errors, few, places, goals)
        cost.masked_fill_(~self.allowed[few[..., 0], few[..., 1]], torch.inf)
        chosen = few.take_along_dim(cost.argmin(1)[:, None, None], 1)[:, 0]
        y, x = self._neighbours(chosen).unbind(-1)
        self.uses[y, x] += 1
        return chosen, mean

    def _neighbours(self, corners: Tensor) -> Tensor:
        return (corners[..., None, :] + self.around).clamp(min=0).minimum(self.last)

    def _cost(self, errors: Tensor, corners: Tensor, places: Tensor, goals: Tensor) -> Tensor:
        y, x = corners.unbind(-1)
        disparity, goals = self.disparity[y, x], goals[:, None]
        errors += DISTANCE_COST * (x.float() - places[:, 1:]) ** 2
        # Scenes change less from side to side than from sky to ground.
        errors += 4 * DISTANCE_COST * (y.float() - places[:, :1]) ** 2
        errors += DEPTH_COST * (torch.log(disparity + 0.3) - torch.log(goals + 0.3)) ** 2
        # A patch that is used again and again makes a pattern that the eye finds at once.
        errors *= 1 + REUSE_COST * self.uses[y, x]
        return errors.add_((disparity - (1.1 * goals + LEAST_JUMP)).clamp_(0, 0.2))


def _largest(cells: Tensor) -> Tensor:
    """The largest value in the patch at each corner."""
    return cells.unfold(0, PATCH, 1).amax(-1).unfold(1, PATCH, 1).amax(-1)


def _padded(cells: Tensor) -> Tensor:
    return F.pad(cells.float(), (0, 0) * (cells.ndim - 2) + (PATCH,) * 4)
