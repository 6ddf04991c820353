"""Draws scene motion: a detail texture drifts across surfaces whose geometry stays still.

A surface's colour changes by as much as the texture over it has changed since frame 0. To make a
loop, the texture is read twice: one copy leaves its starting position, and the other arrives there
at the end of the cycle. Each patch cross-fades between them at its own time, so that most of the
picture is sharp at any moment.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...camera.pinhole import Box
from ..atlas import Sampler

FADE_LENGTH = 0.36
"""The share of a cycle that a cross-fade takes. Longer shows ghosting, and shorter a wipe."""
TRUST_BIAS = 1.0
"""How much earlier, in cycles, an invented patch fades to one that the photo shows."""
CONTRAST_GAIN, UNRELATED_DISTANCE = 0.15, 0.03
"""An even blend of two unrelated patches loses contrast, so it is raised by this share. Patches
count as unrelated from this distance, in fractions of the picture."""


@dataclass(frozen=True, eq=False)
class Drift:
    """The scene motion of one key view, as maps over its extent."""

    texture: Tensor
    """(H, W, 3) uint8, centred on 128: the detail that drifts, extended behind still things."""
    carried: Tensor
    """(H, W) uint8: 255 where the texture was taken from the front layer, and not extended."""
    mattes: tuple[Tensor, ...]
    """(H, W) uint8 for each layer: where it shows the drift."""
    travel: Tensor
    """(h, w, 2) the displacement over one cycle, in fractions of the picture. It is smooth, even
    across outlines."""
    fade_time: Tensor
    """(h, w) in 0..1: how late in the cycle each patch cross-fades."""
    trust: Tensor
    """(h, w) in 0..1: how much of each patch the photo shows."""

    def reaching(self, box: Box) -> Box:
        """Grow a box to include all the texture that can drift into it."""
        x, y = np.abs(self.travel.numpy()).max((0, 1)).tolist()
        return box[0] - x, box[1] - y, box[2] + x, box[3] + y


@dataclass(frozen=True, eq=False)
class Motion:
    drifts: tuple[Drift | None, ...]
    """One for each key view, or None where nothing moves."""
    phases: np.ndarray
    """(n,) each frame's position in the cycle, in 0..1."""


@dataclass(frozen=True)
class DriftTextures:
    """A drift's texture and mattes, cut to the same box and size as the layers' colours."""

    texture: np.ndarray
    """(H, W, 4) uint8, with a neutral fourth channel."""
    mattes: np.ndarray
    """(layers, H, W) uint8, multiplied by each layer's alpha."""
    box: Box


class Drifter:
    """Holds a drift on the device, and applies it to the colours of tiles."""

    def __init__(self, drift: Drift, extent: Box, cut: DriftTextures, sampler: Sampler) -> None:
        maps = np.dstack([drift.travel.numpy(), drift.fade_time.numpy(), drift.trust.numpy()])
        self.interpolated = sampler.interpolated
        self.maps = sampler.atlas([maps], extent)
        self.texture = sampler.atlas(cut.texture[None], cut.box)
        self.mattes = sampler.atlas(cut.mattes, cut.box)

    def moved(
        self, colours: Tensor, points: Tensor, places: Tensor, phase: Tensor, weights: Tensor
    ) -> Tensor:
        """Add the drift at a (1, tiles) phase to (tiles, pixels, 4) colours, in place.

        `places` are the atlas coordinates that the colours were read at. `points` are the tiles'
        (2, 4, tiles) corners, and `weights` interpolate between them.
        """
        matte = self.mattes.read(places)
        if len(tiles := matte.amax(1).nonzero()[:, 0]):
            changes = self._changes(points.index_select(2, tiles), phase[:, tiles], weights)
            moved, share = colours.index_select(0, tiles), matte.index_select(0, tiles) / 255
            for channel, change in zip(moved.unbind(2), changes, strict=False):
                channel.copy_(change.mul_(share).add_(channel).round_().clamp_(0, 255))
            colours[tiles] = moved
        return colours

    def _changes(self, points: Tensor, phase: Tensor, weights: Tensor) -> Iterator[Tensor]:
        """Yield the cross-faded texture at this phase, minus the texture at frame 0.

        Red, green and blue come one at a time, which a CPU does over twice as fast as together.
        """
        travel = self._maps(points)[:2]
        leaving = torch.addcmul(points, travel, phase, value=-1)
        arriving = leaving + travel
        (_, _, fade_time, trust), arriving_trust = self._maps(leaving), self._maps(arriving)[3]
        fade_time = fade_time.add(trust - arriving_trust, alpha=TRUST_BIAS).clamp_(0, 1)
        share = (phase - fade_time * (1 - FADE_LENGTH)).div_(FADE_LENGTH).clamp_(0, 1)
        share = share.square() * (3 - 2 * share)
        unrelated = travel.abs().amax(0).div_(UNRELATED_DISTANCE).clamp_(max=1)
        gain = unrelated.mul_(4 * CONTRAST_GAIN * share * (1 - share)).add_(1)
        parts = torch.stack([gain * (1 - share), gain * share, 128 * (1 - gain)])
        of_first, of_second, level = self.interpolated(parts, weights)
        still, first, second = (
            self.texture.read(self.interpolated(self.texture.place(x, 0), weights)).unbind(2)
            for x in (points, leaving, arriving)
        )
        for n in range(3):
            yield (level - still[n]).addcmul_(first[n], of_first).addcmul_(second[n], of_second)

    def _maps(self, points: Tensor) -> Tensor:
        return self.maps.at(points, 0).movedim(2, 0)
