"""The shape of what lies behind the depth edges."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..image.raster import blur, dilate, pool, push_pull, resize, scaled, shape_of
from ..render.layers import LEAST_JUMP
from .depth_edges import DepthEdges
from .mattes import CLEARED, GUARD

REACH = 1.2
"""A thing extends this far from its outline, in sides of the picture for a jump of 1."""
STEEPEST, STEEPEST_GROUND = 1.2, 3.0
"""Disparity to a side of the picture. What rises faster from a far side stands in front of it.
Ground comes closer down the picture faster than anything does sideways."""
INNER = 0.05
"""A far side that stands this much above such slopes gets a middle layer."""
_FEWEST_PIXELS = 30


@dataclass(frozen=True)
class Hidden:
    """(h, w) maps of one hidden layer."""

    disparity: Tensor
    present: Tensor
    covered: Tensor
    """Where the picture shows something nearer."""


def hidden_layers(disparity: Tensor, edges: DepthEdges, side: float) -> list[Hidden]:
    """The background, after a middle layer if the far side of some edge is not background: the
    body behind an arm. `side` is the picture's, in pixels."""
    lowest = _slopes_from(edges.far.where(edges.distance.abs() < 1, torch.inf), side)
    inner = edges.far - lowest > INNER
    within = within_things(edges, side)
    unknown = within | (disparity - lowest > INNER) & (edges.distance > -CLEARED) & inner
    layers = []
    far_side = inner & (edges.distance < 0) & (edges.distance > -CLEARED)
    if far_side.sum() > _FEWEST_PIXELS:
        unknown |= within_things(DepthEdges.of(disparity, ~inner), side)
        covered = inner & within
        middle = _continued(disparity, far_side)
        # Where a tear ends, the front is clear right up to the far side's border, and would crack.
        beside = dilate(far_side, GUARD) & ((middle - disparity).abs() < LEAST_JUMP)
        present = far_side | covered | beside & (edges.distance > GUARD)
        layers.append(Hidden(middle.minimum(disparity), present, covered))
    background = blur(_continued(disparity, ~unknown).minimum(disparity), 1.0)
    covered = unknown & (disparity - background > LEAST_JUMP / 2)
    return [*layers, Hidden(background, torch.ones_like(covered), covered)]


def within_things(edges: DepthEdges, side: float, beyond: float = 2) -> Tensor:
    """(h, w) bool: the near sides of the edges, to their reach and `beyond` pixels further."""
    reach = beyond + REACH * side * (edges.near - edges.far)
    return (edges.distance > 0) & (edges.distance < reach)


def _slopes_from(feet: Tensor, side: float) -> Tensor:
    """The highest that a surface could be which rises from all the finite `feet`."""
    for axis, onward in ((0, STEEPEST_GROUND), (1, STEEPEST)):
        along = (torch.arange(feet.shape[axis]) / side).unsqueeze(1 - axis)
        forward = (feet - onward * along).cummin(axis).values + onward * along
        backward = (feet + STEEPEST * along).flip(axis).cummin(axis).values.flip(axis)
        feet = forward.minimum(backward - STEEPEST * along)
    return feet


def _continued(disparity: Tensor, known: Tensor) -> Tensor:
    shape = shape_of(disparity)
    small = scaled(shape, 1 / 2)
    weight = pool(known.float(), small)
    smooth = push_pull(pool(disparity * known, small) / (weight + 1e-9), (2 * weight).clamp(max=1))
    return disparity.where(known, resize(smooth, shape))
