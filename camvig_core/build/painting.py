"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math
from functools import partial

from torch import Tensor

from ..image.raster import Shape, blend, dilate, erode, pool, quantise, ramp, resize, shape_of
from ..progress import CancelCheck
from ..render.layers import Layer, cover_of
from ..threads import together
from .depth_edges import DepthEdges
from .fill import Painter
from .hidden import HiddenLayer, hidden_layers
from .mattes import Mattes
from .unfilled import Unfilled

KEPT_APART = (0.04, 0.08)
"""In the margin, a tear's far side is painted from the background alone, so that a thing that
crosses the border cannot spread over it. That fades out over this range, in shares of the side."""
BUSY_HALO, PLAIN_HALO = 12, 64
"""How many levels a fill may change the rim outside a matte, on a busy and on a plain background.
What it takes away travels with the outline, which is right for a halo and wrong for texture."""
BRIGHTER = 0.2
"""It may brighten the rim by at most this share, since the outline must then darken it again."""
BUSY = 8, 24
"""A background goes from plain to busy as its local contrast rises through these levels."""


def painted_layers(
    view: Unfilled, painter: Painter, check_cancelled: CancelCheck
) -> tuple[Layer, ...]:
    """Return the front layer and the hidden ones, with every hole painted."""
    size, disparity = view.layout.shape, view.disparity
    side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / size[0]

    def analysed() -> tuple[DepthEdges, Mattes, list[HiddenLayer]]:
        edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
        mattes, hidden = together(
            lambda: Mattes.of(view.colour, known, disparity, edges),
            lambda: hidden_layers(disparity, edges, side),
        )
        return edges, mattes, hidden

    check_cancelled()
    margins = partial(painter.filled, view.colour, view.unknown)
    painted, analysis = together(margins, analysed)
    edges, mattes, hidden = analysis
    *middle, background = hidden

    def large(mask: Tensor) -> Tensor:
        return resize(quantise(mask.float()), size)

    def hole_of(layer: HiddenLayer) -> Tensor:
        return large(layer.covered).maximum(mattes.rim * (large(layer.alpha) > 0))

    def unseen(mask: Tensor) -> Tensor:
        """Return a hard mask of all that these pixels, or the outlines' rims, touch."""
        return (large(mask).maximum(mattes.rim) > 0).byte() * 255

    beside = (edges.distance < 0) & ~dilate(background.covered, 1)
    apart = large(beside * (1 - ramp(-edges.distance / side, *KEPT_APART))).minimum(view.unknown)
    things = background.foreign | view.subject & (edges.distance > 0)
    holes = [hole_of(each) for each in hidden]
    check_cancelled()
    behind, between = together(
        lambda: painter.filled(painted, unseen(things) | view.unknown, holes[-1] | apart),
        lambda: [painter.filled(painted, unseen(each.foreign), holes[0]) for each in middle],
    )
    front = blend(painted, behind, apart)

    layers = [Layer(front, mattes.alpha, view.invented, mattes.disparity)]
    for each, hole, fill in zip(hidden, holes, [*between, behind], strict=True):
        check_cancelled()
        colour = blend(front, fill, hole)
        _limit_halo(colour, front, (hole > 0) & (cover_of(layers) == 0), shape_of(disparity))
        layers.append(Layer(colour, large(each.alpha), hole, each.disparity))
    return tuple(layers)


def _limit_halo(fill: Tensor, photo: Tensor, rim: Tensor, shape: Shape) -> None:
    """Keep a fill close to the photo on the rim, where nothing covers it. It changes in place."""
    small = pool(fill, shape)
    busy = ramp((dilate(small, 2) - erode(small, 2)).amax(2).float(), *BUSY)
    where = rim.nonzero(as_tuple=True)
    limit = resize(PLAIN_HALO + busy * (BUSY_HALO - PLAIN_HALO), shape_of(rim))[where][:, None]
    real = photo[where]
    fill[where] = (
        fill[where].clamp(real - limit, real + limit.minimum(BRIGHTER * real)).round().byte()
    )
