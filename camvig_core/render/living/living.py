"""Works out a scene's motion for one video: a drift for each key view, and each frame's phase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...camera.pinhole import Cameras
from ...clip import GRID
from ...errors import warn
from ...image.raster import Shape, centres, pool, resize, sample
from ...progress import CancelCheck
from ..layers import KeyView
from ..motion_region import PACE, MotionRegion
from ..settings import RenderSettings
from .areas import Area, Source, areas_of
from .drifts import drift_of
from .regions import SIDE
from .sampling import Drift, Motion

CLIP_FRAMES = 60
"""A living clip is a time lapse: its travel takes this many frames of a video."""
LONGEST_CYCLE = 1.2
"""In living clips. The farther a texture goes, the less it is like the one that replaces it."""
LONGEST_FLOW = 0.125
"""The same limit for a painted region, in sides of the picture."""
SHORTEST_CYCLE = 24
"""In frames. Painted regions share the sky's cycle, and in a shorter one clouds only shimmer."""
VISIBLE_LEVELS, VISIBLE_SHARE = 3, 0.0005
"""Motion can be seen if this share of the photo has a texture of this many grey levels."""


@dataclass(frozen=True, eq=False)
class Living:
    """All that moves in one video."""

    field: Tensor
    """See `Scene.motion`."""
    strength: float
    """The speed of `field`, or 0 if it is not shown."""
    frames: int
    allowed: Tensor | None
    """(h, w) in 0..1 over the photo: where `field` shows."""
    regions: Sequence[MotionRegion] = ()

    @classmethod
    def of(cls, field: Tensor, settings: RenderSettings, frames: int) -> "Living | None":
        """Return None if nothing moves, with a warning if the settings ask for motion."""
        strength = settings.scene_motion if field.any() else 0.0
        if strength or any(region.speed for region in settings.motion_regions):
            return cls(field, strength, frames, settings.motion_mask, settings.motion_regions)
        if settings.scene_motion:
            _warn_of_stillness("no sky or water was found")
        return None

    def motion(
        self,
        views: Sequence[KeyView],
        aspect: float,
        times: np.ndarray,
        check_cancelled: CancelCheck,
    ) -> Motion:
        """Return the motion at these times, in frames. Warn if none of it can be seen.

        The video holds a whole number of cycles, so it loops, at the same speed for any length.
        """
        cycles = self._cycles()
        sources = self._sources(views[0].layout.picture, aspect, self.frames / cycles)
        areas = [areas_of(views[0], sources, check_cancelled)]
        for count, view in enumerate(views[1:], 1):
            near = int(np.argmin([(each.pose - view.pose).norm() for each in views[:count]]))
            continued = (_reprojected(area, views[near], view, aspect) for area in areas[near])
            areas.append(areas_of(view, continued, check_cancelled))
        drifts = tuple(map(drift_of, areas))
        if not _is_visible(drifts[0], views[0]):
            if any(source.painted for source in sources):
                _warn_of_stillness("the motion regions are too small or too plain")
            else:
                where = "in the photo" if self.allowed is None else "inside the motion mask"
                _warn_of_stillness(f"there are no clouds or ripples {where}")
        return Motion(drifts, times * cycles / self.frames % 1)

    def _cycles(self) -> int:
        natural = self.strength * self.frames / CLIP_FRAMES / LONGEST_CYCLE
        fastest = max((region.speed for region in self.regions), default=0)
        painted = math.ceil(fastest * PACE * self.frames / LONGEST_FLOW)
        if natural:
            painted = min(painted, self.frames // SHORTEST_CYCLE)
        return max(math.ceil(natural), painted, 1)

    def _sources(self, shape: Shape, aspect: float, cycle: float) -> list[Source]:
        """Return the sources of motion over the photo, for a cycle of that many frames.

        Each region hides the ones before it, and all of them hide the living clip's motion.
        """
        sources, uncovered = [], torch.ones(shape)
        for region in reversed(self.regions):
            mask = resize(region.mask.detach().cpu().float().contiguous(), shape)
            if region.speed:
                field = cycle * torch.tensor(region.step(aspect)).expand(GRID, GRID, 2)
                sources.append(Source(field, mask * uncovered, painted=True))
            uncovered = uncovered * (1 - mask)
        if self.strength:
            if self.allowed is not None:
                uncovered *= resize(self.allowed.detach().cpu().float().contiguous(), shape)
            field = self.field * (self.strength * cycle / CLIP_FRAMES)
            sources.append(Source(field, uncovered, painted=False))
        return sources


def _warn_of_stillness(reason: str) -> None:
    warn(
        f"Nothing in the scene moves, because {reason}. To make something flow, paint it as a "
        "motion region."
    )


def _is_visible(drift: Drift | None, view: KeyView) -> bool:
    """Return whether a drift has enough texture within the picture for its motion to be seen."""
    if drift is None:
        return False
    texture, matte = view.in_picture(drift.texture[..., 1]), view.in_picture(drift.mattes[0])
    strong = (texture.short() - 128).abs() * matte >= 255 * VISIBLE_LEVELS
    return bool(strong.float().mean() >= VISIBLE_SHARE)


def _reprojected(area: Area, old: KeyView, new: KeyView, aspect: float) -> Source:
    """Return the source that continues an area of the `old` key view in the `new` one."""
    before, after, shape = old.camera(aspect), new.camera(aspect), (SIDE, SIDE)
    disparity = resize(new.in_picture(new.layers[0].disparity), shape).flatten().numpy()
    found = before.rays_in(after).in_viewers(centres(shape).flatten(1).T.numpy(), disparity)
    first, last = np.reshape(old.layout.box, (2, 2))
    points = torch.from_numpy((np.nan_to_num(found[0], nan=0.5) - first) / (last - first))
    points = points.float().T.reshape(2, *shape)
    region, mask = sample(area.region, points), sample(area.mask, points).contiguous()
    field = pool(sample(area.travel, points) @ _rolled(before, after).T, (GRID, GRID))
    if area.painted:
        return Source(field, mask * region, painted=True)
    return Source(field * (pool(region, (GRID, GRID)) > 0.5)[..., None], mask, painted=False)


def _rolled(before: Cameras, after: Cameras) -> Tensor:
    """Return the (2, 2) map from a step in one camera's picture to the same step in the other's.

    Only roll and lenses count. A wind fixed in the world would stop as the camera faced it.
    """
    turn = after.poses[0, :3, :3].T @ before.poses[0, :3, :3]
    angle = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    roll = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return torch.from_numpy(after.focal.T * roll / before.focal).float()
