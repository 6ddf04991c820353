"""A scene's motion, worked out for one video: a drift for each key view, and each frame's phase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...camera.pinhole import Cameras
from ...clip import GRID
from ...image.raster import centres, pool, resize, sample
from ...progress import CancelCheck
from ..layers import KeyView
from .drifts import LivingView
from .outlines import SURE
from .sampling import Motion

CLIP_FRAMES = 60
"""A living clip is a time lapse: its travel takes this many frames of a video."""
LONGEST_CYCLE = 1.2
"""In clips. The farther a texture goes, the less it is like the one that takes its place."""
_HANDED_ON = (5 * GRID, 5 * GRID)


@dataclass(frozen=True, eq=False)
class Living:
    field: Tensor
    """See `Scene.motion`."""
    strength: float
    frames: int
    allowed: Tensor | None
    """(h, w) in 0..1, over the photo."""

    def motion(
        self,
        views: Sequence[KeyView],
        aspect: float,
        times: np.ndarray,
        check_cancelled: CancelCheck,
    ) -> Motion:
        """At those times, in frames. The video holds whole cycles, at one speed for any length."""
        clips = self.strength * self.frames / CLIP_FRAMES
        cycles = math.ceil(clips / LONGEST_CYCLE)
        field, done = self.field * (clips / cycles), list[LivingView]()
        allowed = torch.ones(1, 1) if self.allowed is None else self.allowed.detach().cpu().float()
        for view in views:
            if done:
                nearest = np.argmin([(each.view.pose - view.pose).norm() for each in done])
                field, allowed = _handed_on(done[nearest], view, aspect)
            done.append(LivingView.of(view, field, allowed.contiguous(), check_cancelled))
        return Motion(tuple(each.drift for each in done), times * cycles / self.frames % 1)


def _handed_on(earlier: LivingView, view: KeyView, aspect: float) -> tuple[Tensor, Tensor]:
    """The field, and where motion is allowed, over the picture of a later key view."""
    if earlier.drift is None:
        return torch.zeros(GRID, GRID, 2), earlier.allowed
    before, after = earlier.view.camera(aspect), view.camera(aspect)
    disparity = resize(view.in_picture(view.layers[0].disparity), _HANDED_ON).flatten().numpy()
    # The earlier camera is the viewer here, since it is the later view whose depth is known.
    found = before.rays_in(after).in_viewers(centres(_HANDED_ON).flatten(1).T.numpy(), disparity)
    first, last = np.reshape(earlier.view.layout.box, (2, 2))
    places = torch.from_numpy((np.nan_to_num(found[0], nan=0.5) - first) / (last - first))
    places = places.float().T.reshape(2, *_HANDED_ON)
    moves = pool(sample(earlier.region, places), (GRID, GRID)) > SURE
    travel = sample(earlier.drift.travel, places) @ _rolled(before, after).T
    return pool(travel, (GRID, GRID)) * moves[..., None], sample(earlier.allowed, places)


def _rolled(before: Cameras, after: Cameras) -> Tensor:
    """(2, 2) from a step in one's picture to the other's, by their roll and lenses alone: a wind
    that kept its way in the world would die down as the camera turned to face it."""
    turn = after.poses[0, :3, :3].T @ before.poses[0, :3, :3]
    angle = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    roll = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return torch.from_numpy(after.focal.T * roll / before.focal).float()
