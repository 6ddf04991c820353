"""Augmented crops of photos, from which the inpainter learns."""

import cv2
import numpy as np


def random_crop(photo: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a (side, side, 3) float32 square of a uint8 photo, in 0..1.

    It is zoomed, and may be rotated, mirrored, out of focus and recoloured.
    """
    size = np.array(photo.shape[1::-1])
    zoom = rng.uniform(0.62, 1) if rng.random() < 0.8 else rng.uniform(0.3, 0.62)
    angle = rng.uniform(-0.25, 0.25) * (rng.random() < 0.35)
    angle += np.pi / 2 * rng.integers(4) * (rng.random() < 0.15)
    cos, sin = np.cos(angle), np.sin(angle)
    # A rotated square's bounding box is larger than the square, and must fit in the photo.
    growth = abs(cos) + abs(sin)
    extent = size.min() * min(zoom, 1 / growth)
    centre = growth * extent / 2 + rng.random(2) * (size - growth * extent)
    linear = extent / side * np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]), 1]
    photo_from_crop = np.column_stack([linear, centre - 0.5 - linear.sum(1) * (side - 1) / 2])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        photo, photo_from_crop, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT
    )
    if rng.random() < 0.12:
        crop = cv2.GaussianBlur(crop, (0, 0), 2.5)
    return _recoloured(crop.astype(np.float32) / 255, rng)


def collage(crop: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lay a band or a ring of another crop over one, which teaches that edges run on."""
    side = len(crop)
    y, x = (np.indices((side, side)) + 0.5) / side - 0.5
    if rng.random() < 0.75:
        angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(2)
        distance = x * np.cos(angle) + y * np.sin(angle) + rng.uniform(-0.4, 0.4)
    else:
        centre = rng.uniform(-0.75, 0.75, 2)
        distance = np.hypot(x - centre[0], y - centre[1]) - rng.uniform(0.2, 0.7)
    half_width, softness = 0.005 + 0.35 * rng.random() ** 2, 1 + 3 * rng.random() ** 2
    alpha = ((half_width - abs(distance)) * side / softness + 0.5).clip(0, 1)[..., None]
    # Poles, rails and wires are mostly plainer than a photo, so the band fades to its mean colour.
    band = other + rng.random() ** 0.5 * (other.mean((0, 1)) - other)
    return (crop + alpha * (band - crop)).astype(np.float32)


def _recoloured(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    channels = rng.permutation(3) if rng.random() < 0.15 else np.arange(3)
    saturation = rng.uniform(0.6, 1.5) * (rng.random() > 0.05)
    mixing = saturation * np.eye(3)[channels] + (1 - saturation) / 3
    gamma, gain = float(np.exp(rng.uniform(-0.4, 0.5))), rng.uniform(0.8, 1.2)
    return (cv2.transform(crop, mixing).clip(0, 1) ** gamma * gain).clip(0, 1)
