"""Let overlapping patches change their sources until they agree, so that no seam shows."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ..image.raster import quantise, shape_of
from .quilt import (
    BESIDE,
    PATCH,
    QUARTERS,
    RECOLOUR,
    STRIDE,
    Hole,
    Quilt,
    intrusion,
    largest,
    of_patches,
    recolouring,
    taper,
    tiled,
    whereabouts,
)

REAL, LINE, GUIDE = 3.0, 1.0, 0.15
"""How much a known cell counts, one on a sure line, and one of the guide, beside all the patches
over it."""
REUSE_COST = 0.1
PLACE = 0.3
"""The share that counts of what a source's separation costs."""

_TAPER = rearrange(taper(PATCH).outer(taper(PATCH)), "(a y) (b x) -> (a b) 1 (y x)", a=2, b=2)


def settled(
    features: Tensor,
    hole: Hole,
    start: Quilt,
    sure: Tensor,
    rounds: tuple[tuple[int, ...], ...],
    scale: int = 1,
) -> Quilt:
    """The estimate of `start` guides them, the more so where the (h, w, 1) map is `sure`.

    In each round a patch tries its neighbours' sources, and one within each of the round's
    distances from its own. `features` is (h, w, c) in 0..1, on cells `scale` times as fine as
    those on which separation is costed.
    """
    sewing = _Sewing(features, hole, start, sure, scale)
    generator = torch.Generator().manual_seed(0)
    every = of_patches(hole.wanted).nonzero()
    # Those of one batch never overlap, so each sees what its neighbours chose.
    batches = [batch for each in QUARTERS if len(batch := every[(every % 2 == each).all(1)])]
    votes = [sewing.laid(batch) for batch in batches]
    for distances in rounds:
        reach, uses = torch.tensor(distances)[:, None] + 0.5, sewing.uses(every)
        for number, batch in enumerate(batches):
            steps = 2 * torch.rand(len(batch), len(reach), 2, generator=generator) - 1
            votes[number] = sewing.moved(batch, votes[number], (steps * reach).round().long(), uses)
    return Quilt(sewing.offsets, sewing.estimate(shape_of(features)))


class _Sewing:
    """Keeps the weighted sum of all that lies on each tile, with the weights as a last channel.
    Patches are (n, 2) places in the grid, and their values are (n, 4, c, STRIDE²)."""

    def __init__(
        self, features: Tensor, hole: Hole, start: Quilt, sure: Tensor, scale: int
    ) -> None:
        self.offsets, self.scale, self.channels = start.offsets.clone(), scale, features.shape[2]
        self.allowed, self.disparity = largest(~hole.usable) == 0, largest(hole.disparity)
        self.goals, self.last = of_patches(hole.goal), torch.tensor(self.allowed.shape) - 1
        self.library = quantise(features).unfold(0, STRIDE, 1).unfold(1, STRIDE, 1).flatten(2)
        weights = torch.where(hole.known[..., None], REAL, GUIDE + LINE * sure)
        guide = features.where(hole.known[..., None], start.estimate)
        self.sums = tiled(torch.dstack([guide * weights, weights])).mT.contiguous()

    def laid(self, patches: Tensor) -> Tensor:
        """Adds the patches as they are, and gives their votes."""
        sources = self._sources(patches, self.offsets[patches.unbind(-1)])
        votes = _votes(self._read(sources)) * self.allowed[sources.unbind(-1)].view(-1, 1, 1, 1)
        self.sums.flatten(0, 1).index_add_(0, self._tiles(patches), votes.flatten(0, 1))
        return votes

    def uses(self, patches: Tensor) -> Tensor:
        """(rows, columns) how many of the patches copy from about each tile."""
        near = self._sources(patches, self.offsets[patches.unbind(-1)]) // STRIDE
        return torch.zeros_like(self.goals).index_put_(near.unbind(-1), torch.ones(1), True)

    def moved(self, patches: Tensor, votes: Tensor, steps: Tensor, uses: Tensor) -> Tensor:
        """Gives each patch the source that best fits what the others lay there, among its own, its
        neighbours' and those (n, k, 2) steps from its own. Gives the new votes."""
        sums, tiles, at = self.sums.flatten(0, 1), self._tiles(patches), patches.unbind(-1)
        others = sums.index_select(0, tiles).view_as(votes).sub_(votes)
        weights = others[:, :, -1:].clamp(min=1e-4)
        seen, shares = others[:, :, :-1] / weights, weights / weights.sum((1, 3), keepdim=True)

        own, last = self.offsets[at][:, None], torch.tensor(self.goals.shape) - 1
        beside = self.offsets[(patches[:, None] + BESIDE).clamp_(min=0).minimum(last).unbind(-1)]
        few = self._sources(patches[:, None], torch.cat([own, beside, own + steps], 1))
        errors = self._read(few).sub_(seen[:, None])
        weighted = (errors * shares[:, None]).flatten(2)
        excess = weighted @ torch.eye(self.channels).repeat_interleave(STRIDE**2, 0).repeat(4, 1)
        cost = weighted.mul_(errors.flatten(2)).sum(2)
        cost -= (1 - (1 - RECOLOUR) ** 2) * excess.square().sum(2)

        places, goals = (STRIDE * patches - PATCH)[:, None], self.goals[at][:, None]
        disparity = self.disparity[few.unbind(-1)]
        apart = whereabouts(few / self.scale, disparity) - whereabouts(places / self.scale, goals)
        cost += PLACE * apart.square_().sum(2)
        cost *= 1 + REUSE_COST * uses[(few // STRIDE).unbind(-1)]
        cost += intrusion(disparity, goals)
        cost.masked_fill_(~self.allowed[few.unbind(-1)], torch.inf)

        best = torch.arange(len(patches)), cost.argmin(1)
        self.offsets[at] = few[best] - places[:, 0]
        new = _votes(errors[best].add_(seen).sub_(recolouring(excess[best])[:, None, :, None]))
        sums.index_copy_(0, tiles, others.add_(new).flatten(0, 1))
        return new

    def estimate(self, shape: tuple[int, int]) -> Tensor:
        means = self.sums[:, :, :-1] / self.sums[:, :, -1:].clamp(min=1e-4)
        whole = rearrange(means, "h w c (y x) -> (h y) (w x) c", y=STRIDE)
        return whole[PATCH : PATCH + shape[0], PATCH : PATCH + shape[1]].contiguous()

    def _sources(self, patches: Tensor, offsets: Tensor) -> Tensor:
        return (STRIDE * patches - PATCH + offsets).clamp_(min=0).minimum(self.last)

    def _read(self, sources: Tensor) -> Tensor:
        corners = _flat(sources[..., None, :] + STRIDE * QUARTERS, self.library)
        values = self.library.flatten(0, 1).index_select(0, corners.flatten())
        return values.view(*corners.shape, self.channels, -1).float().mul_(1 / 255)

    def _tiles(self, patches: Tensor) -> Tensor:
        return _flat(patches[:, None] + QUARTERS, self.sums).flatten()


def _flat(places: Tensor, grid: Tensor) -> Tensor:
    return places[..., 0] * grid.shape[1] + places[..., 1]


def _votes(values: Tensor) -> Tensor:
    return F.pad(values, (0, 0, 0, 1), value=1).mul_(_TAPER)
