"""Drawing one key view into a batch of frames.

A frame is cut into small square cells. Geometry is solved at their corners, for each of the few
surfaces that a cell can show; textures, tears and mattes are then read pixel by pixel. On a GPU
every cell does all of this, so that no shape depends on the data. The CPU skips what cannot show.
"""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Box, Rays
from ..image.raster import OPENCV_MAX_SIDE, Shape
from ..progress import CancelCheck
from .atlas import Atlas
from .layers import KeyView
from .living.sampling import Drift, Drifter
from .looks.overlay import Overlay
from .points import TOLERANCE, Points, clearance, spacing
from .textures import Textures

SURFACES = 4
"""That a cell can show before the background."""
FEATHER = 0.02
"""The share of its picture over which a key view fades out at the edge of its extent."""
PLAIN = 2.5
"""A cell whose corners are this many pixels of disparity from any matte or tear has none inside."""
_CUTTING = 200.0
"""An overlay goes into a surface over the inverse of this in disparity: a pixel or so of ground."""
_PARTED = 0.03
"""The parallax at which the sides of a shallow tear lie over a pixel of disparity apart."""
_CHUNK_PIXELS = 1 << 21
_LARGEST_CELL = math.isqrt(OPENCV_MAX_SIDE)
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])

Cells = Tensor | slice


@dataclass(frozen=True)
class Drawing:
    pixels: Tensor
    """(frames, H, W, 4) uint8: red, green, blue and how much is invented."""
    disparity: Tensor | None
    """(frames, H, W), to each frame's own camera."""
    held: Tensor | None
    """(frames, H, W) 1 where the key view's extent reaches."""


@dataclass(frozen=True)
class _CornerRays:
    far: Tensor
    parallax: Tensor
    """Both (2, 4, cells): at disparity d a ray is at `far + d * parallax`."""
    depth: Tensor | None
    """(2, 4, cells) the homography's z, and how far the viewer stands ahead of the key view."""
    overlay: Tensor | None = None
    """(3, 4, cells) where rays meet the overlay: x and y in its picture, and disparity to the
    viewer, which is negative if it is behind them."""
    phase: Tensor | None = None
    """(1, 1, cells) of the scene's motion."""

    def __getitem__(self, cells: Cells) -> "_CornerRays":
        parts = {name: _take(x, cells, 2) for name, x in vars(self).items() if x is not None}
        return replace(self, **parts)

    def at(self, disparity: Tensor) -> Tensor:
        return torch.addcmul(self.far, self.parallax, disparity)

    def seen(self, disparity: Tensor) -> Tensor:
        """That disparity, to the viewer."""
        assert self.depth is not None
        return disparity * self.depth[0] / (1 - disparity * self.depth[1]).clamp_(min=0.05)


class KeyViewDrawer:
    """A key view on the device, prepared for a run of frames of about one magnification."""

    def __init__(
        self,
        view: KeyView,
        photo: np.ndarray | None,
        rays: Rays,
        box: Box,
        magnification: float,
        frame: Shape,
        device: torch.device,
        fast: bool,
        check_cancelled: CancelCheck,
        soft: bool,
        overlay: Overlay | None,
        drift: Drift | None,
    ) -> None:
        """The run sees `box` of the picture, whose width it draws `magnification` pixels wide."""
        self.frame, self.device, self.fast = frame, device, fast
        self.soft, self.overlay = soft, overlay
        self.sheet = overlay and Atlas([overlay.texture], overlay.box, device, fast)
        self.extent, self.backdrop = view.layout.box, len(view.layers) - 1
        width = view.layout.picture[1] if photo is None else photo.shape[1]
        # A slight reduction aliases less than resampling twice blurs.
        scale = magnification / width if 1.1 * magnification < width else 1.0
        textures = Textures.of(
            view, photo, scale, drift.reaching(box) if drift else box, check_cancelled, drift
        )
        self.colours = Atlas(textures.colours, textures.box, device, fast)
        check_cancelled()
        self.alphas = Atlas(textures.alphas, textures.box, device, fast)
        self.drifter = drift and Drifter(
            drift, self.extent, textures.moving, textures.mattes, textures.box, device, fast
        )
        maps = [layer.disparity.numpy() for layer in view.layers]
        self.disparities = Atlas(maps, self.extent, device, fast)
        torn = [np.dstack([each.disparity.numpy(), clearance(each)]) for each in view.layers[:-1]]
        self.surfaces = Atlas(torn, self.extent, device, fast)
        self.farthest, self.nearest = float(maps[-1].min()), float(maps[-1].max())

        apart = magnification * spacing(view) * (self.extent[2] - self.extent[0]) / maps[0].shape[1]
        self.cell = min(math.ceil(apart), _LARGEST_CELL)
        self.grid = rows, columns = -(-frame[0] // self.cell), -(-frame[1] // self.cell)
        self.points = Points.on(view, box, apart / self.cell, rays.eye, device)
        self.cell_size = self.cell / np.array(frame[::-1])
        corners = np.indices((rows, columns))[::-1].reshape(2, 1, -1) + _CORNERS[..., None]
        self.corners = self._sent(corners.reshape(2, -1) * self.cell_size[:, None])
        after = (np.arange(self.cell) + 0.5) / self.cell
        self.weights = self._sent(np.kron([1 - after, after], [1 - after, after]))

    def draw(
        self,
        rays: Rays,
        phases: np.ndarray | None,
        disparity: bool,
        held: bool,
        laid: Rays | None,
        check_cancelled: CancelCheck,
    ) -> Drawing:
        """`phases` are the frames' in the scene's motion, and `laid` their rays in the overlay's
        picture."""
        count = len(rays.eye)
        corner_rays = self._cast(rays, disparity or laid is not None)
        if phases is not None:
            phase = self._sent(phases)[:, None].expand(-1, math.prod(self.grid))
            corner_rays = replace(corner_rays, phase=phase.reshape(1, 1, -1))
        if laid:
            corner_rays = replace(corner_rays, overlay=self._meet_overlay(laid))
        peels = self.points.peeled(self._project(rays), self.grid, self.fast)
        nearest = torch.stack(list(islice(peels, SURFACES)))
        step = min(OPENCV_MAX_SIDE, _CHUNK_PIXELS // self.cell**2) if self.fast else 2**62
        parts = []
        for first in range(0, nearest.shape[1], step):
            check_cancelled()
            cells = slice(first, first + step)
            shade = self._shortcut if self.fast else self._composite
            some, numbers = corner_rays[cells], nearest[:, cells]
            parts.append((*shade(some, numbers), self._inset(some, numbers[0]) if held else None))
        pixels, seen, inset = (
            x[0] if len(x) == 1 or x[0] is None else torch.cat(x) for x in zip(*parts, strict=True)
        )
        # A pixel as one number moves much faster.
        packed = self._as_frames(pixels.view(torch.int32), count)
        return Drawing(
            packed[..., None].view(torch.uint8),
            None if seen is None else self._as_frames(seen, count),
            None if inset is None else self._held(inset, count),
        )

    def _cast(self, rays: Rays, with_depth: bool) -> _CornerRays:
        count, points = len(rays.eye), self.corners
        homography, eye = self._sent(rays.homography), self._sent(rays.eye.T[:, None, :, None])
        through = homography[..., :2] @ points + homography[..., 2:]
        through = through.view(count, 3, 4, -1).permute(1, 2, 0, 3)
        forward = through[2].clamp(min=1e-3)
        far = through[:2] / forward
        parallax = torch.addcmul(eye[:2], far, eye[2], value=-1)
        depth = torch.stack([forward, eye[2].expand_as(forward)]).flatten(2) if with_depth else None
        return _CornerRays(far.flatten(2), parallax.flatten(2), depth)

    def _project(self, rays: Rays) -> Tensor:
        """(frames, 2, points) in cells."""
        back = np.linalg.inv(rays.homography)
        matrices = self._sent(np.concatenate([back, -back @ rays.eye[..., None]], 2))
        seen = matrices @ self.points.places
        places = (seen[:, :2] / seen[:, 2:]).masked_fill_(seen[:, 2:] < 1e-2, -9.0)
        return places / self._sent(self.cell_size[:, None])

    def _meet(self, rays: _CornerRays, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(4, cells) disparity at which rays meet the surfaces of those points, (cells,) layers,
        and (4, cells) distance from there to a matte or tear."""
        planes = self.points.planes.index_select(1, numbers)[:, None]
        place, own, slope, layer = planes[:2], planes[2], planes[3:5], planes[5]
        steepness = (1 - _dot(slope, rays.parallax)).clamp_(min=0.3)
        met = torch.addcdiv(own, _dot(slope, rays.at(own).sub_(place)), steepness)
        # Newton's step onto the surface itself. Beside a tear the point's plane is the safer guess.
        found, clear = _read(self.surfaces, rays.at(met), layer).unbind(-1)
        error = found - met
        clear = clear * (error.abs() < TOLERANCE)
        return met.addcdiv_(error.mul_(clear.sub(0.5).clamp_(0, 1)), steepness), layer, clear

    def _meet_background(self, rays: _CornerRays) -> Tensor:
        """(4, cells) by walking each ray from near to far, and then again in finer steps."""
        span = self.nearest - self.farthest + 2e-3
        start = torch.full_like(rays.far[0], self.farthest - 1e-3)
        for steps in (12, 4):
            span /= steps
            counts = torch.arange(steps + 1, dtype=start.dtype, device=self.device)[:, None, None]
            levels = torch.add(start, counts, alpha=span)
            points = torch.addcmul(rays.far[:, None], rays.parallax[:, None], levels)
            inside = _read(self.disparities, points.flatten(1, 2), self.backdrop)
            inside = inside.view_as(levels).sub_(levels)
            last = (counts[:-1] * (inside[:-1] >= 0)).amax(0, keepdim=True)
            start = torch.add(start, last[0], alpha=span)
        under, over = inside.gather(0, torch.cat([last, last + 1]).long())
        return start.add_((under / (under - over).clamp_(min=1e-9)).clamp_(0, 1), alpha=span)

    def _meet_overlay(self, laid: Rays) -> Tensor:
        assert self.overlay
        rays = self._cast(laid, True)
        assert rays.depth is not None
        disparity = torch.full_like(rays.far[0], self.overlay.disparity)
        seen = rays.seen(disparity).masked_fill_(disparity * rays.depth[1] > 0.95, -1.0)
        return torch.cat([rays.at(disparity), seen[None]])

    def _shortcut(self, rays: _CornerRays, nearest: Tensor) -> tuple[Tensor, Tensor | None]:
        """Most cells lie well inside one opaque surface, and are one look at its texture."""
        met, layer, clear = self._meet(rays, nearest[0])
        points = rays.at(met)
        places = self._spread(self.colours.place(points, layer))
        pixels = self._colours(rays, points, places).byte()
        seen = None if rays.depth is None else self._spread(rays.seen(met))
        plain = clear.amin(0) >= PLAIN
        if self.overlay and rays.overlay is not None:
            first, last = self._sent(np.reshape(self.overlay.box, (2, 2, 1)))
            plain &= ((rays.overlay[:2].amax(1) < first) | (rays.overlay[:2].amin(1) > last)).any(0)
        mixed = (~plain).nonzero()[:, 0]
        if len(mixed):
            parts = self._composite(rays[mixed], nearest[:, mixed])
            for whole, part in zip((pixels, seen), parts, strict=True):
                if whole is not None and part is not None:
                    whole.index_copy_(0, mixed, part)
        return pixels, seen

    def _composite(self, rays: _CornerRays, nearest: Tensor) -> tuple[Tensor, Tensor | None]:
        """(cells, pixels, 4) uint8, front to back, and their disparity."""
        open_ = rays.far.new_ones(nearest.shape[1], self.cell**2)
        total = open_.new_full((*open_.shape, 4), 0.5)
        seen = None if rays.depth is None else torch.zeros_like(open_)
        ceiling = open_.new_full((len(open_), 1), torch.inf)
        parted = rays.parallax[:, 0, :, None].abs().amax(0).mul_(0.5 / _PARTED).clamp_(max=0.5)
        if self.sheet and rays.overlay is not None:
            laid = self.sheet.read(self._spread(self.sheet.place(rays.overlay[:2], 0)))
            level, showing = self._spread(rays.overlay[2]), torch.zeros_like(open_)
            cover = laid[..., 3] / 255

        def add(
            cells: Cells,
            some: _CornerRays,
            met: Tensor,
            points: Tensor,
            places: Tensor,
            share: Tensor,
            alpha: Tensor | float,
            mapped: Tensor | None = None,
        ) -> None:
            if seen is not None:
                own, alpha = self._spread(some.seen(met)), alpha * (1 / 255)
                if mapped is not None:  # a cell also draws what lies just across a shallow tear
                    own += mapped - mapped.clamp(met.amin(0)[:, None], met.amax(0)[:, None])
                if self.sheet:
                    under = (_take(level, cells, 0) - own).mul_(_CUTTING).clamp_(0, 1).mul_(share)
                    _add(showing, cells, under * alpha)
                    share = share - under.mul_(_take(cover, cells, 0))
                if self.soft:
                    _add(seen, cells, own.mul_(share).mul_(alpha))
                else:
                    seen[cells] = own.where(share > 0.5, seen[cells])
            _add(total, cells, share[..., None] * self._colours(some, points, places))

        for numbers in nearest:
            if (cells := self._open_cells(open_, numbers > 0)) is None:
                break
            some = rays[cells]
            met, layer, _ = self._meet(some, _take(numbers, cells, 0))
            points, (low, high) = some.at(met), _span(met)
            # Where two spans of the front layer overlap, the farther surface would draw the nearer
            # one's pixels again. Once the two have parted it needs half of that, or it cracks.
            above, hidden = _take(ceiling, cells, 0), layer.T > 0
            high = high.where(hidden, high.minimum(above).lerp_(high, _take(parted, cells, 0)))
            ceiling[cells] = above.where(hidden, low)
            own = self.disparities.read(self._spread(self.disparities.place(points, layer)), True)
            share = _take(open_, cells, 0) * ((own >= low) & (own < high))
            places = self._spread(self.colours.place(points, layer))
            alpha = self.alphas.read(places)
            add(cells, some, met, points, places, share, alpha, own)
            _add(open_, cells, share.mul_(alpha), -1 / 255)
        if (cells := self._open_cells(open_, True)) is not None:
            met = self._meet_background(some := rays[cells])
            places = self._spread(self.colours.place(points := some.at(met), self.backdrop))
            add(cells, some, met, points, places, _take(open_, cells, 0), 255)
        if self.sheet and seen is not None:
            total[..., :3] += showing[..., None] * laid[..., :3]  # none of it is invented
            seen.addcmul_(showing.mul_(cover), level)
        return total.clamp_(0, 255).byte(), seen

    def _colours(self, rays: _CornerRays, points: Tensor, places: Tensor) -> Tensor:
        """(cells, pixels, 4) at the corners' points, which are at those places in the atlas."""
        colours = self.colours.read(places)
        if self.drifter and rays.phase is not None:
            return self.drifter.moved(colours, points, places, rays.phase[0], self._spread)
        return colours

    def _open_cells(self, open_: Tensor, among: Tensor | bool) -> Cells | None:
        if not self.fast:
            return slice(None)
        cells = ((open_.amax(1) > 1e-3) & among).nonzero()[:, 0]
        return cells if len(cells) else None

    def _inset(self, rays: _CornerRays, numbers: Tensor) -> Tensor:
        """(cells,) how far inside the extent each one's nearest surface lies."""
        own = self.points.planes[2].index_select(0, numbers)
        points = rays.at(torch.where(numbers > 0, own, self._meet_background(rays)))
        first, last = self._sent(np.reshape(self.extent, (2, 2, 1, 1)))
        return torch.minimum(points - first, last - points).amin(0).mean(0)

    def _held(self, inset: Tensor, count: int) -> Tensor:
        cells = (inset / FEATHER - 0.5).clamp_(0, 1).view(count, 1, *self.grid)
        smooth = F.interpolate(cells, scale_factor=self.cell, mode="bilinear")
        return smooth[:, 0, : self.frame[0], : self.frame[1]]

    def _spread(self, corners: Tensor) -> Tensor:
        """(..., 4, cells) values at the corners to (..., cells, pixels)."""
        return corners.mT @ self.weights

    def _as_frames(self, cells: Tensor, count: int) -> Tensor:
        (rows, columns), cell = self.grid, self.cell
        frames = cells.view(count, rows, columns, cell, cell).transpose(2, 3)
        return frames.reshape(count, rows * cell, -1)[:, : self.frame[0], : self.frame[1]]

    def _sent(self, values: np.ndarray) -> Tensor:
        sent = torch.from_numpy(np.ascontiguousarray(values, np.float32))
        return sent.to(self.device, non_blocking=self.device.type == "cuda")


def _read(atlas: Atlas, points: Tensor, layer: Tensor | int) -> Tensor:
    return atlas.read(atlas.place(points, layer))


def _span(met: Tensor) -> tuple[Tensor, Tensor]:
    """(cells, 1) bounds on a surface's disparity. A pixel beyond them lies across a tear."""
    met = met[..., None]
    low, high = met.amin(0), met.amax(0)
    slack = TOLERANCE * high.clamp(min=1)
    # Wider than what counts as one surface among the points, so that no pixel falls between two.
    return low.sub(slack, alpha=2.5), high.add(slack, alpha=1.5)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[0] * b[0]).addcmul_(a[1], b[1])


def _take(values: Tensor, cells: Cells, axis: int) -> Tensor:
    if isinstance(cells, slice):
        return values if cells == slice(None) else values[(slice(None),) * axis + (cells,)]
    return values.index_select(axis, cells)


def _add(values: Tensor, cells: Cells, more: Tensor, times: float = 1) -> None:
    if isinstance(cells, slice):
        values.add_(more, alpha=times)
    else:
        values.index_add_(0, cells, more, alpha=times)
