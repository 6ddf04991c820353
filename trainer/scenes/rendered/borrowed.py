"""Adds real photos to the scenes' library, as textures, as pictures and as cut-out meshes."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates

from ...data.photo_folder import Cutout, PhotoFolder
from . import textures
from .library import Library
from .mesh import Mesh

MOST_PHOTOS = 700
MOST_CARDS = 600
"""Their textures and the furniture's must fit an atlas that OpenCV can index."""
CARD_ROWS = 200
FACET_COLUMNS = 12
ROUNDNESS = 0.7
"""A card's thickness, as a share of that of a half cylinder with the same outline."""


def with_photos(library: Library, folder: PhotoFolder, held_out: bool) -> Library:
    """Return the library with textures and cut-outs from one split of the folder."""
    rng = np.random.default_rng(0)
    first = len(library.atlas) // textures.TILE * textures.COLUMNS
    tiles: list[np.ndarray] = []
    swatches = {kind: list(numbers) for kind, numbers in library.swatches.items()}

    def add(pixels: np.ndarray, kinds: str = "") -> int:
        for kind in kinds.split():
            swatches.setdefault(kind, []).append(first + len(tiles))
        tiles.append(cv2.resize(pixels, (textures.TILE,) * 2, interpolation=cv2.INTER_AREA))
        return first + len(tiles) - 1

    for number, file in enumerate(folder.photos(held_out)[:MOST_PHOTOS]):
        photo = folder.read(file)[0]
        # Few, since a whole photo that lies flat teaches that real things are flat.
        if number % 7 == 0:
            add(photo, "printed")
        elif number % 2:
            add(_even_patch(photo[len(photo) * 3 // 5 :], rng), "ground found")
        else:
            add(_even_patch(photo, rng), "found" if number % 4 else "grain facade")
    standing = [cutout for cutout in folder.cutouts(held_out) if not cutout.cropped]
    cards = [_card(each, add(each.pixels[..., :3])) for each in standing[:MOST_CARDS]]
    return replace(
        library,
        models=library.models | {"card": [card for card in cards if len(card.part)]},
        atlas=np.concatenate([library.atlas, textures.build_atlas(tiles)]),
        swatches=swatches,
    )


def _even_patch(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the random patch that is most like one material, mirrored so that it tiles."""

    def evenness(patch: np.ndarray) -> float:
        fine, coarse = (
            cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA) for side in (48, 4)
        )
        return float(fine.std((0, 1)).mean() / (coarse.std((0, 1)).mean() + 4))

    side = min(*photo.shape[:2], textures.TILE // 2)
    corners = rng.integers(np.subtract(photo.shape[:2], side - 1), size=(12, 2))
    patch = max((photo[y : y + side, x : x + side] for y, x in corners), key=evenness)
    return np.pad(patch, ((0, side), (0, side), (0, 0)), "symmetric")


def _card(cutout: Cutout, texture: int) -> Mesh:
    """Return a cut-out as a mesh that is a metre tall and bulges towards +z.

    A flat card would teach the depth network that people and animals are flat. Each run of opaque
    pixels in a row becomes a strip, which is split into facets that follow the bulge.
    """
    alpha = cv2.resize(cutout.pixels[..., 3], (CARD_ROWS,) * 2, interpolation=cv2.INTER_AREA)
    opaque = alpha[::-1] > 160
    padded = np.pad(opaque, ((0, 0), (1, 1)))
    split = np.arange(CARD_ROWS + 1) % FACET_COLUMNS == 0
    before, after = padded[:, :-1], padded[:, 1:]
    low, left = np.nonzero(after & (split | ~before))
    right = np.nonzero(before & (split | ~after))[1]
    # Rows overlap by a half, so that no crack opens between two whose facets differ.
    high = low + 1.5
    strips = [left, low, right, low, right, high, left, low, right, high, left, high]
    uv = (np.stack(strips, 1).reshape(-1, 3, 2) / CARD_ROWS).astype(np.float32).clip(0, 0.9999)
    aspect = cutout.pixels.shape[1] / cutout.pixels.shape[0]
    bulge = map_coordinates(_bulge(opaque, aspect), CARD_ROWS * uv.T[::-1], order=1).T
    corners = np.dstack([(uv[..., 0] - 0.5) * aspect, uv[..., 1], bulge]).astype(np.float32)
    normals = np.broadcast_to(np.array([0, 0.6, 0.8], np.float32), corners.shape)
    white = np.ones((1, 3), np.float32)
    return Mesh(corners, normals, uv, np.zeros(len(uv), np.int32), white, np.array([texture]))


def _bulge(opaque: np.ndarray, aspect: float) -> np.ndarray:
    """Inflate a silhouette to a rounded profile, and return its thickness at each pixel corner."""
    spacing = 1 / CARD_ROWS, aspect / CARD_ROWS
    inward = distance_transform_edt(np.pad(opaque, 1), spacing)[:-1, :-1]
    inward = cv2.GaussianBlur(inward, (0, 0), FACET_COLUMNS / 2)
    return ROUNDNESS * np.sqrt(inward * (2 * inward.max() - inward))
