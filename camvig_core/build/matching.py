"""Choose, for each patch of a hole, the known patch that fits it best, working in from the seam.

Everything here is on a small picture whose pixels we call cells.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .quilt import (
    BESIDE,
    PATCH,
    STRIDE,
    Hole,
    Quilt,
    intrusion,
    largest,
    of_patches,
    padded,
    recolouring,
    taper,
    whereabouts,
)

GUESS_WEIGHT = 0.03
FILLED_WEIGHT = 0.4
"""How much a guessed cell and an already filled one count, beside a real one."""
REUSE_COST = 0.25
"""A patch that is used again and again makes a pattern that the eye finds at once."""
WHIM = 1.5
"""Costs vary this much at random, or patches that are chosen together would all choose alike."""
CARRYING_ON = 0.6
"""The share of its cost that a patch pays if it continues its neighbour's source, with no seam."""
SHORTLIST = 2
PANEL = 24
"""How many of the best matches are refined, and how many averaged."""
MOST_SOURCES = 2000

_AROUND = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2))


def match(features: Tensor, guess: Tensor, hole: Hole, sure: Tensor) -> Quilt | None:
    """None if there is nothing to fill, or too little to copy from. The estimate is a mean of
    many good matches, which keeps only what they agree on, like a horizon.

    `features` is (h, w, c); `guess` equals it where known, and counts as filled where `sure`.
    """
    if min(hole.known.shape) < PATCH:
        return None
    library = _Library(features, hole)
    targets = of_patches(hole.wanted).nonzero() * STRIDE
    if len(library.corners) < PANEL or not len(targets):
        return None
    goals = of_patches(hole.goal)[(targets // STRIDE).unbind(-1)]
    # The estimate so far, and how much each of its cells counts.
    trust = torch.where(hole.known, 1.0, torch.where(sure, FILLED_WEIGHT, GUESS_WEIGHT))
    state = padded(torch.dstack([guess, trust]))
    (height, width), steps = state.shape[:2], torch.arange(PATCH)
    state, within = state.flatten(0, 1), (width * steps[:, None] + steps).flatten()
    cells = targets @ torch.tensor([[width], [1]]) + within
    core = F.pad(torch.ones(PATCH - 2, PATCH - 2), (1, 1, 1, 1)).view(-1, 1) > 0
    means = torch.empty(*cells.shape, guess.shape[2])
    offsets = torch.full((height // STRIDE + 2, width // STRIDE + 2, 2), -height - width)
    for now in _turns(targets, hole.known):
        at, places, grid = cells[now].flatten(), targets[now], targets[now] // STRIDE + 1
        before = state.index_select(0, at).view(len(now), PATCH**2, -1)
        seen, trust = before[..., :-1], before[..., -1:]
        onward = places[:, None] + offsets[(grid[:, None] + BESIDE).unbind(-1)]
        chosen, mean = library.best(seen, trust, places - PATCH, goals[now], onward)
        offsets[grid.unbind(-1)], means[now] = chosen - places, mean
        after = F.pad(mean, (0, 1), value=FILLED_WEIGHT).where(
            (trust == GUESS_WEIGHT) & core, before
        )
        state.index_copy_(0, at, after.flatten(0, 1))

    weighted = F.pad(means, (0, 1), value=1) * taper(PATCH).outer(taper(PATCH)).view(-1, 1)
    sums = 1e-6 * F.pad(state[:, :-1], (0, 1), value=1)
    sums.index_add_(0, cells.flatten(), weighted.flatten(0, 1))
    consensus = sums[:, :-1] / sums[:, -1:]
    consensus = consensus.view(height, width, -1)[PATCH:, PATCH:]
    return Quilt(
        offsets[1:-2, 1:-2] + PATCH, consensus[: len(guess), : guess.shape[1]].contiguous()
    )


def _turns(targets: Tensor, known: Tensor) -> tuple[Tensor, ...]:
    """Batches of patches, ring by ring. Those of one batch never overlap, so each sees what its
    neighbours chose."""
    unreached = F.avg_pool2d(padded(known.float())[None], PATCH, STRIDE)[0] <= 0.35
    rings = cv2.distanceTransform(unreached.numpy().view(np.uint8), cv2.DIST_C, 3)
    y, x = (targets // STRIDE).T
    turn = torch.from_numpy(rings)[y, x].long() * 4 + (y + x) % 2 * 2 + y % 2
    return turn.argsort(stable=True).split(turn.unique(return_counts=True)[1].tolist())


class _Library:
    """One matrix product scores a sample of the patches; the best few meet their neighbours."""

    def __init__(self, features: Tensor, hole: Hole) -> None:
        self.features, self.width = features.flatten(0, 1), features.shape[1]
        steps = torch.arange(PATCH)
        self.within = (self.width * steps[:, None] + steps).flatten()
        self.allowed = largest(~hole.usable) == 0
        self.disparity = largest(hole.disparity)
        self.uses = torch.zeros_like(self.disparity)
        self.last = torch.tensor(self.allowed.shape) - 1
        corners = self.allowed[::2, ::2].nonzero() * 2
        if len(corners) > MOST_SOURCES:
            corners = corners[corners.sum(1) % 4 == 0]
        self.corners, self.sample = corners, self.patches(corners)
        self.whims = 1 + WHIM * torch.rand(
            61, len(corners), generator=torch.Generator().manual_seed(0)
        )
        self.sample_disparity = self.disparity[corners.unbind(-1)]
        where = whereabouts(corners, self.sample_disparity)
        squares = self.sample.square().sum(-1), where.square().sum(1, keepdim=True)
        self.terms = torch.cat([-2 * self.sample.flatten(1), -2 * where, *squares], 1)

    def patches(self, corners: Tensor) -> Tensor:
        """(..., PATCH², c) at (..., 2) corners."""
        cells = (corners[..., :1] * self.width + corners[..., 1:]) + self.within
        return self.features.index_select(0, cells.flatten()).unflatten(0, cells.shape)

    def best(
        self, seen: Tensor, trust: Tensor, places: Tensor, goals: Tensor, onward: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For (n, PATCH², c) patches with (n, PATCH², 1) weights: the (n, 2) best sources, and the
        mean of the best few. `onward` is (n, 4, 2), where their neighbours' sources lead."""
        share, here = trust / trust.sum(1, keepdim=True), whereabouts(places, goals)
        weighted, goals = seen * share, goals[:, None]
        query = torch.cat([weighted.flatten(1), here, share[..., 0], torch.ones_like(goals)], 1)
        own = (seen * weighted).sum((1, 2)) + here.square().sum(1)
        cost = torch.addmm(own[:, None], query, self.terms.T)
        cost *= 1 + REUSE_COST * self.uses[self.corners.unbind(-1)]
        cost *= self.whims[(places[:, 0] * 23 + places[:, 1] * 7) // STRIDE % len(self.whims)]
        cost += intrusion(self.sample_disparity, goals)
        cost, panel = cost.topk(PANEL, largest=False)
        votes = torch.softmax(-2 * cost.clamp(min=1e-6).log(), 1)
        mean = F.embedding_bag(panel, self.sample.flatten(1), mode="sum", per_sample_weights=votes)
        mean = mean.view_as(seen)
        mean += recolouring((weighted - mean * share).sum(1, keepdim=True))

        near = (self.corners[panel[:, :SHORTLIST], None] + _AROUND).flatten(1, 2)
        few = torch.cat([onward, near], 1).clamp_(min=0).minimum(self.last)
        at = few.unbind(-1)
        errors = self.patches(few).sub_(seen[:, None]).square_().flatten(2)
        cost = (errors @ share.expand_as(seen).reshape(len(seen), -1, 1))[..., 0]
        cost += (whereabouts(few, self.disparity[at]) - here[:, None]).square().sum(2)
        cost *= 1 + REUSE_COST * self.uses[at]
        cost[:, : len(BESIDE)] *= CARRYING_ON
        cost += intrusion(self.disparity[at], goals)
        cost.masked_fill_(~self.allowed[at], torch.inf)
        chosen = few.take_along_dim(cost.argmin(1)[:, None, None], 1)
        self.uses[(chosen + _AROUND).clamp_(min=0).minimum(self.last).unbind(-1)] += 1
        return chosen[:, 0], mean
