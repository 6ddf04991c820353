"""Wraps a reconstruction as a Scene, which is trusted only where the capture's cameras looked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from camvig_core.camera.formats import PosedView
from camvig_core.camera.poses import assemble
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pixel_centres

from .base import Scene, Start, View
from .field.photos import turns_to_upright, unmasked_share

Renderer = Callable[[np.ndarray, np.ndarray, int], Iterable[View]]
"""Renders (N, 4, 4) camera-to-world poses, with (N, 2) focal lengths over width and height, at one
size. If batching gains it nothing, it renders lazily, so that a failed check skips the rest."""

ASPECTS = (1, 1, 4 / 3, 3 / 2, 16 / 9, 3 / 4, 9 / 16)
MOST_CAMERAS = 400
PROBE_SIZE = 12
"""The side of the small depth maps by which a new camera is judged."""
MAP_SIZE = 24
"""The side of the depth map that is kept for each of the capture's cameras."""
LEAST_OBSERVED = 0.95
"""The share of a new picture that at least two of the capture's cameras must have seen."""
WIDEST_ANGLE = np.radians(50)
"""A camera counts as having seen a point only from within this angle of the new line of sight."""
SKY_DEPTH = 1e4
"""The sky is treated as a surface at this many times the typical depth."""


@dataclass(frozen=True)
class Survey:
    """The visibility of a reconstruction from each of its capture's cameras."""

    cameras: np.ndarray
    """(N, 4, 4) camera-to-world."""
    focal: np.ndarray
    """(N, 2)."""
    depth: np.ndarray
    """(N, 24, 24) the farthest z-depth around each pixel. It is 0 where the photo is masked."""
    typical_depth: np.ndarray
    """(N,) the median depth."""
    turns: np.ndarray
    """(N,) the clockwise quarter turns that make each camera's picture upright."""

    @classmethod
    def of(cls, render: Renderer, views: Sequence[PosedView]) -> "Survey":
        views = views[:: -(-len(views) // MOST_CAMERAS)]
        cameras = np.array([view.world_from_camera for view in views])
        focal = np.array([_focal(view) for view in views])
        depth = np.array([view.depth for view in render(cameras, focal, MAP_SIZE)])
        useful = np.isfinite(depth).mean((1, 2)) > 0.05
        if useful.sum() < 2:
            raise CamViGError("The cameras see nothing of the scene: are they in its coordinates?")
        typical = np.array([np.median(each[np.isfinite(each)]) for each in depth[useful]])
        unmasked = np.array([unmasked_share(view, (MAP_SIZE, MAP_SIZE)) > 0.5 for view in views])
        farthest = np.where(unmasked, maximum_filter(depth, (1, 3, 3)), 0)
        turns = np.array([turns_to_upright(view) for view in views])
        return cls(cameras[useful], focal[useful], farthest[useful], typical, turns[useful])

    def upright(self, number: int) -> Start:
        """Return one of the cameras, rolled so that its picture is upright."""
        turns = self.turns[number]
        roll = Rotation.from_euler("z", -90 * turns, degrees=True).as_matrix()
        focal = self.focal[number, :: -1 if turns % 2 else 1]
        return Start(self.cameras[number] @ assemble(roll, np.zeros(3)), focal)

    def observed_share(self, camera: np.ndarray, focal: np.ndarray, depth: np.ndarray) -> float:
        """Return the share of a depth map's points that two cameras saw from a similar angle."""
        slopes = (pixel_centres(*depth.shape).numpy().reshape(-1, 2) - 0.5) / focal
        sight = np.c_[slopes, np.ones(len(slopes))] @ camera[:3, :3].T
        reach = np.minimum(depth.reshape(-1, 1), SKY_DEPTH * self.typical_depth.max())
        offsets = camera[:3, 3] + sight * reach - self.cameras[:, None, :3, 3]
        local = offsets @ self.cameras[:, :3, :3]
        at = local[..., :2] / local[..., 2:].clip(1e-9) * self.focal[:, None] + 0.5
        x, y = (at * MAP_SIZE).clip(0, MAP_SIZE - 1).astype(int).transpose(2, 0, 1)
        unhidden = local[..., 2] < 1.1 * self.depth[np.arange(len(x))[:, None], y, x]
        lengths = np.linalg.norm(offsets, axis=2) * np.linalg.norm(sight, axis=1)
        same_side = (offsets * sight).sum(2) > np.cos(WIDEST_ANGLE) * lengths
        seen = ((at > 0) & (at < 1)).all(2) & unhidden & same_side
        return float((seen.sum(0) >= 2).mean())


@dataclass(frozen=True)
class SurveyedScene(Scene):
    renderer: Renderer
    survey: Survey
    anchors: Sequence[int]
    """The survey's cameras around which clips start."""
    aspects: Sequence[float] = ASPECTS

    def start(self, rng: np.random.Generator) -> Start:
        anchor = rng.choice(self.anchors)
        photo = self.survey.upright(anchor)
        turn = Rotation.from_rotvec(rng.normal(0, [7, 7, 2]), degrees=True).as_matrix()
        shift = rng.normal(0, 0.08, 3) * self.survey.typical_depth[anchor]
        shape = np.array([1, rng.choice(self.aspects)])
        # About the widest picture of that shape that fits in the photo.
        focal = shape * (photo.focal / shape).max() * rng.uniform(0.85, 1.3)
        return Start(photo.world_from_camera @ assemble(turn, shift), focal)

    def render(
        self, world_from_camera: np.ndarray, focal: np.ndarray, size: int, time: float = 0.0
    ) -> View:
        (view,) = self.render_all(world_from_camera[None], focal[None], size, np.zeros(1))
        return view

    def render_all(
        self, cameras: np.ndarray, focal: np.ndarray, size: int, times: np.ndarray
    ) -> Iterable[View]:
        return self.renderer(cameras, focal, size)

    def allows(self, world_from_camera: np.ndarray, focal: np.ndarray | None = None) -> bool:
        """Check five of the cameras. Without (N, 2) `focal` lengths, check only their centres."""
        if focal is None:
            focal = np.full((len(world_from_camera), 2), 2 * self.survey.focal.max())
        last = len(world_from_camera) - 1
        chosen = sorted({0, last // 4, last // 2, 3 * last // 4, last}, reverse=True)
        cameras, focal = world_from_camera[chosen], focal[chosen]
        probes = self.renderer(cameras, focal, PROBE_SIZE)
        positions = cameras[:, :3, 3]
        return all(map(self._sees_well, cameras, focal, probes)) and self._is_clear(
            positions[-1], positions[:-1]
        )

    def median_depth(self, start: Start) -> float:
        (probe,) = self.renderer(start.world_from_camera[None], start.focal[None], PROBE_SIZE)
        return float(np.median(probe.depth))

    def _sees_well(self, camera: np.ndarray, focal: np.ndarray, probe: View) -> bool:
        """Return whether the camera keeps its distance from surfaces, and sees observed ones."""
        survey = self.survey
        nearest = np.linalg.norm(survey.cameras[:, :3, 3] - camera[:3, 3], axis=1).argmin()
        roomy = probe.depth.min() > 0.15 * survey.typical_depth[nearest]
        return bool(roomy and survey.observed_share(camera, focal, probe.depth) >= LEAST_OBSERVED)

    def _is_clear(self, origin: np.ndarray, ends: np.ndarray) -> bool:
        """Return whether no surface lies on the way from the origin to any of the (N, 3) ends."""
        lengths = np.linalg.norm(ends - origin, axis=1)
        moved = lengths >= 1e-4 * self.survey.typical_depth.min()
        if not moved.any():
            return True
        cameras = np.array([looking_at(origin, end) for end in ends[moved]])
        ahead = self.renderer(cameras, np.full((len(cameras), 2), 2.0), 4)
        return all(
            view.depth.min() > 1.3 * n for view, n in zip(ahead, lengths[moved], strict=True)
        )


def looking_at(eye: np.ndarray, target: np.ndarray, up: np.ndarray | None = None) -> np.ndarray:
    """Return a (4, 4) camera-to-world pose. Without `up`, its roll is arbitrary."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, np.eye(3)[np.abs(forward).argmin()] if up is None else up)
    right /= np.linalg.norm(right)
    return assemble(np.stack([right, np.cross(forward, right), forward], 1), eye)


def _focal(view: PosedView) -> tuple[float, float]:
    lens = view.lens
    return (lens.fx / lens.width, lens.fy / lens.height) if lens else (1.0, 1.0)
