"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math

from torch import Tensor

from ..image.raster import dilate, laid_over, pool, quantise, ramp, resize, shape_of
from ..progress import CancelCheck
from ..render.layers import Layer, cover_of
from .depth_edges import DepthEdges
from .fill import Painter
from .hidden import HiddenLayer, hidden_layers
from .mattes import FRINGE, Mattes
from .unfilled import Unfilled

KEPT_APART = (0.04, 0.08)
"""Within the first share of the side from a tear in the margin, its far side is painted from the
background alone, so that a thing that crosses the border cannot spread over it."""
HALO = 16
"""A fill may change the rim outside a matte by this many levels. A larger difference is the
background's own texture, which would otherwise travel with the outline."""


def painted_layers(
    view: Unfilled, painter: Painter, check_cancelled: CancelCheck
) -> tuple[Layer, ...]:
    """Return the front layer and the hidden ones, with every hole painted."""
    size, disparity = view.layout.shape, view.disparity
    side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / size[0]
    edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
    mattes = Mattes.of(view.colour, known, disparity, edges)
    *_, background = hidden = hidden_layers(disparity, edges, side)

    def large(mask: Tensor) -> Tensor:
        return resize(quantise(mask.float()), size)

    def hole_of(layer: HiddenLayer) -> Tensor:
        return large(layer.covered).maximum(mattes.rim * (large(layer.alpha) > 0))

    def unseen(mask: Tensor) -> Tensor:
        """Grow a mask over the fringe of a near thing, which the inpainter would continue."""
        return (large(dilate(mask, round(FRINGE / 2))) > 0).byte() * 255

    check_cancelled()
    front = painter.filled(view.colour, view.unknown)
    beside = (edges.distance < 0) & ~dilate(background.covered, 1)
    apart = large(beside * (1 - ramp(-edges.distance / side, *KEPT_APART))).minimum(view.unknown)
    outlines = pool(mattes.rim, shape_of(disparity)) > 0
    things = background.foreign | outlines | view.subject & (edges.distance > 0)
    check_cancelled()
    behind = painter.filled(front, unseen(things) | view.unknown, hole_of(background) | apart)
    front = laid_over(front, behind, apart)

    layers = [Layer(front, mattes.alpha, view.invented, mattes.disparity)]
    for each in hidden:
        check_cancelled()
        hole = hole_of(each)
        fill = (
            behind
            if each is background
            else painter.filled(front, unseen(each.foreign | outlines), hole)
        )
        colour = laid_over(front, fill, hole)
        rim = ((hole > 0) & (cover_of(layers) == 0)).nonzero(as_tuple=True)
        real = front[rim].short()
        colour[rim] = colour[rim].clamp(real - HALO, real + HALO).byte()
        layers.append(Layer(colour, large(each.alpha), hole, each.disparity))
    return tuple(layers)
