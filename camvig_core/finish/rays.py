"""Where another camera's rays meet the surface that a picture and its nearness describe."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.projection import focal_lengths
from ..raster import sample, shape_of

CLOSEST = 0.92
"""A surface shows until the camera has come this share of the way to it."""

_SAMPLES_AT_ONCE = 400_000
_MAX_STEPS = 160
_HALVINGS = 3


@dataclass(frozen=True)
class Camera:
    """Kept on the CPU. The same camera describes its frame and, with margins, a wider canvas."""

    pose: Tensor
    """(4, 4) camera-to-world."""
    focal: tuple[float, float]
    centre: tuple[float, float] = (0.5, 0.5)
    """Like `focal`, in fractions of the picture's width and height."""

    def framing(self, left: float, top: float, right: float, bottom: float) -> "Camera":
        """The camera whose picture is that box of this one's."""
        (fx, fy), (x, y), width, height = self.focal, self.centre, right - left, bottom - top
        centre = (x - left) / width, (y - top) / height
        return replace(self, focal=(fx / width, fy / height), centre=centre)

    def matrix(self) -> Tensor:
        (fx, fy), (x, y) = self.focal, self.centre
        return torch.tensor([[fx, 0, x], [0, fy, y], [0, 0, 1]])


def cameras_of(path: CameraPath, aspect: float) -> list[Camera]:
    focals = focal_lengths(path.fov, aspect).tolist()
    return [Camera(pose, (fx, fy)) for pose, (fx, fy) in zip(path.poses, focals, strict=True)]


@dataclass(frozen=True)
class Rays:
    """Seen from the source camera, a ray's point at nearness n lies at `far + n * parallax`."""

    far: Tensor
    parallax: Tensor
    """Both (2, ...), in fractions of the source's picture."""
    forward: Tensor
    """(...) how far the ray runs along the source's axis, per unit of its own camera's depth."""
    advance: float
    """How far ahead of the source its own camera stands."""

    @classmethod
    def cast(cls, viewer: Camera, points: Tensor, source: Camera) -> "Rays":
        """Through (2, ...) points of the viewer's picture."""
        to_source = source.matrix() @ source.pose[:3, :3].T
        homography = to_source @ viewer.pose[:3, :3] @ viewer.matrix().inverse()
        *eye, advance = (to_source @ (viewer.pose[:3, 3] - source.pose[:3, 3])).tolist()
        x, y, forward = (a * points[0] + b * points[1] + c for a, b, c in homography.tolist())
        far = torch.stack([x, y]) / forward.clamp(min=1e-3)
        parallax = torch.stack([eye[0] - advance * far[0], eye[1] - advance * far[1]])
        return cls(far, parallax, forward, advance)

    def __getitem__(self, chosen: Tensor) -> "Rays":
        """The rays at those flat indices."""
        far, parallax = (part.flatten(1)[:, chosen] for part in (self.far, self.parallax))
        return Rays(far, parallax, self.forward.flatten()[chosen], self.advance)

    def at(self, nearness: Tensor) -> Tensor:
        return torch.addcmul(self.far, self.parallax, nearness)

    def seen_nearness(self, nearness: Tensor) -> Tensor:
        """The nearness of those points to the rays' own camera."""
        return nearness * self.forward.clamp(min=0) / (1 - nearness * self.advance).clamp(min=0.05)

    def pixels_per_nearness(self, image: Tensor) -> Tensor:
        height, width = shape_of(image)
        return torch.hypot(self.parallax[0] * width, self.parallax[1] * height)

    def hit(self, surface: Tensor, stride: float) -> Tensor:
        """(...) nearness at which each ray first meets an (H, W) height field of nearness.

        Rays walk `stride` pixels at a time, so they may miss what is thinner. Unlike splatting,
        this leaves no cracks at any magnification, and moves smoothly with the camera.
        """
        speed = float(self.pixels_per_nearness(surface).max()) if self.forward.numel() else 0
        if speed < 1e-4:
            return sample(surface, self.far)
        low, high = (float(value) for value in torch.aminmax(surface))
        if self.advance > 0:
            high = max(low, min(high, CLOSEST / self.advance))
        steps = min(_MAX_STEPS, 1 + math.ceil(speed * (high - low) / stride))
        step = (high - low) / steps
        levels = low + step * torch.arange(1, steps + 1, device=surface.device)
        below = torch.full_like(self.forward, low)
        for some in levels.split(max(1, _SAMPLES_AT_ONCE // below.numel())):
            some = some.view(-1, *[1] * below.ndim)
            points = torch.addcmul(self.far[:, None], self.parallax[:, None], some)
            below = torch.maximum(below, sample(surface, points).ge_(some).mul_(some).amax(0))
        for _ in range(_HALVINGS):
            step /= 2
            middle = below + step
            below.add_(sample(surface, self.at(middle)).ge_(middle), alpha=step)
        depth_in = sample(surface, self.at(below)) - below
        height_over = below + step - sample(surface, self.at(below + step))
        return below + step * (depth_in / (depth_in + height_over).clamp(min=1e-9)).clamp(0, 1)
