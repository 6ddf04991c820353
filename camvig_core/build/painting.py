"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math
from dataclasses import dataclass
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
    check_cancelled()
    painted, behind = together(
        partial(painter.filled, view.colour, view.unknown), partial(_Behind.of, view, painter)
    )
    front = blend(painted, behind.fills[-1], behind.apart)
    layers = [Layer(front, behind.mattes.alpha, view.invented, behind.mattes.disparity)]
    for each, hole, fill in zip(behind.layers, behind.holes, behind.fills, strict=True):
        check_cancelled()
        colour = blend(front, fill, hole)
        _limit_halo(colour, front, (hole > 0) & (cover_of(layers) == 0), shape_of(view.disparity))
        layers.append(Layer(colour, _large(each.alpha, view), hole, each.disparity))
    return tuple(layers)


@dataclass(frozen=True)
class _Behind:
    """What lies behind the front layer. It is painted from the known pixels alone."""

    mattes: Mattes
    layers: list[HiddenLayer]
    holes: list[Tensor]
    fills: list[Tensor]
    """For each hidden layer, where it is painted, and the picture with that painted."""
    apart: Tensor
    """Where the front layer takes the background's fill. See `KEPT_APART`."""

    @classmethod
    def of(cls, view: Unfilled, painter: Painter) -> "_Behind":
        disparity = view.disparity
        side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / view.layout.shape[0]
        edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
        mattes, layers = together(
            lambda: Mattes.of(view.colour, known, disparity, edges),
            lambda: hidden_layers(disparity, edges, view.subject, side),
        )
        holes = [
            _large(each.covered, view).maximum(mattes.rim * (_large(each.alpha, view) > 0))
            for each in layers
        ]
        *middle, background = layers
        beside = (edges.distance < 0) & ~dilate(background.covered, 1)
        apart = _large(beside * (1 - ramp(-edges.distance / side, *KEPT_APART)), view)
        apart = apart.minimum(view.unknown)

        def filled(foreign: Tensor, needed: Tensor) -> Tensor:
            """Paint with all hidden that the foreign pixels, or the outlines' rims, touch."""
            unseen = (_large(foreign, view).maximum(mattes.rim) > 0).byte() * 255
            return painter.filled(view.colour, unseen | view.unknown, needed)

        last, fills = together(
            lambda: filled(background.foreign, holes[-1] | apart),
            lambda: [filled(each.foreign, holes[0]) for each in middle],
        )
        return cls(mattes, layers, holes, [*fills, last], apart)


def _large(mask: Tensor, view: Unfilled) -> Tensor:
    return resize(quantise(mask.float()), view.layout.shape)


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
