"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math

import cv2
import torch
from torch import Tensor

from ..clip import Sketch
from ..image.raster import dilate, laid_over, pool, quantise, ramp, resize, shape_of
from ..progress import CancelCheck
from ..render.layers import Layer, cover_of
from ..render.workers import in_order, worker_count
from .depth_edges import DepthEdges
from .fill import filled
from .hidden import hidden_layers
from .holes import Holes, touched
from .mattes import Mattes
from .sketch import Wish
from .unfilled import Unfilled, cell_of

KEPT_APART = (0.04, 0.08)
"""In sides of the picture: this close to a depth edge in the margin, its far side is painted from
the background alone, so that what crosses the border cannot spread over it."""
HALO_DARKER, HALO_BRIGHTER = 20, 1.2
"""How far a fill may change the rim that an outline has tainted, in levels and as a ratio. A larger
difference is the background's own texture, which would otherwise travel with the outline."""


def painted_layers(
    view: Unfilled, sketch: Sketch | None, check_cancelled: CancelCheck
) -> tuple[Layer, ...]:
    """`sketch` is that of the clip that was generated from the view's picture."""
    size, disparity = view.layout.shape, view.disparity
    cell = cell_of(view.layout.picture)
    cells = size[0] // cell, size[1] // cell
    side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / size[0]
    edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
    check_cancelled()
    mattes = Mattes.of(view.colour, known, disparity, edges)
    *middles, background = hidden = hidden_layers(disparity, edges, side)

    alphas = [resize(each.present.byte() * 255, size) for each in hidden]
    holes = [
        resize(each.covered.byte() * 255, size).maximum(alpha * mattes.tainted)
        for each, alpha in zip(hidden, alphas, strict=True)
    ]
    far_side = (edges.distance < 0) & ~dilate(background.covered, 1)
    apart = quantise(far_side * (1 - ramp(-edges.distance / side, *KEPT_APART)))
    masks = (touched(each, cells) for each in (view.subject, view.unknown, mattes.tainted))
    lacking = Holes(pool(disparity, cells), *masks)

    beyond, behind = (Wish.of(sketch, view.layout.box, cells, x) for x in (False, True))
    jobs = [(lacking.beyond(), beyond)]
    jobs += [(lacking.middle(*each), behind) for each in zip(middles, holes, strict=False)]
    jobs += [(lacking.background(holes[-1], apart, edges, side), behind)]
    check_cancelled()
    fills = []
    for fill in in_order(lambda job: filled(view.colour, *job), jobs, worker_count()):
        check_cancelled()
        fills.append(fill)

    margin = laid_over(fills.pop(0), fills[-1], resize(apart, size))
    front = laid_over(view.colour, margin, _from_seam(view.unknown, cell))
    layers = [Layer(front, mattes.alpha, view.invented, mattes.disparity)]
    for each, alpha, hole, colour in zip(hidden, alphas, holes, fills, strict=True):
        colour = laid_over(front, colour, hole)
        rim = (mattes.tainted & (cover_of(layers) == 0)).nonzero(as_tuple=True)
        real = front[rim].float()
        colour[rim] = colour[rim].clamp(real - HALO_DARKER, real * HALO_BRIGHTER).byte()
        layers.append(Layer(colour, alpha, hole, each.disparity))
    return tuple(layers)


def _from_seam(unknown: Tensor, cell: int) -> Tensor:
    """The fill takes over within a cell of what is known."""
    distance = cv2.distanceTransform(unknown.numpy(), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    return torch.from_numpy(cv2.convertScaleAbs(distance, alpha=255 / (cell + 0.5)))
