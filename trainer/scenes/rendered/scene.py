"""A random layout under random light, seen through an imperfect camera."""

import cv2
import numpy as np
import torch

from camvig_core.camera.projection import rays_through
from camvig_core.image.raster import pixel_centres

from ..base import Scene, Start, View
from . import textures
from .layouts import SHARES, Layout
from .library import Library
from .mesh import joined, unit
from .props import Props, turned
from .tracer import Light, Tracer

ASPECTS = (1, 1, 4 / 3, 4 / 3, 4 / 3, 3 / 2, 16 / 9, 3 / 4, 2 / 3, 9 / 16)
PROBE_FOCAL = np.array([0.9, 0.9])


class RenderedScene(Scene):
    def __init__(
        self, library: Library, seed: int, moving: bool = False, layout: Layout | None = None
    ) -> None:
        """With `moving`, a few things cross the scene during a clip."""
        rng = np.random.default_rng(seed)
        props = Props(library, rng)
        self._atlas = library.atlas
        self._layout = layout or list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))](
            props
        )
        things = self._layout.things
        count = min(len(things) // 2, 5) if moving else 0
        self._still = Tracer(joined(things[: len(things) - count]))
        self._movers = Tracer(joined(things[-count:])) if count else None
        self._velocity = (turned(rng.uniform(0, 360))[:, 2] * things[-1].size.max() * 0.3).astype(
            np.float32
        )
        self._light = _light(rng, self._layout)
        self._exposure = rng.uniform(0.8, 2.2)
        self._aperture = rng.uniform(0.004, 0.014) * (rng.random() < self._layout.defocus)

    def start(self, rng: np.random.Generator) -> Start:
        eye, target, fov = self._layout.aim(rng)
        forward = unit(target - eye)
        right = unit(np.cross(forward, (0, 1, 0)))
        pose = np.eye(4)
        pose[:3, :3] = np.stack([right, np.cross(forward, right), forward], 1)
        pose[:3, :3] @= turned(0, 0, rng.normal(0, 2))
        pose[:3, 3] = eye
        aspect = rng.choice(ASPECTS)
        return Start(
            pose, np.array([1, aspect]) * max(1, 1 / aspect) / (2 * np.tan(np.radians(fov / 2)))
        )

    def allows(self, world_from_camera: np.ndarray) -> bool:
        eyes = world_from_camera[:, :3, 3]
        depth = self._still.cast(eyes[0], _rays(world_from_camera[0], PROBE_FOCAL, 12)).distance
        if np.isfinite(depth).mean() < 0.3:
            return False
        # A nearly flat view from very close is the inside of something.
        near, middle = np.quantile(depth[np.isfinite(depth)], [0.03, 0.5])
        crossed = self._still.cast(eyes[:-1], np.diff(eyes, axis=0) + 1e-9).distance < 2
        return bool(middle > 0.45 and near > 0.25 and not crossed.any())

    def render(
        self, world_from_camera: np.ndarray, focal: np.ndarray, size: int, time: float = 0.0
    ) -> View:
        eye, rays = (
            world_from_camera[:3, 3].astype(np.float32),
            _rays(world_from_camera, focal, size),
        )
        colour, depth = self._still.shade(eye, rays, self._light, self._atlas)
        velocity = None
        if self._movers:
            moved = self._movers.shade(eye - time * self._velocity, rays, self._light, self._atlas)
            in_front = (moved[1] < depth)[..., None]
            colour, depth = np.where(in_front, moved[0], colour), np.minimum(moved[1], depth)
            velocity = in_front * self._velocity
        if self._aperture:
            colour = _defocused(colour, depth, self._aperture * size)
        rgb = np.sqrt(1 - np.exp(-self._exposure * colour.clip(0)), dtype=np.float32)
        return View(cv2.GaussianBlur(rgb, (3, 3), 0.45), depth, velocity)

    def things(self, start: Start, size: int) -> np.ndarray:
        """Return (size, size) instance numbers: 1 for sky, and 2 upwards for the static things."""
        pose = start.world_from_camera
        faces = self._still.cast(pose[:3, 3], _rays(pose, start.focal, size)).face
        firsts = np.cumsum([-1, 1] + [len(thing.part) for thing in self._layout.things])
        return np.searchsorted(firsts, faces, "right")


def _rays(world_from_camera: np.ndarray, focal: np.ndarray, size: int) -> np.ndarray:
    rays = rays_through(pixel_centres(size, size), torch.tensor(focal, dtype=torch.float32))
    return rays.numpy() @ world_from_camera[:3, :3].T.astype(np.float32)


def _defocused(colour: np.ndarray, depth: np.ndarray, radius: float) -> np.ndarray:
    """Blur what lies behind the middle of the picture, without bleeding the subject into it."""
    third = len(depth) // 3
    focus = np.quantile(1 / depth[third:-third, third:-third], 0.7) + 1e-6
    behind = (1.6 * (0.9 - 1 / (depth * focus))).clip(0, 1)[..., None].astype(np.float32)
    soft = cv2.GaussianBlur(np.dstack([colour * behind, behind]), (0, 0), radius)
    return colour + (soft[..., :3] / (soft[..., 3:] + 1e-6) - colour) * behind


def _light(rng: np.random.Generator, layout: Layout) -> Light:
    warmth = np.array([1.15, 1, 0.8]) ** rng.normal(0.3, 0.7)
    sun = turned(rng.uniform(0, 360), -rng.uniform(12, 70))[:, 2]
    dusk = layout.lamp is None and rng.random() < 0.2
    level = rng.uniform(0.15, 0.6) if dusk else 1.0
    horizon = np.array([1.3, 0.7, 0.4] if dusk else [0.85, 0.95, 1.1]) * rng.uniform(0.6, 1.5)
    zenith = np.array([0.1, 0.28, 0.8]) ** rng.uniform(0.3, 1.2) * level
    cover = (0.6 * textures.noise(rng, 128, 1.5) + rng.uniform(-0.8, 0.6)).clip(0, 1)
    towards = sun if layout.lamp is None else layout.lamp
    direct, ambient = (
        warmth * rng.uniform(0.2, 1.8) * level,
        rng.uniform(0.4, 1.2) * level * warmth**0.3,
    )
    return Light(
        towards=towards.astype(np.float32),
        lamp=layout.lamp is not None,
        direct=direct.astype(np.float32),
        ambient=ambient.astype(np.float32),
        horizon=horizon.astype(np.float32),
        zenith=zenith.astype(np.float32),
        clouds=cover,
        haze_distance=layout.haze_distance,
        gloss=rng.uniform(0, 0.35),
    )
