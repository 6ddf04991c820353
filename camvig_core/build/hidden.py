"""The shape of the hidden layers: what continues behind each tear."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..image.raster import (
    blur,
    components,
    dilate,
    erode,
    pool,
    push_pull,
    ramp,
    resize,
    scaled,
    shape_of,
)
from ..render.layers import LEAST_JUMP
from .depth_edges import DepthEdges
from .mattes import CLEARED, GUARD

REACH = 1.2
"""A thing extends this far from its outline, in sides of the picture for a jump of 1."""
STEEPEST_WALL, STEEPEST_GROUND = 1.7, 3.0
"""The background comes nearer by at most this disparity per side of the picture, sideways and
downwards. What rises faster from the foot of a tear stands in front of the background. A
steep side wall may count as such too, and is then continued by the middle layer."""
OUTLINE = 0.12, 0.25
"""The middle layer fades in over this part of the way from a background's far side to its own. It
reaches well past halfway, so that a gap inside a thing does not show what is behind the thing."""
NARROWEST, SHORTEST = 0.02, 0.045
"""The middle layer continues a thing that is this wide, along this length of a tear, in shares of
the picture's side."""
CONTEXT = 0.1
"""A thing is hidden from the inpainter for this share of the side beyond what is painted, or what
is left of it would grow back into the fill."""


@dataclass(frozen=True)
class HiddenLayer:
    """(h, w) maps of one hidden layer."""

    disparity: Tensor
    alpha: Tensor
    covered: Tensor
    """True where the picture shows something nearer, so that the layer must be painted."""
    foreign: Tensor
    """True where the picture shows something that the fill must not continue."""


def hidden_layers(
    disparity: Tensor, edges: DepthEdges, subject: Tensor, side: float
) -> list[HiddenLayer]:
    """Return the background, after a middle layer if some tear's far side is itself a near thing.

    `subject` is a boolean mask, and `side` is the picture's, in pixels. Seen from above, with the
    camera at the bottom:

        wall ─────────╴ ╴ ╴ ╴ ╴ ╴ ╴ ╴ ╴─────────   background, continued behind the body
        body          ─────╴ ╴ ╴ ╴─────            middle layer, continued behind the arm
        arm                ───────

    The body is *raised*: it stands before the background. The parts of it beside the arm are
    *inner* far sides, and the parts of the wall beside the body are outer ones.
    """
    at_tears = edges.far.where(edges.distance.abs() < 1, torch.inf)
    raised = disparity - _lower_envelope(at_tears, side) > LEAST_JUMP
    far_sides = (edges.distance < 0) & (edges.distance > -CLEARED)
    inner = _inner_far_sides(raised, far_sides, edges, side)
    background = _background(disparity, edges, subject, raised, inner, far_sides & ~inner, side)
    if not inner.any():
        return [background]
    return [_middle(disparity, raised, inner, far_sides & ~raised, side), background]


def _background(
    disparity: Tensor,
    edges: DepthEdges,
    subject: Tensor,
    raised: Tensor,
    inner: Tensor,
    outer: Tensor,
    side: float,
) -> HiddenLayer:
    """Continue the outer far sides behind every near thing."""
    outlines = DepthEdges.of(disparity, ~dilate(inner, 2)) if inner.any() else edges
    things = _near_sides(edges, side) | _near_sides(outlines, side)
    things |= raised & _near_sides(edges, side, CONTEXT, -CLEARED)
    surface = blur(_continued(disparity, ~things).minimum(disparity), 1.0)
    covered = things & (disparity - surface > LEAST_JUMP / 2) & ~outer
    foreign = covered | _near_sides(edges, side, CONTEXT)
    foreign |= subject & (
        (edges.distance > 0) | (outlines.distance > 0) | outlines.like_near(disparity)
    )
    return HiddenLayer(surface, torch.ones_like(disparity), covered, foreign)


def _middle(
    disparity: Tensor, raised: Tensor, inner: Tensor, outer: Tensor, side: float
) -> HiddenLayer:
    """Continue the inner far sides behind the things that hide them."""
    surface, tears = _continued(disparity, inner), DepthEdges.of(disparity, dilate(inner, 2))
    nearer = disparity - surface > LEAST_JUMP / 2
    covered = nearer & _near_sides(tears, side / 2)
    # The layer's own outline is hidden. It must run between the inner and the outer far sides.
    between = _continued(inner.float(), inner | outer)
    # The layer must end before it passes in front of the picture, or it would tear there.
    in_front = dilate(surface - disparity > LEAST_JUMP, GUARD)
    within = (covered | (tears.distance.abs() < CLEARED)) & ~in_front
    alpha = ramp(between, *OUTLINE) * ramp(blur(within.float(), 1.5), 0.4, 0.6)
    foreign = (
        nearer & _near_sides(tears, side, CONTEXT)
        | tears.like_near(disparity)
        | ~(raised | covered)
    )
    return HiddenLayer(surface.minimum(disparity), alpha, nearer & (alpha > 0), foreign)


def _inner_far_sides(raised: Tensor, far_sides: Tensor, edges: DepthEdges, side: float) -> Tensor:
    """Return the far sides that belong to a near thing which is broad enough to continue."""
    radius = max(1, round(NARROWEST * side / 2))
    broad = dilate(erode(raised & (edges.distance.abs() > 1), radius), radius)
    found = dilate(broad & far_sides, 2) & far_sides
    labels, statistics = components(found)
    lengths = labels[found & (edges.distance > -1)].bincount(minlength=len(statistics))
    return (lengths > SHORTEST * side)[labels]


def _near_sides(edges: DepthEdges, side: float, more: float = 0, least: float = 0) -> Tensor:
    """Mark the tears' near sides, as far as their things reach and `more` of the side beyond."""
    reach = 2 + side * (more + REACH * (edges.near - edges.far))
    return (edges.distance > least) & (edges.distance < reach)


def _lower_envelope(feet: Tensor, side: float) -> Tensor:
    """Return the highest surface that passes under all the finite `feet` at allowed slopes."""
    for axis, onward in ((0, STEEPEST_GROUND), (1, STEEPEST_WALL)):
        along = (torch.arange(feet.shape[axis]) / side).unsqueeze(1 - axis)
        forward = (feet - onward * along).cummin(axis).values + onward * along
        backward = (feet + STEEPEST_WALL * along).flip(axis).cummin(axis).values.flip(axis)
        feet = forward.minimum(backward - STEEPEST_WALL * along)
    return feet


def _continued(values: Tensor, known: Tensor) -> Tensor:
    """Return the values with a push-pull fill where they are not known."""
    shape = shape_of(values)
    small = scaled(shape, 1 / 2)
    weight = pool(known.float(), small)
    smooth = push_pull(pool(values * known, small) / (weight + 1e-9), (2 * weight).clamp(max=1))
    return values.where(known, resize(smooth, shape))
