"""Draw canvases from a view. Geometry is traced on a coarse grid, and outlines at full size."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..raster import Shape, blur, centres, dilate, ramp, resize, sample, shape_of
from .canvas import Canvas
from .rays import Rays
from .relief import CLIFF
from .view import View

TRACED_SIDE = 192
FADE = (0.5, 0.8)
"""Over this distance from its anchor a canvas gives way: it would be seen too far from the side."""
FEATHER = 0.02


@dataclass(frozen=True)
class Drawing:
    pixels: Tensor
    """(H, W, 3), which may overshoot 0..1."""
    revealed: Tensor


@dataclass(frozen=True)
class Grid:
    """Points every `step` pixels of a frame, with one more all round to interpolate towards."""

    frame: Shape
    step: int
    points: Tensor

    @classmethod
    def over(cls, frame: Shape, device: torch.device) -> "Grid":
        step = max(1, round(max(math.sqrt(frame[0] * frame[1]), max(frame) / 3) / TRACED_SIDE))
        y, x = ((torch.arange(-1, -(-side // step) + 1) + 0.5) * step / side for side in frame)
        return cls(frame, step, torch.stack(torch.meshgrid(x, y, indexing="xy")).to(device))

    def enlarge(self, values: Tensor) -> Tensor:
        """(H, W) from a value at each point."""
        (rows, columns), (height, width), step = shape_of(values), self.frame, self.step
        return resize(values, (rows * step, columns * step))[step:, step:][:height, :width]

    def pixels_of(self, marked: Tensor) -> tuple[Tensor, Tensor]:
        """Flat indices of the pixels around marked points, and their (2, n) place in the grid."""
        corners = marked[1:-1, 1:-1].nonzero() * self.step
        within = torch.arange(self.step, device=marked.device)
        y = (corners[:, :1] + within).clamp(max=self.frame[0] - 1)[:, :, None]
        x = (corners[:, 1:] + within).clamp(max=self.frame[1] - 1)[:, None]
        rows, columns = shape_of(marked)
        place = ((x + 0.5) / self.step + 1) / columns, ((y + 0.5) / self.step + 1) / rows
        return (y * self.frame[1] + x).flatten(), torch.stack(
            torch.broadcast_tensors(*place)
        ).flatten(1)


def draw(canvas: Canvas, rays: Rays, grid: Grid) -> Drawing:
    """One canvas, along the rays through the grid's points."""
    relief = canvas.relief
    trace = relief.trace(rays)
    on_top = rays.at(trace.top)
    points = torch.stack([grid.enlarge(axis) for axis in on_top])
    front, back = canvas.front, canvas.back
    # A canvas that is drawn much smaller than it was painted would shimmer.
    shrink = float(on_top[0, ::8].diff().abs().median()) * front.shape[1] / grid.step
    if shrink > 1.5:
        front, back = (blur(layer, min(0.45 * (shrink - 1.3), 4)) for layer in (front, back))
    pixels, revealed = sample(front, points, "bicubic"), sample(canvas.invented, points)

    speed = rays.pixels_per_nearness(canvas.front)
    parted = dilate((trace.top - trace.under).abs() * speed, 1) > 0.05
    chosen, place = grid.pixels_of(parted)
    on_under = torch.dstack([*rays.at(trace.under), trace.under, speed])
    x, y, under, speed = sample(on_under, place).T.contiguous()
    points = points.flatten(1).index_select(1, chosen)
    cover = relief.cover(points, sample(trace.top, place))

    open_ = (cover < 1).nonzero()[:, 0]
    chosen, cover, x, y, under, speed = (
        part.index_select(0, open_) for part in (chosen, cover, x, y, under, speed)
    )
    points = torch.stack([x, y])
    depth, overhang = relief.unseen(points, under)
    occluded = ramp(depth / overhang.clamp(min=CLIFF), 0.25, 0.75)
    # The fill fades in as the gap opens, so nothing pops; slowest where it replaces a real rim.
    unseen = ramp(overhang, CLIFF / 2, CLIFF) * ramp(overhang * speed, 0, 12 - 10 * occluded)
    behind = torch.lerp(
        sample(front, points, "bicubic"),
        sample(back, points, "bicubic"),
        unseen[:, None],
    )
    invented = torch.maximum(sample(canvas.invented, points), occluded * unseen)
    for image, values, share in ((pixels, behind, cover[:, None]), (revealed, invented, cover)):
        flat = image.flatten(0, 1)
        flat[chosen] = torch.lerp(values, flat.index_select(0, chosen), share)
    return Drawing(pixels, revealed)


def shares(canvases: list[Canvas], view: View, points: Tensor) -> list[tuple[Canvas, Tensor]]:
    """The canvases that the view sees, and how much each of them gives to the points.

    The earliest canvas that holds a point draws it, so a frame depends on its pose alone.
    """
    small = centres((48, 48), points.device)
    left, found = torch.ones_like(small[0]), []
    for canvas in canvases:
        distance = (view.camera.pose[:3, 3] - canvas.camera.pose[:3, 3]).norm()
        fade = 1 - float(ramp(distance, *FADE))
        rays = view.rays(small, canvas.camera)
        if fade == 0 or rays.forward.max() <= 0:
            continue
        inset = 0.5 - (rays.at(rays.hit(canvas.relief.top, 24)) - 0.5).abs().amax(0)
        share = left * fade * ramp(inset, 0, FEATHER) * (rays.forward > 0.01)
        if share.any():
            found.append((canvas, sample(share, points)))
            left = left - share
        if left.max() < 1e-4:
            break
    return found


def compose(canvases: list[Canvas], home: Canvas, view: View, grid: Grid) -> Drawing:
    """All the canvases together. `home`, the one painted for this view, takes what is left."""
    others = [] if len(canvases) == 1 else shares(canvases, view, grid.points)
    others = [(canvas, share) for canvas, share in others if canvas is not home]
    whole = draw(home, view.rays(grid.points, home.camera), grid)
    total = 1 - sum((share for _, share in others), torch.zeros_like(grid.points[0]))
    for canvas, share in others:
        part = draw(canvas, view.rays(grid.points, canvas.camera), grid)
        total = total + share
        weight = grid.enlarge(share / total.clamp(min=1e-6)).clamp(0, 1)
        whole.pixels.lerp_(part.pixels, weight[..., None])
        whole.revealed.lerp_(part.revealed, weight)
    return whole


def survey(canvases: list[Canvas], view: View, points: Tensor) -> tuple[Tensor, Tensor]:
    """Nearness to the view's own camera at (2, h, w) points, and how fully canvases hold them."""
    nearness, most, held = (torch.zeros_like(points[0]) for _ in range(3))
    for canvas, share in shares(canvases, view, points):
        rays = view.rays(points, canvas.camera)
        trace = canvas.relief.trace(rays)
        on_top = canvas.relief.cover(rays.at(trace.top), trace.top) > 0.5
        seen = rays.seen_nearness(torch.where(on_top, trace.top, trace.under))
        nearness = torch.where(share > most, seen, nearness)
        most, held = torch.maximum(most, share), held + share
    return nearness, held
