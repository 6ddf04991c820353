"""Scene motion: what moves in a generated clip beyond what its camera explains."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..camera.projection import camera_flow
from ..clip import NativeClip
from ..raster import blur, centres, resize, sample, shape_of
from .rays import Camera, Rays

GRID = (64, 64)
_ROUNDS = 12


@dataclass(frozen=True)
class SceneMotion:
    """A smooth warp of each frame of a static scene, which can stretch but never tear."""

    back: Tensor
    """(17, 64, 64, 2) from each frame's points to where they would be in a static scene."""

    @classmethod
    def of(
        cls, clip: NativeClip, cameras: list[Camera], nearness: Tensor, strength: float
    ) -> "SceneMotion":
        """`cameras` are the clip's own 17, and `nearness` is that of its first frame."""
        device, first = nearness.device, cameras[0]
        nearness = resize(nearness, shape_of(clip.flow[0]))
        poses = first.pose.inverse() @ torch.stack([camera.pose for camera in cameras])
        focal = torch.tensor([camera.focal for camera in cameras], device=device)
        flow = clip.flow.to(nearness)
        unexplained = flow - flow[0] - camera_flow(nearness, poses.to(device), focal)
        points, fields = centres(GRID, device), []
        for camera, motion in zip(cameras, unexplained.clamp(-0.5, 0.5), strict=True):
            rays = Rays.cast(camera, points, first)
            onward = blur(strength * sample(motion, rays.at(rays.hit(nearness, 4))), 0.7)
            back = -onward
            for _ in range(_ROUNDS):
                back = torch.lerp(back, -sample(onward, points + back.movedim(-1, 0)), 0.5)
            fields.append(blur(back, 0.7))
        return cls(torch.stack(fields))

    def at(self, progress: float) -> Tensor:
        """(64, 64, 2) at 0..1 of the clip."""
        frame = progress * (len(self.back) - 1)
        before = min(int(frame), len(self.back) - 2)
        return torch.lerp(self.back[before], self.back[before + 1], frame - before)
