"""A reconstruction as a Scene. It is only trusted where the capture's own cameras looked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from camvig_core.camera.formats import PosedView
from camvig_core.camera.poses import assemble
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pixel_centres

from .base import Start, View

Renderer = Callable[[np.ndarray, np.ndarray, int], View]
"""From a camera-to-world pose, focal lengths over width and height, and a size."""

ASPECTS = (1, 1, 4 / 3, 3 / 2, 16 / 9, 3 / 4, 9 / 16)
MOST_CAMERAS = 400
PROBE, MAP = 12, 24  # pixels along a side
OBSERVED = 0.95  # the least share of a picture that two cameras must have seen
WIDEST_ANGLE = np.radians(50)  # between a line of sight and a camera's that vouches for it
SKY = 1e4  # times the typical depth


@dataclass(frozen=True)
class Survey:
    """What each of a capture's cameras saw."""

    cameras: np.ndarray
    """(N, 4, 4) camera-to-world."""
    focal: np.ndarray
    """(N, 2)."""
    depth: np.ndarray
    """(N, 24, 24) the farthest z-depth around each pixel."""
    typical_depth: np.ndarray
    """(N,)."""

    @classmethod
    def of(cls, render: Renderer, views: Sequence[PosedView]) -> "Survey":
        views = views[:: -(-len(views) // MOST_CAMERAS)]
        cameras = np.array([view.world_from_camera for view in views])
        focal = np.array([_focal(view) for view in views])
        depth = np.array(
            [render(*camera, MAP).depth for camera in zip(cameras, focal, strict=True)]
        )
        useful = np.isfinite(depth).mean((1, 2)) > 0.05
        if useful.sum() < 2:
            raise CamViGError("The cameras see nothing of the scene: are they in its coordinates?")
        typical = np.array([np.median(each[np.isfinite(each)]) for each in depth[useful]])
        return cls(
            cameras[useful], focal[useful], maximum_filter(depth[useful], (1, 3, 3)), typical
        )

    def observed_share(self, camera: np.ndarray, focal: np.ndarray, depth: np.ndarray) -> float:
        """How much of a (size, size) picture two cameras saw, from about the same side."""
        slopes = (pixel_centres(*depth.shape).numpy().reshape(-1, 2) - 0.5) / focal
        sight = np.c_[slopes, np.ones(len(slopes))] @ camera[:3, :3].T
        reach = np.minimum(depth.reshape(-1, 1), SKY * self.typical_depth.max())
        offsets = camera[:3, 3] + sight * reach - self.cameras[:, None, :3, 3]
        local = offsets @ self.cameras[:, :3, :3]
        at = local[..., :2] / local[..., 2:].clip(1e-9) * self.focal[:, None] + 0.5
        x, y = (at * MAP).clip(0, MAP - 1).astype(int).transpose(2, 0, 1)
        unhidden = local[..., 2] < 1.1 * self.depth[np.arange(len(x))[:, None], y, x]
        lengths = np.linalg.norm(offsets, axis=2) * np.linalg.norm(sight, axis=1)
        same_side = (offsets * sight).sum(2) > np.cos(WIDEST_ANGLE) * lengths
        seen = ((at > 0) & (at < 1)).all(2) & unhidden & same_side
        return float((seen.sum(0) >= 2).mean())


@dataclass(frozen=True)
class SurveyedScene:
    renderer: Renderer
    survey: Survey
    anchors: Sequence[int]
    """The survey's cameras around which clips start."""
    aspects: Sequence[float] = ASPECTS

    def start(self, rng: np.random.Generator) -> Start:
        anchor = rng.choice(self.anchors)
        turn = Rotation.from_rotvec(rng.normal(0, [7, 7, 2]), degrees=True).as_matrix()
        shift = rng.normal(0, 0.08, 3) * self.survey.typical_depth[anchor]
        shape = np.array([1, rng.choice(self.aspects)])
        # About the widest picture of that shape that fits in the photo.
        focal = shape * (self.survey.focal[anchor] / shape).max() * rng.uniform(0.85, 1.3)
        return Start(self.survey.cameras[anchor] @ assemble(turn, shift), focal)

    def render(
        self, world_from_camera: np.ndarray, focal: np.ndarray, size: int, time: float = 0.0
    ) -> View:
        return self.renderer(world_from_camera, focal, size)

    def allows(self, world_from_camera: np.ndarray, focal: np.ndarray | None = None) -> bool:
        """Without (N, 2) `focal` lengths, only the middle of each picture is judged."""
        if focal is None:
            focal = np.full((len(world_from_camera), 2), 2 * self.survey.focal.max())
        last = len(world_from_camera) - 1
        return all(
            self._sees_well(world_from_camera[index], focal[index])
            and self._is_clear(world_from_camera[0, :3, 3], world_from_camera[index, :3, 3])
            for index in sorted({0, last // 4, last // 2, 3 * last // 4, last}, reverse=True)
        )

    def median_depth(self, start: Start) -> float:
        return float(np.median(self.renderer(start.world_from_camera, start.focal, PROBE).depth))

    def _sees_well(self, camera: np.ndarray, focal: np.ndarray) -> bool:
        depth = self.renderer(camera, focal, PROBE).depth
        nearest = np.linalg.norm(self.survey.cameras[:, :3, 3] - camera[:3, 3], axis=1).argmin()
        roomy = depth.min() > 0.15 * self.survey.typical_depth[nearest]
        return bool(roomy and self.survey.observed_share(camera, focal, depth) >= OBSERVED)

    def _is_clear(self, origin: np.ndarray, end: np.ndarray) -> bool:
        length = np.linalg.norm(end - origin)
        if length < 1e-4 * self.survey.typical_depth.min():
            return True
        ahead = self.renderer(looking_at(origin, end), np.full(2, 2.0), 4).depth
        return bool(ahead.min() > 1.3 * length)


def looking_at(eye: np.ndarray, target: np.ndarray, up: np.ndarray | None = None) -> np.ndarray:
    """A (4, 4) camera-to-world pose; with no `up`, at any roll."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, np.eye(3)[np.abs(forward).argmin()] if up is None else up)
    right /= np.linalg.norm(right)
    return assemble(np.stack([right, np.cross(forward, right), forward], 1), eye)


def _focal(view: PosedView) -> tuple[float, float]:
    lens = view.lens
    return (lens.fx / lens.width, lens.fy / lens.height) if lens else (1.0, 1.0)
