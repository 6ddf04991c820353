"""A key view's torn layers, sliced by disparity into slabs that have no tears.

A slab is thinner than `LEAST_JUMP`, so the two sides of a tear lie in different slabs, but for the
tear's tapering ends.
Each slab has a surface over the whole extent, which equals the layer's where the slab owns it and
continues smoothly elsewhere. A ray therefore meets a slab once, at a point that varies smoothly
from ray to ray, and outlines come from the layer's alpha alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Box
from ..image.raster import dilate, minmod_slope, nearest, pool, shape_of
from ..threads import PYTHON_WORKERS, in_order
from .layers import LEAST_JUMP, KeyView, Layer

THICKNESS = 0.8 * LEAST_JUMP
"""Of a slab, in disparity. Nearer than the median depth it grows in proportion, as tears do."""
OVERLAP = 0.15
"""Neighbouring slabs share this part of their thickness, so that no crack opens between them."""
NODES = 128
"""A slab's surface has about this many nodes along the side of the picture."""
_LEVEL_STEPS = 1000
"""Levels are moved to the middle of so fine a step, so that none lies on a border between slabs."""


def level_of(disparity: Tensor) -> Tensor:
    """Return the disparity in slabs: slab n holds the levels from n to n + 1."""
    return (disparity.clamp(max=1) + disparity.clamp(min=1).log()) / THICKNESS


def disparity_at(level: Tensor) -> Tensor:
    scaled = level * THICKNESS
    return scaled.where(scaled < 1, (scaled - 1).exp())


def _clearance(layer: Layer) -> Tensor:
    """Return each disparity pixel's distance to the nearest matte or tear, in those pixels."""
    opaque = pool(layer.alpha, shape_of(layer.disparity)) == 255
    distance = cv2.distanceTransform(opaque.byte().numpy(), cv2.DIST_C, 3)
    return torch.from_numpy(distance).clamp_(max=max(opaque.shape))


@dataclass(frozen=True)
class Slabs:
    """The slabs of all layers but the background, from the nearest to the farthest."""

    layers: Tensor
    levels: Tensor
    """Both (n,): each slab's layer, and the level at which it begins."""
    surfaces: Tensor
    distances: Tensor
    """Both (n, h, w): disparity, and the distance in nodes to what the slab owns."""
    box: Box
    """What the nodes cover, in fractions of the picture."""
    torn_maps: Tensor
    """(layers, H, W, 2) over the extent: disparity, and the distance to a matte or tear."""
    level_maps: Tensor
    """(layers, H, W) that disparity as levels."""

    @classmethod
    def of(cls, view: KeyView) -> "Slabs":
        layout, shape = view.layout, shape_of(view.layers[0].disparity)
        share = math.prod(layout.picture) / math.prod(layout.shape)
        step = max(1, round(math.sqrt(math.prod(shape) * share) / NODES))
        torn = view.layers[:-1]
        torn_maps, level_maps = torch.empty(len(torn), *shape, 2), torch.empty(len(torn), *shape)
        found = []
        for number, layer in enumerate(torn):
            level_map, clearance = level_of(layer.disparity), _clearance(layer)
            slabs = _sliced(layer, level_map, clearance, step, front=not number)
            found += [(number, *slab) for slab in slabs]
            torn_maps[number, ..., 0], torn_maps[number, ..., 1] = layer.disparity, clearance
            level_maps[number] = level_map.mul_(_LEVEL_STEPS).floor_().add_(0.5).div_(_LEVEL_STEPS)
        # Nearest first. A hidden layer counts as a level and a half farther than it is, so that
        # where two layers coincide the front one wins, since it has the photo's own pixels.
        found.sort(key=lambda slab: 1.5 * slab[0] - slab[1])
        layers, levels, surfaces, distances = zip(*found, strict=True)
        first, last = np.reshape(layout.box, (2, 2))
        pixel = (last - first) / shape[::-1]
        first = first + (step // 2 + 0.5 - step / 2) * pixel
        box = (*first, *(first + step * pixel * surfaces[0].shape[::-1]))
        return cls(
            torch.tensor(layers),
            torch.tensor(levels),
            torch.stack(surfaces),
            torch.stack(distances),
            box,
            torn_maps,
            level_maps,
        )

    @property
    def node_size(self) -> np.ndarray:
        """The width and height between nodes, in fractions of the picture."""
        return np.ptp(np.reshape(self.box, (2, 2)), axis=0) / self.surfaces.shape[:0:-1]


_MADE: WeakKeyDictionary[KeyView, Slabs] = WeakKeyDictionary()


def slabs_of(view: KeyView) -> Slabs:
    """Return the key view's slabs. No move changes them, so they are kept for as long as it is."""
    if view not in _MADE:
        _MADE[view] = Slabs.of(view)
    return _MADE[view]


def _sliced(
    layer: Layer, level_map: Tensor, clearance: Tensor, step: int, front: bool
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Yield the level, surface and distances of each slab of a layer, on every `step`th pixel."""

    def on_nodes(plane: Tensor) -> Tensor:
        padded = F.pad(plane[None].float(), (0, step // 2, 0, step // 2), "replicate")[0]
        return padded[step // 2 :: step, step // 2 :: step].contiguous()

    disparity, room = on_nodes(layer.disparity), on_nodes(clearance) / step
    # The front layer adds a little light even where it is clear, so all of it counts.
    shown = on_nodes(dilate(pool(layer.alpha, shape_of(layer.disparity)), step // 2)) > 0
    shown |= front
    if not shown.any():
        return
    levels, slopes = on_nodes(level_map), step * on_nodes(minmod_slope(level_map))

    def slab(level: int) -> tuple[int, Tensor, Tensor] | None:
        outside = (levels - (level + 0.5)).abs_().sub_(0.5 + OVERLAP)
        owned = shown & (outside <= 0.6 * slopes)
        if not owned.any():
            return None
        distance = nearest(owned)[0]
        # No tear can lie between a node and the slab if the slab is closer than any tear.
        alike = (outside <= 2.5 * slopes) | (distance < room)
        return level, disparity.take(nearest(alike)[1]), distance

    present = range(int(levels[shown].min()) - 1, int(levels[shown].max()) + 2)
    yield from filter(None, in_order(slab, present, PYTHON_WORKERS))
