"""A nearness map cut at its cliffs into the surfaces that a moved camera can see."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .raster import blur, dilate, erode, ramp, resize, sample, shape_of, shrunk, spread
from .rays import Rays

OVERHANG = 4
"""Pixels by which each side of a cliff is continued past it."""
CLIFF = 0.06
"""The smallest step in nearness that tears open. Smaller ones stretch."""


def step_height(nearness: Tensor, radius: int) -> Tensor:
    """The jump within `radius` pixels. A slope gives 0, however steep: its range doubles with the
    radius, and a jump's does not."""
    inner, outer = (dilate(nearness, r) - erode(nearness, r) for r in (radius, 2 * radius))
    return (2 * inner - outer).clamp(min=0)


@dataclass(frozen=True)
class Trace:
    """Two candidates for what each ray sees. They differ only near outlines and behind them."""

    top: Tensor
    under: Tensor


@dataclass(frozen=True)
class Relief:
    """(h, w) maps of nearness.

    `top` overhangs every cliff and `under` is cut back from it, so neither has a break at the
    outline itself. Both can be traced coarsely, and `cover` then draws the outline at full size.
    """

    nearness: Tensor
    top: Tensor
    under: Tensor
    hidden: Tensor
    """The background, continued from the far side of the cliffs behind what stands in front."""
    walls: Tensor
    """1 on the cliffs of `under`: a ray that ends there has really passed behind something."""
    outline: Tensor
    """(h, w, 4) `nearness` with antialiased cliffs, `under`, `top` and `hidden`, to read at once."""

    @classmethod
    def of(cls, nearness: Tensor) -> "Relief":
        high, low = dilate(nearness, 1), erode(nearness, 1)
        cliffs = (step_height(nearness, 1) > CLIFF * low.clamp(min=1)).float()
        peak = dilate(high * cliffs, OVERHANG - 1)
        foot = erode(torch.where(cliffs > 0, low, high.max()), OVERHANG - 1)
        least = ((peak - foot) / 4).clamp(min=CLIFF / 2)
        top = torch.where(peak - nearness > least, peak, nearness)
        under = torch.where(nearness - foot > least, foot, nearness)
        walls = (dilate(under, 1) - erode(under, 1) > CLIFF) * dilate(top - under, 2).gt(0).float()

        # A tall cliff opens a wide gap, so it has more say in what lies behind than a low one.
        trust = ramp(top - under, 0, 0.4) ** 2 * (nearness - foot <= least)
        small = shrunk(shape_of(nearness), max(nearness.shape) / 3)
        weight = resize(trust, small)
        background = spread(resize(under * trust, small) / weight.clamp(min=1e-9), weight)
        hidden = torch.minimum(resize(background, shape_of(nearness)), under)
        hidden = blur(hidden, 1.5) if trust.any() else nearness
        soft = torch.lerp(nearness, blur(nearness, 0.8), dilate(cliffs, 1))
        outline = torch.stack([soft, under, top, hidden], -1)
        return cls(nearness, top, under, hidden, blur(walls, 0.7), outline)

    def trace(self, rays: Rays) -> Trace:
        top = rays.hit(self.top, 1.5 * OVERHANG)
        _, below, above, _ = sample(self.outline, rays.at(top)).unbind(-1)
        unsure = dilate(torch.maximum(above - below, (above - top).abs()), 1) > CLIFF / 4
        chosen = unsure.flatten().nonzero()[:, 0]
        few = rays[chosen]
        second = few.hit(self.under, 1.5 * OVERHANG)
        behind = ramp(sample(self.walls, few.at(second)), 0.1, 0.6)
        third = torch.minimum(few.hit(self.hidden, 4 * OVERHANG), second)
        under = top.flatten().index_copy(0, chosen, torch.lerp(second, third, behind))
        return Trace(top, under.view_as(top))

    def cover(self, points: Tensor, top: Tensor) -> Tensor:
        """How much of a pixel the top candidate fills, given where it lies and how near."""
        surface, foot, _, _ = sample(self.outline, points).unbind(-1)
        return 1 - ramp((top - surface) / (top - foot).clamp(min=CLIFF), 0.25, 0.75)

    def unseen(self, points: Tensor, under: Tensor) -> tuple[Tensor, Tensor]:
        """How far the photo's surface stood in front of the second candidate: exactly, and with
        the overhang."""
        surface, _, top, _ = sample(self.outline, points).unbind(-1)
        return surface - under, top - under
