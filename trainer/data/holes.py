"""Random holes for the inpainter to fill, shaped like those that a camera move opens."""

import cv2
import numpy as np

HOLE_SHARE = 0.08, 0.75
"""The least and the most of a crop that a hole covers."""
SMALLEST_SILHOUETTE = 1500
"""In pixels. A smaller mask has too rough an outline to be enlarged."""
KIND_SHARES = {"objects": 0.55, "blob": 0.15, "strokes": 0.08, "margins": 0.22}


def silhouettes_of(segments: np.ndarray) -> list[np.ndarray]:
    """Return a tightly cropped 0/1 mask for each large object in a map of numbered segments."""
    areas = np.bincount(segments.ravel())
    silhouettes = []
    for number in np.flatnonzero(areas[1:] > SMALLEST_SILHOUETTE) + 1:
        mask = (segments == number).astype(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        silhouettes.append(mask[y : y + height, x : x + width])
    return silhouettes


def random_hole(side: int, silhouettes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return a (side, side) uint8 mask that is 1 in the hole.

    A move uncovers what lay behind objects and poles, and margins beyond the photo's border.
    With no silhouettes, blobs stand in for the objects.
    """
    while True:
        hole = np.zeros((side, side), np.uint8)
        kind = rng.choice(list(KIND_SHARES), p=list(KIND_SHARES.values()))
        if kind == "objects" and silhouettes:
            hole = _objects(side, silhouettes, rng)
        elif kind in ("objects", "blob"):
            noise = rng.normal(size=[rng.integers(3, 9)] * 2)
            field = cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
            hole |= field > np.quantile(field, rng.uniform(0.3, 0.85))
        elif kind == "strokes":
            for _ in range(rng.integers(2, 7)):
                start, end = (side * rng.uniform(-0.13, 1.13, (2, 2))).astype(int).tolist()
                cv2.line(hole, start, end, (1,), 1 + int(side * rng.uniform(0.015, 0.17)))
        if kind == "margins" or rng.random() < 0.4:
            for border in np.flatnonzero(rng.random(4) < 0.45).tolist():
                np.rot90(hole, border)[: int(side * rng.uniform(0.03, 0.32))] = 1
        if rng.random() < 0.2:  # a mask that was found at a lower resolution has a stepped rim
            hole = hole[::4, ::4].repeat(4, 0).repeat(4, 1)
        if HOLE_SHARE[0] < hole.mean() < HOLE_SHARE[1]:
            return hole


def _objects(side: int, silhouettes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    hole = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, 4)):
        shape = silhouettes[rng.integers(len(silhouettes))]
        centre = np.array(shape.shape[::-1]) / 2
        scale = side * rng.uniform(0.25, 1.3) / max(shape.shape)
        placement = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 12), scale)
        placement[:, 2] += rng.uniform(0, side, 2) - centre
        hole |= cv2.warpAffine(shape, placement, (side, side)) > 0
    return cv2.dilate(hole, np.ones([rng.integers(1, 8)] * 2, np.uint8))
