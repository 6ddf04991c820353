"""From what is known of a key view to its layers. Fills are painted once, so they hold still."""

import math

import cv2
import torch
from torch import Tensor

from ..camera.pinhole import Rays
from ..progress import Pulse
from ..raster import Shape, pool, resize, shape_of
from ..render.layers import LEAST_JUMP, Layer
from .depth_edges import DepthEdges
from .fill import filled, laid_over
from .hidden import hidden_layers
from .matching import Hole
from .mattes import Mattes
from .sketch import Sketch, cell_of
from .tint import tint_on


def painted_layers(sketch: Sketch, clip: Rays, tint: Tensor, pulse: Pulse) -> tuple[Layer, ...]:
    """`clip` has the rays, in the canvas, of the generated frames whose `tint` this is."""
    size, disparity, cell = sketch.layout.shape, sketch.disparity, cell_of(sketch.layout.picture)
    cells = size[0] // cell, size[1] // cell
    side = math.sqrt(math.prod(sketch.layout.picture)) * len(disparity) / size[0]
    edges = DepthEdges.of(disparity)
    pulse()
    mattes = Mattes.of(
        sketch.colour, pool(sketch.unknown, shape_of(disparity)) == 0, disparity, edges
    )
    *middles, background = hidden = hidden_layers(disparity, edges, side)

    def touched(mask: Tensor) -> Tensor:
        return pool((mask > 0).byte() * 255, cells) > 0

    def fill(known: Tensor, wanted: Tensor, goal: Tensor) -> Tensor:
        hole = Hole(known, wanted, known & ~outlines, shown, goal)
        return filled(sketch.colour, hole, tint_on(goal, ~known, clip, tint), pulse)

    # A hidden layer also replaces the rim that the near side's colour has tainted.
    holes = [
        _full_size(each.covered, size).maximum(
            mattes.tainted * (_full_size(each.present, size) > 0)
        )
        for each in hidden
    ]
    margin, outlines = touched(sketch.unknown), touched(mattes.tainted)
    shown, behind = pool(disparity, cells), touched(holes[-1])
    colours = [fill(~(behind | margin), behind | margin, pool(background.disparity, cells))]
    for layer, hole in zip(middles, holes, strict=False):
        goal, wanted = pool(layer.disparity, cells), touched(hole)
        alike = (shown - goal).abs() < 2 * LEAST_JUMP * goal.clamp(min=1)
        colours.insert(0, fill(alike & ~(wanted | margin), wanted, goal))

    # What stands in front goes on into the margin by itself, and stays out of the background.
    beyond = laid_over(colours[-1], fill(~margin, margin & behind, shown), holes[-1])
    front = laid_over(sketch.colour, beyond, _from_seam(sketch.unknown, cell))
    return (
        Layer(front, mattes.alpha, sketch.invented, mattes.disparity),
        *(
            Layer(
                laid_over(front, colour, hole), _full_size(each.present, size), hole, each.disparity
            )
            for each, hole, colour in zip(hidden, holes, colours, strict=True)
        ),
    )


def _full_size(mask: Tensor, size: Shape) -> Tensor:
    return resize(mask.byte() * 255, size)


def _from_seam(unknown: Tensor, cell: int) -> Tensor:
    """The fill takes over within a cell or two of what is known."""
    distance = cv2.distanceTransform(unknown.numpy(), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    return torch.from_numpy(cv2.convertScaleAbs(distance, alpha=255 / (1.5 * cell + 0.5)))
