"""For each layer of a key view: what is to be filled, what that continues, and what it may copy."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..image.raster import Shape, erode, nearest, pool, shape_of
from ..render.layers import LEAST_JUMP
from .depth_edges import DepthEdges
from .hidden import Hidden, within_things
from .quilt import Hole

SUBJECT_APART = 10.0
"""Added to the subject's disparity when patches are chosen, so that only it is painted from it."""
FOREIGN = 0.1
"""In sides of the picture: how far beyond the hole behind it a near thing is still no background.
What is left of it there would otherwise grow back into the hole."""
BESIDE = 0.04
"""This close to a depth edge, its far side is background even if it is of the subject."""


def touched(mask: Tensor, cells: Shape) -> Tensor:
    """(h, w) bool: the cells that have any of a finer mask."""
    return pool((mask > 0).byte() * 255, cells) > 0


@dataclass(frozen=True)
class Holes:
    """(h, w) maps of a key view's cells."""

    disparity: Tensor
    subject: Tensor
    margin: Tensor
    outlines: Tensor
    """Boolean, as are the two above: where a depth edge has mixed the picture's colours."""

    def beyond(self) -> Hole:
        """The margin's. Outlines may be copied, since some run on across it."""
        return self._hole(~self.margin, self.margin, ~self.margin, self.disparity, self.subject)

    def middle(self, layer: Hidden, hole: Tensor) -> Hole:
        """It continues only what is as near as the layer."""
        wanted, solid = self._touched(hole), erode(self._touched(layer.present), 1)
        # Away from its hole, the layer's disparity sinks to whatever is farther.
        goal = pool(layer.disparity, shape_of(wanted)).take(nearest(solid)[1])
        alike = (self.disparity - goal).abs() < 2 * LEAST_JUMP * goal.clamp(min=1)
        known = alike & self._inner & ~wanted
        return self._hole(known, wanted, self._inner, goal, self.subject.take(nearest(known)[1]))

    def background(self, hole: Tensor, beyond: Tensor, edges: DepthEdges, side: float) -> Hole:
        """It continues the far sides of the edges, into the hole and the part of the margin that
        `beyond` marks. `side` is the picture's, in pixels of the edges' maps."""
        behind = self._touched(hole)
        beside = (edges.distance < 0) & (edges.distance > -BESIDE * side)
        things = self._touched(within_things(edges, side, FOREIGN * side))
        things |= self.subject & ~self._touched(beside)
        near = self._touched(edges.distance > 0)
        goal = pool(edges.far, shape_of(near)).minimum(self.disparity).where(near, self.disparity)
        wanted = behind | self.margin & self._touched(beyond)
        known = ~(behind | self.margin | things)
        return self._hole(known, wanted, self._inner, goal, torch.zeros_like(near))

    @property
    def _inner(self) -> Tensor:
        return ~(self.margin | self.outlines)

    def _touched(self, mask: Tensor) -> Tensor:
        return touched(mask, shape_of(self.margin))

    def _hole(
        self, known: Tensor, wanted: Tensor, usable: Tensor, goal: Tensor, of_subject: Tensor
    ) -> Hole:
        # A source may be a little nearer than the fill, but not one that the fill passes behind.
        sources = self.disparity.where(known, 1.1 * self.disparity + LEAST_JUMP / 2)
        sources = sources + SUBJECT_APART * self.subject
        return Hole(known, wanted, usable, sources, goal + SUBJECT_APART * of_subject)
