"""A scene's motion, worked out for one video: a drift for each key view, and each frame's phase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ...camera.pinhole import Cameras
from ...clip import GRID
from ...progress import Pulse
from ...raster import (
    blur,
    centres,
    dilate,
    laid_over,
    pool,
    quantise,
    ramp,
    resize,
    sample,
    scaled,
    shape_of,
    shrunk,
    spread,
)
from ...render.layers import KeyView, Layer
from ...render.motion import Drift, Motion
from .outlines import SURE, Outline, inner
from .regions import SIDE, Voters, looks_of, moving_region
from .sun import radii_from_sun
from .texture import drifting, water_in

CLIP_FRAMES = 72
"""A living clip is a time lapse: its travel takes this many frames of a video."""
LONGEST_CYCLE = 1.0
"""In clips. The farther a texture goes, the less it is like the one that takes its place."""
PATCHES = 9
"""To a side of the picture, that give way each at its own time."""
TRUST_IN_FILLS = 0.6
GLOW = (1.4, 6.0)
"""In the sun's radii: over this range the drift fades in, so that its glow shows no ring."""


@dataclass(frozen=True, eq=False)
class Living:
    field: Tensor
    """See `Scene.motion`."""
    strength: float
    frames: int
    allowed: Tensor | None
    """(h, w) in 0..1, over the photo."""

    def motion(
        self, views: Sequence[KeyView], aspect: float, times: np.ndarray, pulse: Pulse
    ) -> Motion:
        """At those times, in frames. The video holds whole cycles, at one speed for any length."""
        clips = self.strength * self.frames / CLIP_FRAMES
        cycles = math.ceil(clips / LONGEST_CYCLE)
        field, allowed, done = self.field * (clips / cycles), self.allowed, list[_Worked]()
        for view in views:
            camera = view.camera(aspect)
            if done:
                before = min(done, key=lambda x: np.linalg.norm(x.camera.poses - camera.poses))
                field, allowed = before.seen_from(view, camera)
            done.append(_Worked.of(view, camera, field, allowed, pulse))
        return Motion(tuple(each.drift for each in done), times * cycles / self.frames % 1)


@dataclass(frozen=True)
class _Worked:
    view: KeyView
    camera: Cameras
    drift: Drift | None
    region: Tensor
    allowed: Tensor
    """Both (h, w) over the extent, of the front layer."""

    @classmethod
    def of(
        cls, view: KeyView, camera: Cameras, field: Tensor, allowed: Tensor | None, pulse: Pulse
    ) -> "_Worked":
        """`field` and `allowed` lie over its picture."""
        (front, *hidden), layout, cells = view.layers, view.layout, field.any(2)
        size, side = layout.shape, math.sqrt(math.prod(layout.picture))
        shape = scaled(size, SIDE / side)
        points = _points(view, shape)
        if not cells.any():
            return cls(view, camera, None, torch.zeros(shape), torch.zeros(shape))
        pulse()
        picture, disparity = view.in_picture(front.colour), view.in_picture(front.disparity)
        region = sample(moving_region(picture, disparity, cells), points)
        margin = (points - 0.5).abs().amax(0) > 0.5
        region = _continued(region, front, margin, ~margin, points)
        sun = radii_from_sun(picture, points)
        region *= sun > GLOW[0]
        pulse()
        outline = Outline.of(front.colour, region, side)

        colour, carried, mattes = front.colour, outline.carried, [outline.matte]
        leave = torch.ones(1, 1) if allowed is None else allowed.detach().cpu().float().contiguous()
        leaves = [sample(resize(leave, shrunk(shape_of(leave), side)), _points(view, size))]
        for layer in hidden:
            pulse()
            present, painted = (pool(x, shape) > 0 for x in (layer.alpha, layer.painted))
            painted = dilate(painted, 2)
            behind = _continued(region, layer, painted & present, present & ~painted, points)
            mattes.append(
                laid_over(mattes[0], resize(quantise(ramp(behind, 0.3, 0.7)), size), layer.painted)
            )
            own = inner(behind > SURE, size) & (layer.painted.minimum(layer.alpha) > 250) & ~carried
            colour, carried = layer.colour.where(own[..., None], colour), carried | own
            shown = present & ~painted & (region > SURE)
            beside = resize(spread(resize(leaves[0], shape), shown), size)
            leaves.append(leaves[0].lerp(beside, layer.painted / 255))
        clear = resize(ramp(sun, *GLOW), size)
        mattes = [(a * b).mul_(clear).round_().byte() for a, b in zip(mattes, leaves, strict=True)]

        pulse()
        water = water_in(resize(front.disparity, shape), region)
        texture = drifting(colour, carried, water, side)
        travel = blur(sample(spread(field, cells), points).contiguous(), SIDE / len(field))
        shown = outline.carried & (front.painted == 0)
        trust = pool(torch.where(shown, 1, TRUST_IN_FILLS * carried), shape)
        drift = Drift(
            texture,
            quantise(outline.carried.float()),
            tuple(mattes),
            travel,
            _turns(shape),
            blur(trust, 0.015 * SIDE),
        )
        return cls(view, camera, drift, region, resize(leaves[0], shape))

    def seen_from(self, view: KeyView, camera: Cameras) -> tuple[Tensor, Tensor]:
        """The field, and where motion is allowed, over the picture of a later key view."""
        if self.drift is None:
            return torch.zeros(1, 1, 2), torch.zeros(1, 1)
        shape = SIDE // 2, SIDE // 2
        points, rays = centres(shape).flatten(1).T.numpy(), self.camera.rays_in(camera)
        disparity = resize(view.in_picture(view.layers[0].disparity), shape).flatten().numpy()
        # Our camera is the viewer here, since it is the later view whose depth is known.
        found = np.nan_to_num(rays.in_viewers(points, disparity)[0], nan=0.5)
        first, last = np.reshape(self.view.layout.box, (2, 2))
        places = torch.from_numpy((found - first) / (last - first)).float().T.reshape(2, *shape)
        travel = sample(self.drift.travel, places)
        turned = torch.from_numpy(rays.homography[0, :2, :2]).float()
        moves = pool(sample(self.region, places), (GRID, GRID)) > SURE
        field = pool((travel @ turned.T).contiguous(), (GRID, GRID)) * moves[..., None]
        return field, sample(self.allowed, places)


def _points(view: KeyView, shape: tuple[int, int]) -> Tensor:
    """(2, h, w) places in the picture of the pixels of a map of the extent."""
    first, last = torch.tensor(view.layout.box).view(2, 2, 1, 1)
    return first + centres(shape) * (last - first)


def _continued(
    region: Tensor, layer: Layer, invented: Tensor, shown: Tensor, points: Tensor
) -> Tensor:
    """With what is invented of the layer moving if it looks like what moves beside it."""
    shape, half = shape_of(region), scaled(shape_of(region), 1 / 2)
    beside = ramp(spread(region, shown), 0.05, 0.3)
    asked = dilate(pool(beside * invented, half) > 0, 1)
    chance = torch.zeros(half)
    if asked.any():
        looks = looks_of(
            layer.colour, pool(points.movedim(0, -1).contiguous(), half).movedim(-1, 0)
        )
        voters = Voters.of(looks, (region > SURE).float(), shown.float())
        chance[asked] = voters.chance(looks[asked])
    return region.where(~invented, beside * resize(blur(chance, 0.8), shape))


def _turns(shape: tuple[int, int]) -> Tensor:
    """(h, w) smooth noise, spread evenly over 0..1."""
    noise = np.random.default_rng(0).normal(size=scaled(shape, PATCHES / SIDE)).astype(np.float32)
    smooth = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return torch.special.ndtr(torch.from_numpy(smooth) / 0.85)
