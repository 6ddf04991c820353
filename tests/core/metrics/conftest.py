import cv2
import numpy as np
import pytest
import torch

from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.image.raster import pixel_centres


def _texture(rng, side):
    octaves = [cv2.resize(rng.random((n, n, 3), np.float32), (side, side)) for n in (12, 40, 110)]
    return np.mean(octaves, 0)


@pytest.fixture(scope="session")
def film_layers():
    """Films textured cards at several depths, by plane homographies alone."""
    rng = np.random.default_rng(0)
    wall, floor, box = (_texture(rng, 512) for _ in range(3))
    # Texture, depth, and left, top, right, bottom as slopes from the first camera.
    cards = [
        (wall, 1.8, (-1.1, -1.1, 1.1, 1.1)),
        (floor, 1.0, (-0.2, -0.6, 0.3, 0.6)),
        (box, 0.6, (-0.7, 0.1, 0.0, 0.8)),
    ]

    def film(path, size=(256, 160), flat=False):
        frames = []
        for pose, fov in zip(*path.arrays(), strict=True):
            focal = size[0] / 2 / np.tan(np.radians(fov) / 2)
            lens = np.array(
                [[focal, 0, size[0] / 2 - 0.5], [0, focal, size[1] / 2 - 0.5], [0, 0, 1]]
            )
            frame = np.zeros((size[1], size[0], 3), np.float32)
            for texture, depth, (left, top, right, bottom) in cards:
                card = [[(right - left) / 512, 0, left], [0, (bottom - top) / 512, top], [0, 0, 1]]
                placed = np.array(card) * (1 if flat else depth) - np.outer(pose[:3, 3], [0, 0, 1])
                warp = lens @ pose[:3, :3].T @ placed
                texture = cv2.GaussianBlur(texture, (0, 0), 1.2)
                cv2.warpPerspective(texture, warp, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
            frames.append(frame)
        return torch.from_numpy(np.stack(frames))

    return film


@pytest.fixture(scope="session")
def film_photo():
    """Films a photo with measured disparity, by inverting its exact flow."""

    def film(file, path, width=320):
        photo = cv2.imread(str(file))[..., ::-1]
        size = (width, round(width * photo.shape[0] / photo.shape[1]))
        photo = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
        known = cv2.imread(str(file.with_suffix(".png")), cv2.IMREAD_UNCHANGED).astype(np.float32)
        known = cv2.resize(known, size, interpolation=cv2.INTER_NEAREST)
        disparity = np.where(known > 0, known / np.median(known[known > 0]), 1).astype(np.float32)
        disparity = torch.from_numpy(cv2.medianBlur(disparity, 5))
        flows = camera_flow(disparity, path.poses, focal_lengths(path.fov, size[0] / size[1]))
        pixels = (pixel_centres(*size[::-1]).numpy() * size - 0.5).astype(np.float32)
        frames = []
        for flow in (flows.numpy() * size).astype(np.float32):
            source = pixels
            for _ in range(5):
                source = pixels - cv2.remap(flow, source, None, 1, borderMode=cv2.BORDER_REPLICATE)
            frames.append(cv2.remap(photo, source, None, cv2.INTER_CUBIC))
        return np.stack(frames)

    return film
