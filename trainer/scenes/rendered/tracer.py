"""Ray casting and shading: a sun or lamp with shadows, ambient occlusion, gloss, sky and haze."""

from dataclasses import dataclass

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from . import textures
from .mesh import UNTEXTURED, Mesh, unit


@dataclass(frozen=True)
class Light:
    """A scene's lighting and sky, in linear colours."""

    towards: np.ndarray
    """The sun's direction or, for a `lamp`, its position."""
    lamp: bool
    direct: np.ndarray
    ambient: np.ndarray
    horizon: np.ndarray
    zenith: np.ndarray
    clouds: np.ndarray
    """(n, n) tileable cover in 0..1."""
    haze_distance: float
    gloss: float


@dataclass(frozen=True)
class Hits:
    face: np.ndarray
    """The index of the triangle that is hit, or -1."""
    distance: np.ndarray
    """In lengths of the ray's direction; infinite for a miss."""
    weights: np.ndarray
    """(..., 3) barycentric."""


class Tracer:
    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, mesh.corners)

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        origins, directions = np.broadcast_arrays(origins, directions)
        rays = (np.ascontiguousarray(a, np.float32).reshape(-1, 3) for a in (origins, directions))
        found = self._scene.run(*rays, output=1)
        face, far, u, v = (
            found[k].reshape(origins.shape[:-1]) for k in ("primID", "tfar", "u", "v")
        )
        weights = np.where(face[..., None] >= 0, np.stack([1 - u - v, u, v], -1), np.float32(1))
        return Hits(face, np.where(face >= 0, far, np.float32(np.inf)), weights)

    def shade(
        self, origin: np.ndarray, rays: np.ndarray, light: Light, atlas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear (H, W, 3) colour and (H, W) distance along (H, W, 3) float32 rays."""
        mesh, hits, view = self.mesh, self.cast(origin, rays), unit(rays)
        sky = hits.face < 0
        distance = np.where(sky, np.float32(1), hits.distance)
        points = origin + rays * distance[..., None]
        normal = unit(_interpolated(mesh.normals, hits))
        facing = _dot(normal, view)
        normal *= np.where(facing > 0, np.float32(-1), np.float32(1))[..., None]

        part = mesh.part.take(hits.face)
        texture, uv = mesh.texture.take(part).astype(np.int32), _interpolated(mesh.uv, hits)
        painted = textures.sample(atlas, texture.clip(0), uv, _footprint(uv))
        painted[texture == UNTEXTURED] = 1
        albedo = np.square(painted * mesh.colour.take(part, 0))

        to_light = unit(light.towards - points) if light.lamp else light.towards
        lit, open_sky = self._visibility(points, normal, distance, light)
        diffuse = _dot(normal, to_light).clip(0) * lit
        highlight = _dot(normal, unit(to_light - view)).clip(0.5) ** 40 * lit * light.gloss
        fill = open_sky * (0.7 + 0.2 * normal[..., 1] + 0.2 * abs(facing))
        colour = albedo * (diffuse[..., None] * light.direct + fill[..., None] * light.ambient)
        colour += highlight[..., None] * light.direct
        colour += (light.horizon - colour) * (1 - np.exp(-distance / light.haze_distance))[
            ..., None
        ]
        if sky.any():
            colour = np.where(sky[..., None], _sky(view, light), colour)
        return colour, hits.distance

    def _visibility(
        self, points: np.ndarray, normal: np.ndarray, distance: np.ndarray, light: Light
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares of the direct and of the ambient light that reach each point.

        Both are soft, so they are traced at every second pixel.
        """
        size = distance.shape[::-1]
        normal, distance = normal[::2, ::2], distance[::2, ::2]
        points = points[::2, ::2] + normal * (2e-3 * distance[..., None])
        if light.lamp:
            lit = self.cast(points, light.towards - points).distance > 1
        else:
            lit = self.cast(points, light.towards).face < 0
        # Nine directions, tiled, so that a 3x3 mean leaves no noise.
        rows, columns = np.indices(distance.shape) % 3
        scatter = _SPHERE[3 * rows + columns]
        free = self.cast(points, unit(1.05 * normal + scatter)).distance / (0.25 * distance)
        shares = np.dstack([lit, 0.2 + 0.8 * free.clip(0, 1)]).astype(np.float32)
        shares[..., 1] = cv2.blur(shares[..., 1], (3, 3))
        soft = cv2.resize(cv2.GaussianBlur(shares, (3, 3), 0.7), size)
        return soft[..., 0], soft[..., 1]


def _spiral(count: int) -> np.ndarray:
    height, angle = np.linspace(-1, 1, 2 * count + 1)[1::2], 2.4 * np.arange(count)
    ring = np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(angle), height, ring * np.sin(angle)], 1).astype(np.float32)


_SPHERE = _spiral(9)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def _interpolated(per_corner: np.ndarray, hits: Hits) -> np.ndarray:
    return np.einsum("hwk,hwkc->hwc", hits.weights, per_corner.take(hits.face, 0))


def _footprint(uv: np.ndarray) -> np.ndarray:
    """Return the length of texture under each pixel.

    The smaller of the two one-sided differences is used, which ignores seams between surfaces.
    """
    spans = []
    for axis in (0, 1):
        change = abs(uv - np.roll(uv, 1, axis))
        step = np.maximum(change[..., 0], change[..., 1])
        spans.append(np.minimum(step, np.roll(step, -1, axis)))
    return np.sqrt(spans[0] * spans[1])


def _sky(view: np.ndarray, light: Light) -> np.ndarray:
    height = view[..., 1:2].clip(0)
    overhead = view[..., ::2] / (height + 0.15) * 0.15 * len(light.clouds)
    cover = cv2.remap(light.clouds, overhead, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    clear = light.horizon + (light.zenith - light.horizon) * np.sqrt(height)
    return clear + (1.15 * light.horizon.max() - clear) * cover[..., None] * (8 * height).clip(0, 1)
