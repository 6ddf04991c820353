"""Everything that one anchor can show: its picture, a margin around it and a layer behind it.

The fill is painted once, in the picture's own space, so it stays put from frame to frame.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..raster import (
    Shape,
    blur,
    centres,
    dilate,
    pool,
    ramp,
    resize,
    sample,
    shape_of,
    spread,
    spread_sideways,
)
from .fill import extend, fill
from .matching import Hole
from .rays import Camera, Rays
from .relief import CLIFF, Relief
from .view import Box, View

CELLS = 128
"""Patches are matched on about this many cells to a side of the picture."""
MAX_MARGIN = 0.8
"""As a share of the picture's long side."""


@dataclass(frozen=True)
class Layout:
    """Where a picture lies on its canvas, in pixels."""

    picture: Shape
    margins: tuple[int, int, int, int]
    """Left, right, top and bottom."""
    cell: int

    @classmethod
    def around(cls, picture: Shape, boxes: list[Box]) -> "Layout":
        """The smallest canvas of whole cells that holds the picture and the boxes."""
        height, width = picture
        cell = max(1, round(max(math.sqrt(height * width), max(picture) / 3) / CELLS))
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        overs = -min(lefts), max(rights) - 1, -min(tops), max(bottoms) - 1
        left, right, top, bottom = (
            cell
            * (2 + math.ceil(min(over * side, MAX_MARGIN * max(picture)) / cell))
            * (over > 1e-5)
            for over, side in zip(overs, (width, width, height, height), strict=True)
        )
        return cls(picture, (left, right + -width % cell, top, bottom + -height % cell), cell)

    @property
    def shape(self) -> Shape:
        left, right, top, bottom = self.margins
        return self.picture[0] + top + bottom, self.picture[1] + left + right

    @property
    def box(self) -> Box:
        """The canvas, in fractions of the picture."""
        (left, right, top, bottom), (height, width) = self.margins, self.picture
        return -left / width, -top / height, 1 + right / width, 1 + bottom / height


@dataclass(frozen=True)
class Sketch:
    """What is known of a canvas before it is filled."""

    pixels: Tensor
    known: Tensor
    invented: Tensor
    """Both (H, W), like the (H, W, 3) pixels."""
    nearness: Tensor
    """(h, w), already continued over the whole canvas."""

    @classmethod
    def of_photo(cls, photo: Tensor, nearness: Tensor, layout: Layout) -> "Sketch":
        left, top, right, bottom = layout.box
        height, width = shape_of(nearness)
        x, y = centres(
            (round(height * (bottom - top)), round(width * (right - left))), photo.device
        )
        points = torch.stack([left + x * (right - left), top + y * (bottom - top)])
        outside = (points - 0.5).abs().amax(0) - 0.5
        known = F.pad(torch.ones_like(photo[..., 0]), layout.margins)
        # Cliffs run straight on and die down slowly. One that ended at once would leave a hole.
        straight = sample(nearness, points, "nearest")
        smooth = spread_sideways(straight, outside < 0).clamp(min=0)
        wide = torch.lerp(straight, smooth, ramp(outside, 0, 0.12))
        return cls(F.pad(photo, (0, 0, *layout.margins)), known, 1 - known, wide)


@dataclass(frozen=True)
class Canvas:
    camera: Camera
    relief: Relief
    front: Tensor
    back: Tensor
    """(H, W, 3) on the relief's visible surface, and on its hidden one."""
    invented: Tensor
    """(H, W) 1 where `front` is not the photo's own."""

    @classmethod
    def paint(
        cls, sketch: Sketch, camera: Camera, cell: int, clip: list[View], tint: Tensor, gap: float
    ) -> "Canvas":
        """`clip` holds the views of the generated frames whose (17, 16, 16, 3) `tint` this is.
        `gap` is the widest gap that a step of 1 in nearness opens, as a share of the width."""
        size = shape_of(sketch.known)
        cells = size[0] // cell, size[1] // cell
        nearness, known = resize(sketch.nearness, cells), pool(sketch.known, cell) > 0.999
        shade = _tint_on(nearness, ~known, None, camera, clip, tint)
        back = front = extend(sketch.pixels, sketch.known, nearness, shade)
        relief = Relief.of(sketch.nearness, resize(front, shape_of(sketch.nearness)))

        def largest(values: Tensor) -> Tensor:
            radius = math.ceil(values.shape[0] / cells[0] / 2)
            return sample(dilate(values, radius), centres(cells, values.device))

        # With a rim, because an outline's own colour bleeds a little into the background.
        in_front = dilate(relief.in_front(), 2)
        step, covered = largest(relief.top - relief.under), largest(in_front) > 0
        if gap > 0 and step.any() and not covered.all():
            wanted, hidden = covered & _within(step * gap * cells[1]), resize(relief.hidden, cells)
            shade = _tint_on(hidden, nearness - hidden > CLIFF, relief, camera, clip, tint)
            hole = Hole(~covered, wanted, known & (step == 0), largest(relief.nearness), hidden)
            share = resize(blur(dilate(in_front, 1), 1.2), size) * resize(
                dilate(wanted.float(), 1), size
            )
            back = torch.lerp(front, fill(front, hole, shade), share[..., None])
        return cls(camera, relief, front, back, sketch.invented)


def _within(reach: Tensor) -> Tensor:
    """Cells that lie within some cell's reach of it, give or take a few."""
    reach = torch.where(reach > 0, reach + 3, 0.0)
    for _ in range(min(math.ceil(float(reach.max())), max(reach.shape))):
        reach = torch.maximum(reach, dilate(reach, 1) - 1)
    return reach > 0


def _tint_on(
    nearness: Tensor,
    unknown: Tensor,
    cover: Relief | None,
    camera: Camera,
    clip: list[View],
    tint: Tensor,
) -> Tensor:
    """(h, w, 3) tint of a layer's cells: its mean over the generated frames that reveal them."""
    points = centres(shape_of(nearness), nearness.device)
    total, weight = nearness.new_zeros(*nearness.shape, 3), torch.zeros_like(nearness)
    for index in range(len(clip) - 1, 0, -4):
        view = clip[index]
        onward = Rays.cast(camera, points, view.camera)
        static = onward.at(nearness / (onward.forward + nearness * onward.advance).clamp(min=0.05))
        seen = static
        if view.warp is not None:
            for _ in range(3):
                seen = static - sample(view.warp, seen).movedim(-1, 0)
        shown = ((seen - 0.5).abs().amax(0) < 0.5).float()
        if cover is not None:
            rays = View(view.camera).rays(centres((48, 48), points.device), camera)
            trace = cover.trace(rays)
            opened = 1 - cover.cover(rays.at(trace.top), trace.top)
            shown *= sample(opened, static)
        total += sample(tint[index], seen) * shown[..., None]
        weight += shown
    mean = spread(total / weight.clamp(min=1e-6)[..., None], weight.clamp(max=1) * unknown)
    from_seam = ramp(blur(unknown.float(), 7.0), 0.5, 1) * unknown
    return blur(mean, 1.5) * from_seam[..., None]
