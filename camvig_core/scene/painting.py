"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math

import cv2
import torch
from torch import Tensor

from ..clip import Sketch
from ..progress import Pulse
from ..raster import dilate, laid_over, nearest, pool, quantise, ramp, resize, shape_of
from ..render.layers import LEAST_JUMP, Layer, cover_of
from .depth_edges import DepthEdges
from .fill import filled
from .hidden import hidden_layers
from .matching import Hole
from .mattes import Mattes
from .sketch import Wish
from .unfilled import Unfilled, cell_of

KEPT_APART = (0.04, 0.08)
"""In sides of the picture: this close to a depth edge in the margin, its far side is painted from
the background alone, so that what crosses the border cannot spread over it."""
SUBJECT_APART = 10.0
"""Added to the subject's disparity when patches are chosen, so that only it is painted from it."""
HALO_DARKER, HALO_BRIGHTER = 20, 1.2
"""How far a fill may change the rim that an outline has tainted, in levels and as a ratio. A larger
difference is the background's own texture, which would otherwise travel with the outline."""


def painted_layers(view: Unfilled, sketch: Sketch | None, pulse: Pulse) -> tuple[Layer, ...]:
    """`sketch` is that of the clip that was generated from the view's picture."""
    size, disparity, cell = (
        view.layout.shape,
        view.disparity,
        cell_of(view.layout.picture),
    )
    cells = size[0] // cell, size[1] // cell
    side = math.sqrt(math.prod(view.layout.picture)) * len(disparity) / size[0]
    edges, known = DepthEdges.of(disparity), pool(view.unknown, shape_of(disparity)) == 0
    pulse()
    mattes = Mattes.of(view.colour, known, disparity, edges)
    *middles, background = hidden = hidden_layers(disparity, edges, side)

    def touched(mask: Tensor) -> Tensor:
        return pool((mask > 0).byte() * 255, cells) > 0

    def fill(
        known: Tensor, wanted: Tensor, goal: Tensor, of_subject: Tensor | bool, wish: Wish
    ) -> Tensor:
        pulse()
        sources, sought = shown + SUBJECT_APART * subject, goal + SUBJECT_APART * of_subject
        hole = Hole(known, wanted, known & ~outlines, sources, sought)
        return filled(view.colour, hole, wish)

    beyond_wish, behind_wish = (Wish.of(sketch, view.layout.box, cells, x) for x in (False, True))
    alphas = [resize(each.present.byte() * 255, size) for each in hidden]
    holes = [
        resize(each.covered.byte() * 255, size).maximum(alpha * mattes.tainted)
        for each, alpha in zip(hidden, alphas, strict=True)
    ]
    margin, outlines, behind = map(touched, (view.unknown, mattes.tainted, holes[-1]))
    shown, subject, fills = pool(disparity, cells), touched(view.subject), []
    for middle, hole in zip(middles, holes, strict=False):
        goal, wanted = pool(middle.disparity, cells), touched(hole)
        alike = (shown - goal).abs() < 2 * LEAST_JUMP * goal.clamp(min=1)
        beside = alike & ~(wanted | margin)
        fills.append(fill(beside, wanted, goal, subject.take(nearest(beside)[1]), behind_wish))
    far_side = (edges.distance < 0) & ~dilate(background.covered, 1)
    apart = quantise(far_side * (1 - ramp(-edges.distance / side, *KEPT_APART)))
    wanted = behind | margin & touched(apart)
    fills.append(
        fill(~(behind | margin), wanted, pool(background.disparity, cells), False, behind_wish)
    )

    beyond = laid_over(
        fill(~margin, margin, shown, subject, beyond_wish), fills[-1], resize(apart, size)
    )
    front = laid_over(view.colour, beyond, _from_seam(view.unknown, cell))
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
