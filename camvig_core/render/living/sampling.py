"""Scene motion as the renderer takes it: a texture that drifts within surfaces, which stay put.

A surface's colour changes by as much as the texture over it has changed since frame 0. To loop,
the texture is read twice: as it leaves its place, and as it arrives there a cycle later. Each patch
of it gives way from the one to the other at a time of its own, so most of it is sharp at any time.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...camera.pinhole import Box
from ..atlas import Sampler

GIVING_WAY = 0.36
"""The share of a cycle in which a patch gives way. Longer shows doubles, and shorter a wipe."""
PREFERENCE = 1.0
"""How much sooner, in cycles, an invented patch gives way to one that the photo shows."""
CONTRAST, UNLIKE = 0.15, 0.03
"""An even mix of two unlike patches is flatter than either, and gains this share. Patches this far
apart in the picture are unlike."""


@dataclass(frozen=True, eq=False)
class Drift:
    """Maps of one key view's extent."""

    texture: Tensor
    """(H, W, 3) uint8 about 128: the detail that drifts, continued behind what does not."""
    carried: Tensor
    """(H, W) uint8: 255 where that is the front layer's own."""
    mattes: tuple[Tensor, ...]
    """(H, W) uint8 for each layer: where it shows the drift."""
    travel: Tensor
    """(h, w, 2) in a cycle, in fractions of the picture. It is smooth, even across outlines."""
    turn: Tensor
    trust: Tensor
    """Both (h, w) in 0..1: how late each patch gives way, and how much of it the photo shows."""

    def reaching(self, box: Box) -> Box:
        """With all that drifts into it."""
        x, y = np.abs(self.travel.numpy()).max((0, 1)).tolist()
        return box[0] - x, box[1] - y, box[2] + x, box[3] + y


@dataclass(frozen=True, eq=False)
class Motion:
    drifts: tuple[Drift | None, ...]
    """For each key view."""
    phases: np.ndarray
    """(n,) of the frames, in 0..1 of a cycle."""


@dataclass(frozen=True)
class DriftTextures:
    """A drift's texture and mattes, cut to the same box and size as the layers' colours."""

    texture: np.ndarray
    """(H, W, 4) uint8, with a neutral fourth channel."""
    mattes: list[np.ndarray]
    """(H, W) uint8 for each layer, multiplied by its alpha."""
    box: Box


class Drifter:
    """A drift on the device."""

    def __init__(self, drift: Drift, extent: Box, cut: DriftTextures, sampler: Sampler) -> None:
        maps = np.dstack([drift.travel.numpy(), drift.turn.numpy(), drift.trust.numpy()])
        self.maps = sampler.atlas([maps], extent)
        self.texture = sampler.atlas([cut.texture], cut.box)
        self.mattes = sampler.atlas(cut.mattes, cut.box)

    def moved(
        self, colours: Tensor, points: Tensor, places: Tensor, phase: Tensor, weights: Tensor
    ) -> Tensor:
        """Move (tiles, pixels, 4) colours, which were read at `places`, to a (1, tiles) phase.

        `points` are the tiles' (2, 4, tiles) corners, and `weights` interpolate between them.
        """
        matte = self.mattes.read(places)
        if len(tiles := matte.amax(1).nonzero()[:, 0]):
            change = self._change(points.index_select(2, tiles), phase[:, tiles], weights)
            change *= matte.index_select(0, tiles)[..., None] / 255
            moved = change.add_(colours.index_select(0, tiles)).round_().clamp_(0, 255)
            colours[tiles] = moved.to(colours.dtype)
        return colours

    def _change(self, points: Tensor, phase: Tensor, weights: Tensor) -> Tensor:
        travel = self._maps(points)[:2]
        leaving = torch.addcmul(points, travel, phase, value=-1)
        arriving = leaving + travel
        (_, _, turn, trust), rival = self._maps(leaving), self._maps(arriving)[3]
        turn = turn.add(trust - rival, alpha=PREFERENCE).clamp_(0, 1)
        share = (phase - turn * (1 - GIVING_WAY)).div_(GIVING_WAY).clamp_(0, 1)
        share = share.square() * (3 - 2 * share)
        unlike = travel.abs().amax(0).div_(UNLIKE).clamp_(max=1)
        gain = unlike.mul_(4 * CONTRAST * share * (1 - share)).add_(1)
        parts = torch.stack([gain * (1 - share), gain * share, 128 * (1 - gain)])
        of_first, of_second, level = (parts.mT @ weights)[..., None]
        still, first, second = (
            self.texture.read(self.texture.place(x, 0).mT @ weights).float()
            for x in (points, leaving, arriving)
        )
        return still.neg_().add_(level).addcmul_(first, of_first).addcmul_(second, of_second)

    def _maps(self, points: Tensor) -> Tensor:
        return self.maps.at(points, 0).movedim(2, 0)
