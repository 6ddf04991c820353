"""A nearness map cut at its cliffs into the surfaces that a moved camera can see."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..raster import blur, dilate, erode, ramp, resize, sample, scaled, shape_of, spread
from .matte import FRINGE, fringe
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


def _behind(under: Tensor, drop: Tensor) -> Tensor:
    """The background's nearness. `drop` is the height of a cliff nearby, and 0 elsewhere."""
    if not drop.any():
        return under
    shape = shape_of(under)
    small = scaled(shape, 1 / 3)

    def continued(trust: Tensor, gain: float) -> Tensor:
        weight = resize(trust, small)
        return spread(
            resize(under * trust, small) / weight.clamp(min=1e-9), (gain * weight).clamp(max=1)
        )

    # Each cliff has its own far side right behind it. Deeper in, only tall ones open gaps.
    beside = blur(dilate(resize((drop > 0).float(), small), 5), 2)
    background = torch.lerp(
        continued(ramp(drop, 0, 0.5) ** 2, 1),
        continued((drop > 0).float(), 3),
        ramp(beside, 0, 0.5),
    )
    return blur(torch.minimum(resize(background, shape), under), 1.5)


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
    """(h, w, 4) `nearness` with antialiased cliffs, `under`, `top` and the fringe's matte."""

    @classmethod
    def of(cls, nearness: Tensor, colours: Tensor) -> "Relief":
        """From (h, w) nearness and the (h, w, 3) picture on it."""
        high, low = dilate(nearness, 1), erode(nearness, 1)
        cliffs = (step_height(nearness, 1) > CLIFF * low.clamp(min=1)).float()
        peak = dilate(high * cliffs, OVERHANG - 1)
        foot = erode(torch.where(cliffs > 0, low, high.max()), OVERHANG - 1)
        least = ((peak - foot) / 4).clamp(min=CLIFF / 2)
        top = torch.where(peak - nearness > least, peak, nearness)
        under = torch.where(nearness - foot > least, foot, nearness)
        walls = (dilate(under, 1) - erode(under, 1) > CLIFF) * dilate(top - under, 2).gt(0).float()
        # The fill needs a wider strip of each far side to go on.
        rise, fall = dilate(peak, 2 * OVERHANG) - nearness, nearness - erode(foot, 2 * OVERHANG)
        hidden = _behind(
            under, torch.maximum(top - under, rise * (rise > (2 * fall).clamp(min=CLIFF)))
        )

        brink = blur(high * cliffs, FRINGE / 2) / blur(cliffs, FRINGE / 2).clamp(min=1e-9)
        far = (brink - nearness > 2 * CLIFF).float()
        matte = fringe(colours, (under < nearness).float(), far)
        top = torch.where(dilate(matte, OVERHANG) * far > 0.05, brink, top)

        soft = torch.lerp(nearness, blur(nearness, 0.8), dilate(cliffs, 1))
        outline = torch.stack([soft, under, top, matte], -1)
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
        under = top.flatten().scatter(0, chosen, torch.lerp(second, third, behind))
        return Trace(top, under.view_as(top))

    def cover(self, points: Tensor, top: Tensor) -> Tensor:
        """How much of a pixel the top candidate fills, given where it lies and how near."""
        surface, foot, _, matte = sample(self.outline, points).unbind(-1)
        solid = 1 - ramp((top - surface) / (top - foot).clamp(min=CLIFF), 0.25, 0.75)
        return torch.maximum(solid, matte)

    def in_front(self) -> Tensor:
        """(h, w) 1 where the picture does not show the hidden surface."""
        return ((self.nearness - self.hidden > CLIFF) | (self.outline[..., 3] > 0.1)).float()

    def unseen(self, points: Tensor, under: Tensor) -> tuple[Tensor, Tensor]:
        """How far the photo's surface stood in front of the second candidate: exactly, and with
        the overhang."""
        surface, _, top, _ = sample(self.outline, points).unbind(-1)
        return surface - under, top - under
