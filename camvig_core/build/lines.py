"""Straight lines that run into a hole, carried on across it."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from ..image.raster import blur, dilate, erode, nearest, ramp, resize, shape_of

SUPPORT = 2.0
"""In pixels: the blur over which an edge's direction is read."""
STRAIGHT = (0.65, 0.9)
CONTRAST = (0.004, 0.02)
"""Over these ranges of coherence, and of colour's slope to a pixel, an edge comes to be a line."""
GRAZING = (0.2, 0.3)
"""Likewise of the sine of its angle to the seam. One that runs along it is the hole's own rim."""
REACH = 0.15
"""In sides of the map: how far a line is trusted."""
ONWARD, SHORTEST = 3.0, 4
"""Nor beyond this many times the length that the picture shows of it, less that many pixels."""
OVERTAKEN = (1.5, 2.5)
"""A line dies out where it has come this many times as far from its seam as another seam is."""
WIDTH = 2.5
"""In pixels. What lies this close beside a line runs along with it."""
AGREEMENT = (0.85, 0.97)
"""The mean cosine between lines that meet. Where they cross, neither is followed."""


@dataclass(frozen=True)
class Lines:
    """(h, w) maps of a picture with a hole."""

    back: Tensor
    """(h, w, 2) y and x, in fractions of the map: the way along the line to the seam."""
    sure: Tensor
    """From 0 to 1: how plainly a line leads here."""

    @classmethod
    def of(cls, picture: Tensor, known: Tensor) -> "Lines":
        """Of an (h, w, 3) picture in 0..1, whose colours count where `known` is true."""
        size, depth = torch.tensor(known.shape), nearest(known)[0]
        seam = (known & dilate(~known, 1)).nonzero()
        edges = _edges_of(picture, known)
        along, strength, trust = _lines_of(edges[seam.unbind(-1)])
        slopes = torch.dstack(_slopes(blur(depth, 1.5)))[seam.unbind(-1)]
        incidence = (along * F.normalize(slopes)).sum(1)
        along, incidence = along * incidence.sign()[:, None], incidence.abs()
        trust *= ramp(incidence, *GRAZING)
        seam, along, strength, trust, incidence = (
            each[trust > 0] for each in (seam, along, strength, trust, incidence)
        )

        steps = torch.arange(1 + REACH * known.numel() ** 0.5)
        onward = steps[:, None] * along[:, None]
        points = (seam[:, None] + onward).round().long()
        places = points.clamp(min=0).minimum(size - 1) @ torch.tensor([known.shape[1], 1])
        detour = steps * incidence[:, None] / (depth.take(places) + 2)
        shares = ((points >= 0) & (points < size)).all(2) * (1 - ramp(detour, *OVERTAKEN))
        reach = (ONWARD * _lengths(seam, -along, edges, known)).clamp(1, len(steps))[:, None]
        shares = shares.cummin(1).values * trust[:, None] * ramp(1 - steps / reach, 0, 0.5)
        # Where lines run side by side, the stronger sets the way.
        ways = torch.dstack([-onward / size, along[:, None].expand_as(onward)])
        votes = F.pad(F.pad(ways, (0, 1), value=1) * strength[:, None, None], (0, 1), value=1)
        sums = torch.zeros(known.numel(), 6)
        sums.index_add_(0, places.flatten(), (shares[..., None] * votes).flatten(0, 1))
        back, way, weight, count = blur(sums.view(*known.shape, 6), WIDTH).split([2, 2, 1, 1], 2)
        weight = weight + 1e-9
        sure = ramp(count, 0.1, 0.6) * ramp(way[..., :1].hypot(way[..., 1:]) / weight, *AGREEMENT)
        return cls(back / weight, sure[..., 0] * ~known)

    def sources(self, known: Tensor) -> Tensor:
        """For each pixel, the flat place of the known one that it continues: along a line if one
        is near, and else the closest. `known` covers the same picture, at any size."""
        shape, size = shape_of(known), torch.tensor(known.shape)
        closest, back = nearest(known)[1], resize(self.back, shape)
        lined = (back.any(2) & ~known).nonzero()
        at = lined.unbind(-1)
        ends = (lined + back[at] * size).round().long().clamp_(min=0).minimum(size - 1)
        return closest.index_put(at, closest[ends.unbind(-1)])


def _edges_of(picture: Tensor, known: Tensor) -> Tensor:
    """(h, w, 3) the known edges about each pixel: their mean energy times the cosine and the sine
    of twice their angle, and that energy. What lies right on the seam may be the hole's rim."""
    down, across = _slopes(picture)
    yy, xx, xy = ((a * b) @ torch.ones(3) for a, b in ((down,) * 2, (across,) * 2, (down, across)))
    sums = torch.dstack([yy - xx, -2 * xy, xx + yy, torch.ones_like(xx)])
    sums = blur(sums * erode(known, 1)[..., None], SUPPORT)
    return sums[..., :3] / (sums[..., 3:] + 1e-6)


def _lines_of(edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of (..., 3) edges: their (..., 2) unit direction, their strength, and from 0 to 1 how much
    they are one straight line."""
    cosine, sine, energy = edges.unbind(-1)
    angle, size = sine.atan2(cosine) / 2, cosine.hypot(sine)
    trust = ramp(size / (energy + 1e-12), *STRAIGHT) * ramp(size.sqrt(), *CONTRAST)
    return torch.stack([angle.sin(), angle.cos()], -1), size.sqrt(), trust


def _lengths(starts: Tensor, ways: Tensor, edges: Tensor, known: Tensor) -> Tensor:
    """(n,) how far lines run on from (n, 2) starts, in those directions."""
    steps = torch.arange(SHORTEST + REACH * known.numel() ** 0.5 / ONWARD)
    points = (starts[:, None] + steps[:, None] * ways[:, None]).round().long()
    along, _, trust = _lines_of(
        edges[points.clamp(min=0).minimum(torch.tensor(known.shape) - 1).unbind(-1)]
    )
    straight = ((along * ways[:, None]).sum(2).abs() > 0.96) & (trust > 0)
    return straight.cumprod(1).sum(1) - SHORTEST


def _slopes(image: Tensor) -> list[Tensor]:
    """Down and across, to a pixel."""
    values = image.numpy()
    return [torch.from_numpy(cv2.Scharr(values, -1, x, 1 - x, scale=1 / 32)) for x in (0, 1)]
