"""Packs a key view as small textured meshes, and makes the matrices that project them."""

import base64
import io
import zlib
from typing import Any

import numpy as np
from PIL import Image

from ...camvig_core import Scene
from ...camvig_core.camera.pinhole import Rays
from ...camvig_core.scene.export.mesh import EMPTY, Mesh
from ...camvig_core.scene.export.surfaces import Surface, surfaces_of

PHOTO_SIDE = 560
"""The photo is sent with about this many pixels a side, which suits a large node."""
STEPS = 4096
"""Vertices are quantised to this many steps along a side, and to a disparity of 1."""
NEAREST = 0.01
"""The near clipping plane, in median depths."""


def packed(scene: Scene, number: int) -> dict[str, Any]:
    """Return the layers, back to front. A vertex is x, y in picture fractions, and disparity."""
    view, (height, width) = scene.key_views[number], scene.photo.shape[:2]
    focal = view.camera(width / height).focal[0]
    picture = view.in_picture(view.layers[0].colour) if number else scene.photo
    surfaces = surfaces_of(picture, view, PHOTO_SIDE)
    layers = [_layer(surface, focal) for surface in reversed(surfaces) if surface.alpha.any()]
    left, top, right, bottom = (surfaces[0].box * focal + 0.5).ravel().tolist()
    return {"layers": layers, "steps": STEPS, "box": [left, top, right - left, bottom - top]}


def clip_matrices(rays: Rays) -> np.ndarray:
    """Return an (n, 16) column-major matrix for each camera, from vertices to clip space."""
    offsets = np.tile([[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]], (len(rays.eye), 1, 1))
    offsets[:, :, 2] = -rays.eye
    x, y, w = (np.linalg.inv(rays.homography) @ offsets).transpose(1, 0, 2)
    z = w - (0, 0, 2 * NEAREST, 0)
    return np.stack([2 * x - w, w - 2 * y, z, w], 2).reshape(-1, 16)


def _layer(surface: Surface, focal: np.ndarray) -> dict[str, str]:
    mesh = Mesh.of(surface)
    used, corners = np.unique(mesh.triangles[mesh.kinds != EMPTY].ravel(), return_inverse=True)
    points = mesh.points[used]
    vertices = np.column_stack([points[:, :2] * focal + 0.5 * points[:, 2:], np.ones(len(used))])
    triangles = np.sort(corners.reshape(-1, 3))
    return {
        "vertices": _triples((vertices / points[:, 2:] * STEPS).round()),
        "triangles": _triples(triangles[np.lexsort(triangles.T[::-1])]),
        "colour": _webp(np.dstack([surface.colour, surface.alpha]), quality=75),
        "invented": _webp(surface.invented.astype(np.uint8) * 255, lossless=True),
    }


def _triples(rows: np.ndarray) -> str:
    """Compress (n, 3) integers: delta and zigzag coding, split into byte planes, then deflate."""
    steps: np.ndarray = np.diff(rows.astype(np.int64), axis=0, prepend=0).T.ravel()
    folded = (steps << 1 ^ steps >> 63).astype("<u4")  # 0, -1, 1, -2 become 0, 1, 2, 3
    return base64.b64encode(zlib.compress(folded[:, None].view(np.uint8).T.tobytes())).decode()


def _webp(pixels: np.ndarray, **options: Any) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "WEBP", method=2, **options)
    return base64.b64encode(file.getvalue()).decode()
