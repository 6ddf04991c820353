"""Makes clean renders look like photos, with tone curves, colour casts, noise and JPEG."""

import cv2
import numpy as np


def worn(photo: np.ndarray, rng: np.random.Generator, borders: bool = True) -> np.ndarray:
    """Degrade an (S, S, 3) uint8 picture at random. Nothing moves, so its depth still fits."""
    rgb = photo.astype(np.float32) / 255
    grey = rgb.mean(2, keepdims=True)
    rgb = (grey + (rgb - grey) * rng.uniform(0.4, 1.15) * (rng.random() > 0.04)).clip(0, 1)
    black, white = np.quantile(rgb[::4, ::4], [0.003, 0.99])
    stretched = ((rgb - black) / max(white - black, 0.3)).clip(0, 1)
    rgb = (rgb + (stretched - rgb) * rng.uniform(0, 0.9)) ** rng.uniform(0.85, 1.6)
    rgb = rgb * np.array([1.1, 1, 0.86]) ** rng.normal(0.3, 0.6) * rng.uniform(0.85, 1.15)
    pools = cv2.resize(rng.normal(0, 0.15, (3, 3)), photo.shape[:2], interpolation=cv2.INTER_CUBIC)
    rgb = rgb * np.exp(pools)[..., None]
    rgb += rng.uniform(0, 0.8) * (rgb - cv2.GaussianBlur(rgb, (0, 0), 1))
    rgb += rng.normal(0, rng.uniform(0, 0.012), photo.shape)
    if borders and rng.random() < 0.15:
        width = rng.integers(1, 7)
        border = np.pad(
            np.zeros(np.subtract(photo.shape[:2], 2 * width), bool), width, constant_values=True
        )
        rgb[border] = rng.choice([0, 1, 1])
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(80, 100))]
    encoded = cv2.imencode(
        ".jpg", (255 * rgb.clip(0, 1)).round().astype(np.uint8)[..., ::-1], quality
    )[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1].copy()
