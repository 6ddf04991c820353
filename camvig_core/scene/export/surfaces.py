"""Turns a key view's layers into plain textured surfaces, for programs that sort by depth."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ...progress import ignore
from ...render.layers import KeyView
from ...render.textures import Textures

VERSION = 1
FARTHEST = 100.0
"""The distance at which the sky is placed, in median depths."""
GAP = 0.005
"""Each layer lies at least this share of its distance behind the one before."""
LONGEST_TEXTURE = 4096
"""The longest side of a texture, in pixels. Every phone's GPU supports this much."""


@dataclass(frozen=True)
class Surface:
    colour: np.ndarray
    """(H, W, 3) uint8, not multiplied by alpha."""
    alpha: np.ndarray
    """(H, W) uint8."""
    invented: np.ndarray
    """(H, W) true where the surface is opaque and entirely inpainted."""
    box: np.ndarray
    """(2, 2) the corners of the three maps above, as x and y on the plane at a distance of 1."""
    disparity: np.ndarray
    """(h, w), above 0."""
    extent: np.ndarray
    """(2, 2) the corners of the disparity map, on the same plane."""


def surfaces_of(photo: Tensor, view: KeyView, side: int) -> list[Surface]:
    """Return the surfaces from front to back. The photo is scaled to at most `side`² pixels."""
    size, extent = np.array(photo.shape[1::-1]), np.reshape(view.layout.box, (2, 2))
    longest = (np.ptp(extent, axis=0) * size).max()
    scale = min(1, side / math.sqrt(size.prod()), (LONGEST_TEXTURE - 2) / longest)
    textures = Textures.of(view, photo.numpy(), scale, view.layout.box, ignore)
    # The renderer may have enlarged its textures by a whole factor, which `step` undoes.
    box, texels = np.reshape(textures.box, (2, 2)), np.array(textures.alphas[0].shape[::-1])
    texel = np.ptp(box, axis=0) / texels
    step = round(1 / (texel * np.maximum(1, np.round(size * scale)))[0])
    focal = view.camera(size[0] / size[1]).focal[0]
    box, extent = (box - (step - 1) / 2 * texel - 0.5) / focal, (extent - 0.5) / focal

    surfaces, limit = [], np.full(view.layers[0].disparity.shape, np.inf, np.float32)
    for layer, colour, alpha in zip(view.layers, textures.colours, textures.alphas, strict=True):
        invented = colour[::step, ::step, 3] == 255
        colour, alpha = colour[::step, ::step, :3], alpha[::step, ::step].copy()
        # Texture filtering reads transparent texels too, so give them the background's colour.
        plain = np.where(alpha[..., None] > 0, colour, textures.colours[-1][::step, ::step, :3])
        partly = (alpha > 0) & (alpha < 255)
        plain[partly] = (colour[partly] * (255 / alpha[partly, None])).round().clip(0, 255)
        disparity = np.minimum(layer.disparity.numpy().clip(1 / FARTHEST), limit)
        surfaces.append(Surface(plain, alpha, invented, box, disparity, extent))
        limit = surfaces[0].disparity * (1 - GAP) ** len(surfaces)
    return surfaces


def placed(pixels: np.ndarray, shape: tuple[int, ...], box: np.ndarray) -> np.ndarray:
    """Return (n, 3) points at a distance of 1, for (n, 2) pixels of a map that covers `box`."""
    flat = box[0] + (pixels + 0.5) / shape[1::-1] * (box[1] - box[0])
    return np.column_stack([flat, np.ones(len(flat))])
