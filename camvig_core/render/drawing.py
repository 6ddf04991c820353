"""Drawing one key view into a batch of frames.

A frame is cut into small square tiles. Geometry is solved at their corners and interpolated
between them. Colours, mattes and the borders of slabs are read pixel by pixel.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Rays
from ..image.raster import Shape
from ..progress import CancelCheck
from .atlas import Sampler
from .layers import KeyView
from .living.sampling import Drift, Drifter
from .overlay import Overlay
from .slabs import OVERLAP, Slabs
from .textures import Textures
from .visibility import BLOCK, Hits, TileRays, Visibility

FEATHER = 0.02
"""The share of its picture over which a key view fades out at the edge of its extent."""
_CUTTING = 200.0
"""An overlay passes into a surface over the inverse of this in disparity: a pixel or so."""
_LARGEST_TILE = 180
_CHUNK_PIXELS = 1 << 21
"""On a CPU, a batch is drawn so many pixels at a time, to bound memory and hear Cancel."""
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])


@dataclass(frozen=True)
class Drawing:
    pixels: Tensor
    """(frames, H, W, 4) uint8: red, green, blue and how much is invented."""
    disparity: Tensor | None
    """(frames, H, W), to each frame's own camera."""
    coverage: Tensor | None
    """(frames, H, W) 1 where the key view's extent reaches."""


@dataclass(frozen=True)
class Target:
    """What every key view is asked to draw."""

    shape: Shape
    sampler: Sampler
    disparity: bool = False
    soft: bool = False
    """A soft disparity is mixed as the colours are. A hard one is that of what shows most."""
    overlay: Overlay | None = None


class KeyViewDrawer:
    """A key view on the device, prepared for a run of frames of about one magnification."""

    def __init__(
        self,
        view: KeyView,
        slabs: Slabs,
        textures: Textures,
        drift: Drift | None,
        magnification: float,
        target: Target,
    ) -> None:
        """The run draws the view's picture at least `magnification` pixels wide."""
        self.target, self.extent, sampler = target, view.layout.box, target.sampler
        self.visibility = Visibility(view, slabs, sampler)
        self.colours = sampler.atlas(textures.colours, textures.box)
        self.alphas = sampler.atlas(textures.alphas, textures.box)
        self.levels = sampler.atlas(slabs.level_maps.numpy(), self.extent)
        self.drifter = (
            drift and textures.drift and Drifter(drift, self.extent, textures.drift, sampler)
        )
        overlay = target.overlay
        self.overlay = overlay and sampler.atlas([overlay.texture], overlay.box)

        self.tile = min(math.ceil(magnification * slabs.node_size[0]), _LARGEST_TILE)
        self.grid = tuple(-(-side // self.tile) for side in target.shape)
        tile_size = (self.tile / np.array(target.shape[::-1])).reshape(2, 1, 1, 1)
        tiles = np.indices(self.grid)[::-1, None]
        self.corners = sampler.sent((tiles + _CORNERS[..., None, None]) * tile_size)
        blocks = tiles[..., ::BLOCK, ::BLOCK]
        self.block_centres = sampler.sent((blocks + BLOCK / 2) * tile_size)
        self.blocks = sampler.sent(tiles[:, 0, :, None] // BLOCK).long()
        after = (np.arange(self.tile) + 0.5) / self.tile
        self.weights = sampler.sent(np.kron([1 - after, after], [1 - after, after]))

    def draw(
        self,
        rays: Rays,
        overlay_rays: Rays | None,
        phases: np.ndarray | None,
        coverage: bool,
        check_cancelled: CancelCheck,
    ) -> Drawing:
        """Draw the frames that have these rays, and these phases of the scene's motion."""
        count, sampler = len(rays.eye), self.target.sampler
        (rows, columns), (height, width), tile = self.grid, self.target.shape, self.tile
        tile_rays = self._cast(rays, self.corners, self.target.disparity or bool(overlay_rays))
        if phases is not None:
            phase = sampler.sent(phases)[:, None].expand(rows, -1, columns)
            tile_rays = replace(tile_rays, phase=phase.reshape(1, 1, -1))
        if overlay_rays:
            tile_rays = replace(tile_rays, overlay=self._meet_overlay(overlay_rays))
        central = self._cast(rays, self.block_centres, False)
        candidates = self.visibility.candidates(central.far[:, 0], central.parallax[:, 0])
        block_rows = count * self.blocks[1] + torch.arange(count, device=sampler.device)[:, None]
        blocks = (block_rows * self.block_centres.shape[3] + self.blocks[0]).flatten()

        shape, per_row = (count, rows * tile, columns * tile), count * columns
        pixels = blocks.new_empty(shape, dtype=torch.int32)  # as one number, a pixel moves faster
        disparity = None if tile_rays.depth is None else tile_rays.depth.new_empty(shape)
        step = max(1, _CHUNK_PIXELS // (per_row * tile**2)) if sampler.opencv else rows
        insets = []
        for row in range(0, rows, step):
            check_cancelled()
            chunk = slice(row * per_row, (row + step) * per_row)
            some = tile_rays[chunk]
            base, partial = self.visibility.hits(some, candidates, blocks[chunk])
            if coverage:
                insets.append(self._inset(some.at(base.disparity)))
            colours, disparities = self._composite(some, base, partial)
            self._put(colours.view(torch.int32), pixels, row)
            if disparity is not None and disparities is not None:
                self._put(disparities, disparity, row)
        return Drawing(
            pixels[:, :height, :width, None].view(torch.uint8),
            None if disparity is None else disparity[:, :height, :width],
            self._coverage(torch.cat(insets), count) if coverage else None,
        )

    def _cast(self, rays: Rays, points: Tensor, with_depth: bool) -> TileRays:
        """Return the rays through (2, k, rows, columns) points of every frame, as (2, k, n).

        They are ordered by row, frame and column, because the frames read nearly the same texels.
        """
        sent, (x, y) = self.target.sampler.sent, points[..., None, :]
        per_x, per_y, origin = sent(rays.homography.T[:, :, None, None, :, None])
        eye = sent(rays.eye.T[:, None, None, :, None])
        through = torch.addcmul(origin, per_x, x).addcmul_(per_y, y)  # a product might be in TF32
        forward = through[2].clamp(min=1e-3)
        far = through[:2] / forward
        parallax = torch.addcmul(eye[:2], far, eye[2], value=-1)
        depth = torch.stack([forward, eye[2].expand_as(forward)]).flatten(2) if with_depth else None
        return TileRays(far.flatten(2), parallax.flatten(2), depth)

    def _meet_overlay(self, overlay_rays: Rays) -> Tensor:
        rays, overlay = self._cast(overlay_rays, self.corners, True), self.target.overlay
        assert overlay and rays.depth is not None
        disparity = torch.full_like(rays.far[0], overlay.disparity)
        seen = rays.to_viewer(disparity).masked_fill_(disparity * rays.depth[1] > 0.95, -1.0)
        return torch.cat([rays.at(disparity), seen[None]])

    def _composite(self, rays: TileRays, base: Hits, partial: Hits) -> tuple[Tensor, Tensor | None]:
        """Return (tiles, pixels, 4) uint8 and their disparity, with partial surfaces laid over."""
        colours, disparity, _ = self._shade(rays, base)
        pixels = _bytes(colours)
        off_middle = self._off_middle(rays[partial.tiles], partial)
        showing = (off_middle.amin(1) < 0.5 + OVERLAP).nonzero()[:, 0]
        if not len(showing):
            return pixels, disparity
        order, sizes = _in_passes(partial.tiles.index_select(0, showing), len(pixels))
        order = showing.index_select(0, order)
        partial, off_middle = partial[order], off_middle.index_select(0, order)
        over, nearer, alpha = self._shade(rays[partial.tiles], partial, off_middle)

        tiles = partial.tiles[: sizes[0]]
        mixed = colours.index_select(0, tiles)
        for colour, cover in zip(over.split(sizes), alpha.split(sizes), strict=True):
            _lay_over(mixed[: len(colour)], colour, cover)
        pixels.view(torch.int32)[tiles] = _bytes(mixed).view(torch.int32)
        if disparity is not None and nearer is not None:
            mixed = disparity.index_select(0, tiles)
            shares = alpha / 255 if self.target.soft else (alpha / 255).round_()
            for values, share in zip(nearer.split(sizes), shares.split(sizes), strict=True):
                mixed[: len(values)].lerp_(values, share)
            disparity[tiles] = mixed
        return pixels, disparity

    def _off_middle(self, rays: TileRays, hits: Hits) -> Tensor:
        """Return each pixel's distance, in levels, from the middle of the slab that was hit."""
        places = self._interpolated(self.levels.place(rays.at(hits.disparity), hits.layers))
        level = self.levels.read(places, nearest=True)  # a blend across a tear is in no slab
        return level.sub_(hits.levels[:, None] + 0.5).abs_()

    def _shade(
        self, rays: TileRays, hits: Hits, off_middle: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """Return each pixel's premultiplied colour, disparity to the viewer, and alpha in 0..255.

        Surfaces are opaque unless `off_middle` is given.
        """
        points = rays.at(hits.disparity)
        places = self._interpolated(self.colours.place(points, hits.layers))
        colours = self.colours.read(places)
        if self.drifter and rays.phase is not None:
            colours = self.drifter.moved(colours, points, places, rays.phase[0], self.weights)
        if off_middle is None:
            alpha = points.new_full((1, 1), 255)
        else:
            alpha = self.alphas.read(places)
            # Slabs overlap only where they are opaque, since a matte drawn twice would thicken.
            owned = (off_middle < 0.5) | (off_middle < 0.5 + OVERLAP) & (alpha > 254)
            colours, alpha = _kept(colours, owned), alpha.mul_(owned)
        if rays.depth is None:
            return colours, None, alpha
        disparity = self._interpolated(rays.to_viewer(hits.disparity))
        if self.overlay and rays.overlay is not None:
            laid = self.overlay.read(self._interpolated(self.overlay.place(rays.overlay[:2], 0)))
            own = self._interpolated(rays.overlay[2])
            before = (own - disparity).mul_(_CUTTING).clamp_(0, 1)
            cover = before * laid[..., 3] / 255
            colours = colours * (1 - cover)[..., None]  # none of the overlay is invented
            colours[..., :3] += laid[..., :3] * (before * alpha / 255)[..., None]
            disparity.lerp_(own, cover)
        return colours, disparity, alpha

    def _inset(self, points: Tensor) -> Tensor:
        """Return how far inside the extent each tile's (2, 4, tiles) points lie."""
        first, last = self.target.sampler.sent(np.reshape(self.extent, (2, 2, 1, 1)))
        return torch.minimum(points - first, last - points).amin(0).mean(0)

    def _coverage(self, inset: Tensor, count: int) -> Tensor:
        tiles = (inset / FEATHER - 0.5).clamp_(0, 1).view(self.grid[0], count, 1, -1)
        smooth = F.interpolate(tiles.movedim(0, 2), scale_factor=self.tile, mode="bilinear")
        return smooth[:, 0, : self.target.shape[0], : self.target.shape[1]]

    def _interpolated(self, corners: Tensor) -> Tensor:
        return self.target.sampler.interpolated(corners, self.weights)

    def _put(self, tiles: Tensor, frames: Tensor, row: int) -> None:
        """Copy whole rows of tiles into (frames, H, W), from that row of tiles down."""
        count, columns, tile = len(frames), self.grid[1], self.tile
        tiles = tiles.view(-1, count, columns, tile, tile).permute(1, 0, 3, 2, 4)
        frames.view(count, -1, tile, columns, tile)[:, row : row + tiles.shape[1]] = tiles


def _in_passes(tiles: Tensor, tile_count: int) -> tuple[Tensor, list[int]]:
    """Sort hits into passes, of which the first holds each tile's farthest, and so on forwards.

    `tiles` gives the hits' tiles in rising order, and each tile's hits run from near to far. Return
    the new order and the size of each pass. The tiles with the most hits come first, so that every
    pass covers a leading part of the first one's tiles.
    """
    ones = torch.ones_like(tiles, dtype=torch.int32)  # MPS cannot add int64 by index
    counts = ones.new_zeros(tile_count).index_add_(0, tiles, ones)
    passes = counts.cumsum(0).index_select(0, tiles)
    passes -= torch.arange(1, len(tiles) + 1, device=tiles.device)
    order = (passes * len(tiles) - counts.index_select(0, tiles)).argsort(stable=True)
    return order, passes.bincount().tolist()


def _lay_over(under: Tensor, over: Tensor, alpha: Tensor) -> None:
    """Composite (n, m, 4) premultiplied colours over others in place, by an alpha in 0..255."""
    if under.dtype == torch.uint8:  # only OpenCV reads bytes, and it is far faster at mixing them
        pixels, clear = under.numpy(), cv2.merge([~alpha.numpy()] * 4)
        cv2.add(cv2.multiply(pixels, clear, clear, scale=1 / 255), over.numpy(), pixels)
    else:
        torch.addcmul(over, under, 1 - alpha[..., None] / 255, out=under)


def _kept(colours: Tensor, mask: Tensor) -> Tensor:
    """Clear the (..., 4) colours outside the mask, in place."""
    pixels = colours.view(torch.int32) if colours.dtype == torch.uint8 else colours  # faster
    pixels.mul_(mask[..., None])
    return colours


def _bytes(colours: Tensor) -> Tensor:
    if colours.dtype == torch.uint8:
        return colours
    return colours.add(0.5).clamp_(0, 255).byte().contiguous()
