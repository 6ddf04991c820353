"""Which surfaces of a key view each tile of a frame sees, and where its corners' rays meet them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .atlas import Sampler
from .layers import KeyView
from .slabs import THICKNESS, Slabs, disparity_at

CLEAR = 2.5
"""A tile whose corners are this many disparity pixels from any matte or tear has none inside."""
BLOCK = 2
"""Slabs are first looked for in blocks of this many tiles a side."""
BLOCK_REACH = 2.7
"""A slab may show in a block if it is within this many nodes of the block's centre."""
TILE_REACH = 1.1
"""It may show in a tile if it is within this many nodes of one of the tile's corners."""


@dataclass(frozen=True)
class TileRays:
    """The rays through the four corners of some tiles, as lines in a key view's picture."""

    far: Tensor
    parallax: Tensor
    """Both (2, 4, tiles). At disparity d, a ray is at `far + d * parallax`."""
    depth: Tensor | None = None
    """(2, 4, tiles) the homography's z, and how far the viewer stands ahead of the key view."""
    overlay: Tensor | None = None
    """(3, 4, tiles) where rays meet the overlay: x and y in its picture, and its disparity to the
    viewer, which is negative if it is behind the viewer."""
    phase: Tensor | None = None
    """(1, 1, tiles) the phase of the scene's motion."""

    def __getitem__(self, tiles: Tensor | slice) -> "TileRays":
        def chosen(x: Tensor) -> Tensor:
            if isinstance(tiles, slice):
                return x[..., tiles]
            return x.gather(2, tiles.expand(*x.shape[:2], -1))

        return replace(self, **{k: chosen(x) for k, x in vars(self).items() if x is not None})

    def at(self, disparity: Tensor) -> Tensor:
        return torch.addcmul(self.far, self.parallax, disparity)

    def to_viewer(self, disparity: Tensor) -> Tensor:
        """Convert a disparity to the key view into the disparity to the viewer."""
        assert self.depth is not None
        return disparity * self.depth[0] / (1 - disparity * self.depth[1]).clamp_(min=0.05)


@dataclass(frozen=True)
class Hits:
    """Surfaces that tiles see."""

    tiles: Tensor
    """(n,) the number of each one's tile."""
    disparity: Tensor
    """(4, n) at which the rays of the tile's corners meet it."""
    layers: Tensor
    levels: Tensor
    """Both (n,): its layer, and the level of its slab."""

    def __getitem__(self, chosen: Tensor) -> "Hits":
        return Hits(*(each.index_select(-1, chosen) for each in vars(self).values()))


class Visibility:
    """A key view's geometry, on the device."""

    def __init__(self, view: KeyView, slabs: Slabs, sampler: Sampler) -> None:
        extent, background = view.layout.box, view.layers[-1].disparity
        self._surfaces = sampler.atlas(slabs.surfaces.numpy(), slabs.box)
        self._distances = sampler.atlas(slabs.distances.numpy(), slabs.box)
        self._torn = sampler.atlas(slabs.torn_maps.numpy(), extent)
        self._background = sampler.atlas([background.numpy()], extent)
        self._farthest, self._nearest = float(background.min()), float(background.max())
        self._last_layer = len(view.layers) - 1
        self._layers, self._levels = sampler.sent(slabs.layers), sampler.sent(slabs.levels)
        self._middles = disparity_at(self._levels + 0.5)
        self._node_size = sampler.sent(slabs.node_size[:, None])

    def candidates(self, far: Tensor, parallax: Tensor) -> Tensor:
        """Return (blocks, slabs): true where a slab may show, given (2, blocks) central rays."""
        points = torch.addcmul(far[:, None], parallax[:, None], self._middles[:, None])
        slabs = torch.arange(len(self._middles), dtype=far.dtype, device=far.device)[:, None]
        distance = self._distances.at(points, slabs, nearest=True)
        # Within its own thickness, a slab may lie some way along the ray.
        sweep = (parallax / self._node_size).square_().sum(0).sqrt_()
        thickness = THICKNESS * self._middles.clamp(min=1)[:, None]
        return (distance.addcmul_(thickness, sweep, value=-0.65) < BLOCK_REACH).T.contiguous()

    def hits(self, rays: TileRays, candidates: Tensor, blocks: Tensor) -> tuple[Hits, Hits]:
        """Return each tile's first opaque surface, and the partial ones before it, near to far.

        `blocks` gives each tile's row of `candidates`.
        """
        tiles = torch.arange(len(blocks), device=blocks.device)
        # Most tiles lie well inside the nearest candidate, and need no other.
        base, opaque = self._meet(rays, tiles, candidates.byte().argmax(1).index_select(0, blocks))
        mixed = (~opaque).nonzero()[:, 0]
        places, slabs = candidates.index_select(0, blocks.index_select(0, mixed)).nonzero().T
        some = rays[mixed.index_select(0, places)]
        found, opaque = self._meet(some, mixed.index_select(0, places), slabs)

        # In int32, since MPS cannot take a minimum of int64.
        order = torch.arange(len(slabs), dtype=torch.int32, device=slabs.device)
        firsts = order.new_full(mixed.shape, len(slabs))
        firsts.scatter_reduce_(0, places, order.where(opaque, len(slabs)), "amin")
        stops, bare = found[firsts[firsts < len(slabs)]], mixed[firsts == len(slabs)]
        base.disparity[:, stops.tiles], base.layers[stops.tiles] = stops.disparity, stops.layers
        base.disparity[:, bare] = self._meet_background(rays[bare])
        base.layers.index_fill_(0, bare, self._last_layer)

        close = self._distances.at(some.at(found.disparity), slabs.float()).amin(0) < TILE_REACH
        return base, found[(close & (order < firsts.index_select(0, places))).nonzero()[:, 0]]

    def _meet(self, rays: TileRays, tiles: Tensor, slabs: Tensor) -> tuple[Hits, Tensor]:
        """Meet one slab with each tile's rays, and say whether it covers the whole tile."""
        numbers, layers = slabs.float(), self._layers.index_select(0, slabs)
        disparity = self._middles.index_select(0, slabs).expand(4, -1)
        step = error = self._surfaces.at(rays.at(disparity), numbers).sub_(disparity)
        for _ in range(2):  # the secant method
            disparity = disparity + step
            after = self._surfaces.at(rays.at(disparity), numbers).sub_(disparity)
            slope = (error - after).div_(step).nan_to_num_(1.0).clamp_(0.4, 4)
            step, error = after / slope, after
        disparity = disparity + step
        own, room = self._torn.at(rays.at(disparity), layers).unbind(-1)
        on_layer = (own - disparity).abs_() < THICKNESS / 4 * disparity.clamp(min=1)
        hits = Hits(tiles, disparity, layers, self._levels.index_select(0, slabs))
        return hits, (room * on_layer).amin(0) >= CLEAR

    def _meet_background(self, rays: TileRays) -> Tensor:
        """Return (4, tiles) disparity, by marching each ray coarsely and then finely."""
        span = self._nearest - self._farthest + 2e-3
        start = torch.full_like(rays.far[0], self._farthest - 1e-3)
        for steps in (8, 4):
            span /= steps
            counts = torch.arange(steps + 1, dtype=start.dtype, device=start.device)[:, None, None]
            levels = torch.add(start, counts, alpha=span)
            points = torch.addcmul(rays.far[:, None], rays.parallax[:, None], levels)
            inside = self._background.at(points.flatten(1, 2), 0).view_as(levels).sub_(levels)
            last = (counts[:-1] * (inside[:-1] >= 0)).amax(0, keepdim=True)
            start = torch.add(start, last[0], alpha=span)
        under, over = inside.gather(0, torch.cat([last, last + 1]).long())
        return start.add_((under / (under - over).clamp_(min=1e-9)).clamp_(0, 1), alpha=span)
