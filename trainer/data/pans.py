"""Makes clips by moving a camera across a crop of a real photo, which stands as a tilted plane.

The rest of the photo is the ground truth for what the move reveals. So is whatever a pasted cut-out
hides.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.camera.projection import camera_flow
from camvig_core.clip import FRAMES, SIZE, SPAN
from camvig_core.image.raster import centres, resize

from .paths import Moves, random_camera
from .photo_folder import Cutout
from .shards import KEY_SIZE, PHOTO_SIZE, Clip, TrainingData
from .stills import PhotoFolderSource

CLIPS_A_PHOTO = 4
MOST_EXTENT = 1.9
"""The most that a whole clip may see, in sides of its first frame. More would shrink the crop."""
LEAST_REVEALED = 0.04
"""The least that a clip must see beyond its first frame, in the same units."""
PASTED_SHARE = 0.3
"""The share of the clips with a travelling camera that get a cut-out in front."""
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])


@dataclass(frozen=True)
class PanSource(PhotoFolderSource):
    """`clips` and `held_out` count clips."""

    moves: Moves = "any"

    def build(self, folder: Path, seed: int) -> TrainingData:
        photos = self.photos
        cutouts = cache(photos.cutouts)

        def make(rng: np.random.Generator, count: int, held_out: bool) -> list[Clip]:
            files, clips = photos.photos(held_out), []
            for number in range(count):
                if number % CLIPS_A_PHOTO == 0:
                    photo = photos.read(files[rng.integers(len(files))])[0]
                clips.append(pan_clip(photo, cutouts(held_out), rng, self.moves, self.whole))
            return clips

        data = self.write(folder, seed, make)
        for clips in data.train + data.held_out:
            clips.made_up_depth = True
        return data


def pan_clip(
    photo: np.ndarray,
    cutouts: list[Cutout],
    rng: np.random.Generator,
    moves: Moves = "any",
    whole: bool = False,
) -> Clip:
    """Film an (H, W, 3) uint8 photo along a random move."""
    plane = np.array(
        [*(slopes := rng.normal(0, (0.15, 0.35)).clip(-0.6, 0.6)), 1 - sum(slopes) / 2]
    )
    while True:
        poses, focal = random_camera(rng, moves)
        to_frames = _homographies(plane, poses, focal)
        seen = np.linalg.inv(to_frames) @ _CORNERS
        corners = seen[:, :2] / seen[:, 2:]
        first, extent = corners.min((0, 2)), np.ptp(corners, axis=(0, 2))
        reveals_enough = moves == "seven" or extent.sum() > 2 + LEAST_REVEALED
        if reveals_enough and seen[:, 2].min() > 0 and extent.max() < MOST_EXTENT:
            break
    backdrop = _cropped(photo, rng)
    planes = [(backdrop, _placement(backdrop, first, extent), to_frames)]
    disparity = _on_plane(plane)
    if not poses[:, :3, 3].any():
        # A pure rotation looks the same at any depth, so the clip gets a random depth map.
        noise = torch.from_numpy(rng.normal(0, rng.uniform(0.1, 0.9), (6, 6))).float()
        disparity = resize(noise, (PHOTO_SIZE, PHOTO_SIZE)).exp()
    elif cutouts and rng.random() < PASTED_SHARE:
        cutout, size = _premultiplied(cutouts[rng.integers(len(cutouts))]), rng.uniform(0.3, 0.8, 2)
        placement = _placement(cutout, rng.uniform(0.15, 0.85, 2) - size / 2, size)
        level = float(disparity.max()) + rng.uniform(0.1, 1)
        planes.append((cutout, placement, _homographies(np.array([0, 0, level]), poses, focal)))
        covered = _drawn(cutout, placement, PHOTO_SIZE)[..., 3] > 127
        disparity = torch.where(torch.from_numpy(covered), level, disparity)
    unit = disparity.median()
    disparity, poses[:, :3, 3] = (disparity / unit).clamp(max=5), poses[:, :3, 3] * unit

    def view(frame: int, size: int) -> Tensor:
        pixels, *over = (
            _drawn(picture, moved[frame] @ put, size) for picture, put, moved in planes
        )
        for each in over:
            pixels = (pixels * (1 - each[..., 3:] / 255) + each[..., :3]).clip(0, 255).round()
        return torch.from_numpy(pixels).byte()

    shown, side = (range(FRAMES), SIZE) if whole else (range(0, FRAMES, SPAN), KEY_SIZE)
    frames = torch.stack([view(frame, side) for frame in shown])
    flow = camera_flow(resize(disparity, (KEY_SIZE, KEY_SIZE)), poses[::SPAN], focal[::SPAN])
    return Clip(view(0, PHOTO_SIZE), frames, flow.clamp(-4, 4), disparity, poses, focal)


def _homographies(plane: np.ndarray, poses: Tensor, focal: Tensor) -> np.ndarray:
    """Return (17, 3, 3) maps from frame 0 to each frame, for the disparity `plane @ (x, y, 1)`."""
    lenses, pose = np.tile(np.eye(3), (FRAMES, 1, 1)), poses.double().numpy()
    lenses[:, [0, 1], [0, 1]], lenses[:, :2, 2] = focal.numpy(), 0.5
    offsets = np.linalg.inv(lenses[0]) - pose[:, :3, 3:] * plane
    return lenses @ pose[:, :3, :3].swapaxes(1, 2) @ offsets


def _on_plane(plane: np.ndarray) -> Tensor:
    x, y = centres((PHOTO_SIZE, PHOTO_SIZE))
    return plane[0] * x + plane[1] * y + plane[2]


def _cropped(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random crop as a 224 px square, perhaps mirrored or with its channels shuffled."""
    shape = np.array(photo.shape[:2])
    sides = np.maximum(1, shape * rng.uniform(0.6, 1.05, 2).clip(max=1)).astype(int)
    top, left = rng.integers(shape - sides + 1)
    crop = photo[top : top + sides[0], left : left + sides[1]][:, :: rng.choice([1, -1])]
    small = cv2.resize(crop, (PHOTO_SIZE, PHOTO_SIZE), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(small[..., rng.permutation(3) if rng.random() < 0.3 else np.s_[:]])


def _premultiplied(cutout: Cutout) -> np.ndarray:
    pixels = cutout.pixels.copy()
    pixels[..., :3] = pixels[..., :3] * (pixels[..., 3:] / 255)
    small = cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    return np.pad(small, ((1, 1), (1, 1), (0, 0)))


def _placement(picture: np.ndarray, first: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map from a picture's pixels to a box in frame 0, in picture fractions."""
    step = extent / picture.shape[1::-1]
    return np.vstack([np.column_stack([np.diag(step), first + step / 2]), [0, 0, 1]])


def _drawn(picture: np.ndarray, to_picture: np.ndarray, size: int) -> np.ndarray:
    fine = size * max(1, 2 * SIZE // size)
    to_pixels = np.array([[fine, 0, -0.5], [0, fine, -0.5], [0, 0, 1]]) @ to_picture
    pixels = cv2.warpPerspective(picture, to_pixels, (fine, fine), borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
