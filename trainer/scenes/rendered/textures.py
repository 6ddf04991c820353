"""Generated textures, and a mip-mapped atlas that holds them beside the furniture's own."""

import string

import cv2
import numpy as np

TILE = 256
LEVELS = 6
COLUMNS = 32
Rng = np.random.Generator


def noise(rng: Rng, size: int, exponent: float = 1.5, stretch: float = 1.0) -> np.ndarray:
    """Return (size, size) tileable 1/f noise of unit variance. A higher `exponent` is smoother."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None] * stretch, np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(size, size))) / frequency**exponent)
    return (field / field.std()).astype(np.float32)


def colour(rng: Rng, vivid: float = 0.5) -> np.ndarray:
    warm = np.array([1.0, 0.93, 0.82]) ** rng.uniform(-0.5, 2.5)
    grey = rng.uniform(0.1, 1) ** 0.6 * warm
    return (grey + (rng.uniform(0, 1, 3) - grey) * rng.uniform() ** (1 / vivid - 1)).clip(0.02, 1)


def _blend(rng: Rng, mask: np.ndarray, vivid: float = 0.4) -> np.ndarray:
    first = colour(rng, vivid)
    return first + (colour(rng, vivid) - first) * mask.clip(0, 1)[..., None]


def _repeats(across: np.integer | int, up: np.integer | int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.meshgrid(np.arange(TILE) / TILE * across, np.arange(TILE) / TILE * up)
    return x, y


def grain(rng: Rng) -> np.ndarray:
    """Make a texture like plaster, wood, cloth or stone."""
    field = noise(rng, TILE, rng.uniform(0.5, 1.6), rng.choice([1, 1, 12]))
    return colour(rng, 0.3) * (1 + rng.uniform(0.02, 0.2) * field[..., None])


def pattern(rng: Rng) -> np.ndarray:
    x, y = _repeats(rng.integers(1, 12), rng.integers(1, 12))
    a, b = np.sin(2 * np.pi * x), np.sin(2 * np.pi * y)
    fields = [a, a * b, a + b, noise(rng, TILE, 1.5), np.sin(4 * noise(rng, TILE, 2))]
    return _blend(rng, 4 * (fields[rng.integers(len(fields))] - rng.uniform(-0.3, 0.7)), 0.6)


def tiling(rng: Rng) -> np.ndarray:
    """Make a texture of tiles, bricks or planks."""
    x, y = _repeats(rng.integers(1, 6), 2 * rng.integers(1, 7))
    x = x + rng.choice([0, 0.5]) * np.floor(y)
    shade = 1 + rng.uniform(0, 0.2) * rng.normal(size=(16, 16))[y.astype(int), x.astype(int)]
    joint = (x % 1 < 0.03) | (y % 1 < 0.07)
    return np.where(joint[..., None], colour(rng, 0.15), grain(rng) * shade[..., None])


def facade(rng: Rng) -> np.ndarray:
    x, y = _repeats(rng.integers(4, 9), 4)
    across, up = rng.uniform(0.18, 0.47), rng.uniform(0.2, 0.42)
    outside = np.maximum(abs(x % 1 - 0.5) - across, abs(y % 1 - 0.5) - up)[..., None]
    glint = rng.uniform(0.4, 1.4, (9, 9, 1))[y.astype(int), x.astype(int)]
    glass = np.array([0.25, 0.32, 0.4]) * rng.uniform(0.3, 1.6) * glint
    frame = np.where(outside < 0.04, colour(rng, 0.15), grain(rng))
    return np.where(outside < 0, glass, frame)


def printed(rng: Rng, icons: list[np.ndarray]) -> np.ndarray:
    """Make a texture like a poster, a map or packaging, with shapes, words and small pictures."""
    page = np.ascontiguousarray([grain, pattern][rng.integers(2)](rng), np.float32)
    for _ in range(rng.integers(3, 40)):
        x, y, u, v = rng.integers(0, TILE, 4).tolist()
        ink, kind = colour(rng, 0.7).tolist(), rng.integers(6)
        if kind == 0:
            cv2.circle(page, (x, y), u // 5, ink, -1)
        elif kind == 1:
            cv2.rectangle(page, (x, y), (x + u // 3, y + v // 3), ink, -1)
        elif kind == 2:
            cv2.line(page, (x, y), (u, v), ink, int(rng.integers(1, 4)))
        elif kind == 3 and icons:
            icon = icons[rng.integers(len(icons))][: TILE - y // 2, : TILE - x // 2] / 255
            spot = page[y // 2 : y // 2 + icon.shape[0], x // 2 : x // 2 + icon.shape[1]]
            spot += (icon[..., :3] - spot) * icon[..., 3:]
        else:
            stencil = np.zeros((TILE, TILE), np.uint8)
            word = "".join(rng.choice(list(string.ascii_letters), 9))
            cv2.putText(stencil, word, (x // 2, y), cv2.FONT_HERSHEY_DUPLEX, 0.3 + u / 200, 255)
            page += (np.array(ink) - page) * stencil[..., None] / 255
    return page


def ground(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    """Make a texture like grass, soil, sand, rock or asphalt."""
    tones = [(0.3, 0.45, 0.15), (0.45, 0.5, 0.2), (0.45, 0.35, 0.22), (0.8, 0.7, 0.5), (0.4,) * 3]
    first, second = rng.choice(tones, 2) * rng.uniform(0.8, 1.2, (2, 3))
    mix = (0.3 + 0.5 * noise(rng, TILE, 1.3)).clip(0, 1)[..., None]
    fine = cv2.resize(photos[rng.integers(len(photos))], (TILE, TILE), interpolation=cv2.INTER_AREA)
    return (first + (second - first) * mix) * (fine / fine.mean())[..., None] ** rng.uniform(0.3, 1)


def build_atlas(textures: list[np.ndarray]) -> np.ndarray:
    """Pack textures into one uint8 image, each with its mip levels stacked at its right."""
    atlas = np.zeros((-(-len(textures) // COLUMNS) * TILE, COLUMNS * TILE * 3 // 2, 3), np.uint8)
    for number, texture in enumerate(textures):
        for level in range(LEVELS):
            left, top, side = _place(np.array(number), np.array(level))
            small = cv2.resize(texture, (int(side), int(side)), interpolation=cv2.INTER_AREA)
            atlas[top : top + side, left : left + side] = small
    return atlas


def _place(number: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    side, smaller = TILE >> level, level > 0
    left = number % COLUMNS * (TILE * 3 // 2) + smaller * TILE
    return left, number // COLUMNS * TILE + smaller * (TILE - 2 * side), side


def sample(atlas: np.ndarray, number: np.ndarray, uv: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) colours at (H, W, 2) coordinates. A pixel covers `blur` of the texture."""
    level = np.log2(blur * TILE + 1e-9).clip(0, LEVELS - 1).astype(np.int32)
    left, top, side = _place(number, level)
    within = uv - np.floor(uv)
    x = (left + within[..., 0] * (side - 1)).astype(np.float32)
    y = (top + (1 - within[..., 1]) * (side - 1)).astype(np.float32)
    return cv2.remap(atlas, x, y, cv2.INTER_LINEAR) * np.float32(1 / 255)
