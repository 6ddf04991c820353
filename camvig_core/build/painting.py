"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math

from torch import Tensor

from ..image.raster import dilate, laid_over, pool, quantise, ramp, resize, shape_of
from ..progress import CancelCheck
from ..render.layers import Layer, cover_of
from .depth_edges import DepthEdges
from .fill import Painter
from .hidden import hidden_layers, within_things
from .mattes import Mattes
from .unfilled import Unfilled

KEPT_APART = (0.04, 0.08)
"""In sides of the picture: this close to a depth edge in the margin, its far side is painted from
the background alone, so that what crosses the border cannot spread over it."""
HALO_DARKER, HALO_BRIGHTER = 20, 1.2
"""How far a fill may change the rim that an outline has tainted, in levels and as a ratio. A larger
difference is the background's own texture, which would otherwise travel with the outline."""


def painted_layers(
    view: Unfilled, painter: Painter, check_cancelled: CancelCheck
) -> tuple[Layer, ...]:
    size, disparity = view.layout.shape, view.disparity
    side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / size[0]
    edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
    check_cancelled()
    mattes = Mattes.of(view.colour, known, disparity, edges)
    *_, background = hidden = hidden_layers(disparity, edges, side)

    alphas = [resize(each.present.byte() * 255, size) for each in hidden]
    holes = [
        resize(each.covered.byte() * 255, size).maximum(alpha * mattes.tainted)
        for each, alpha in zip(hidden, alphas, strict=True)
    ]
    far_side = (edges.distance < 0) & ~dilate(background.covered, 1)
    apart = quantise(far_side * (1 - ramp(-edges.distance / side, *KEPT_APART)))

    def large(mask: Tensor) -> Tensor:
        return resize(mask.byte() * 255, size)

    def solid(mask: Tensor) -> Tensor:
        return (dilate(mask, round(2 * size[0] / len(disparity))) > 0).byte() * 255

    check_cancelled()
    margin = painter.filled(view.colour, view.unknown)
    things = within_things(edges, side, 0.1 * side)
    hole = solid(holes[-1] | large(things)) | view.unknown
    check_cancelled()
    behind = painter.filled(margin, hole, holes[-1] | resize(apart, size) & view.unknown)
    front = laid_over(margin, behind, resize(apart, size).minimum(view.unknown))
    check_cancelled()
    fills = [
        painter.filled(front, solid(each | large(~background.covered)), each) for each in holes[:-1]
    ] + [behind]
    layers = [Layer(front, mattes.alpha, view.invented, mattes.disparity)]
    for each, alpha, hole, colour in zip(hidden, alphas, holes, fills, strict=True):
        colour = laid_over(front, colour, hole)
        rim = (mattes.tainted & (cover_of(layers) == 0)).nonzero(as_tuple=True)
        real = front[rim].float()
        colour[rim] = colour[rim].clamp(real - HALO_DARKER, real * HALO_BRIGHTER).byte()
        layers.append(Layer(colour, alpha, hole, each.disparity))
    return tuple(layers)
