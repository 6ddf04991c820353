"""The depth network's training examples: a crop of a clip's photo or a still, and its labels."""

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.image.raster import dilate, pool
from camvig_core.models.depth.network import DepthConfig

from .features import dino_features
from .photo_folder import CROWD
from .shards import Record, ShardSet

PHOTO_PIXELS = 16
"""Pixels of an example's photo along each side of a patch: enough for DINOv2 and any decoder."""
CROP_STRETCH = 0.1
"""How far each side of a crop may differ from the share of the picture that was drawn for it."""
MASK_MARGIN = 4
UNMASKED_WEIGHT = 0.3
"""Weight of the subject loss beyond that margin of a photo's masks, which may miss things."""
_EDGE_MIXING = 0.01
"""Interpolation that changes a disparity by more than this has mixed two sides of an outline."""


def is_exact(photos: ShardSet) -> bool:
    """Tell whether these pictures have true disparity, as rendered ones do."""
    return photos.has(0, "nearness") or photos.has(0, "disparity")


def is_labelled(photos: ShardSet) -> bool:
    """Tell whether these pictures have targets that do not come from our own network."""
    return is_exact(photos) or photos.has(0, "pseudo_label")


class DepthExamples:
    def __init__(self, photos: ShardSet, config: DepthConfig, grid: int, zoom: float) -> None:
        """With a `zoom` of 1 the pictures never change, so their DINOv2 features are cached."""
        self.photos, self._zoom = photos, zoom
        self._photo_side, self._side = PHOTO_PIXELS * grid, config.upsampling * grid
        self._features = dino_features(photos, config.backbone, grid) if zoom == 1 else None

    def read(self, index: int, rng: np.random.Generator | None = None) -> Record:
        """Return an example, which is cropped and mirrored at random if there is a generator.

        The photo is (S, S, 3) uint8. The maps are (1, s, s), at the network's output size, and
        are 0 where the picture has no such label.
        """
        photos, photo = self.photos, self.photos.read(index, "photo")
        rows, columns, direction = slice(None), slice(None), 1
        if rng and self._zoom > 1:
            share = rng.uniform(1 / self._zoom, 1 + CROP_STRETCH)
            shares = (share + rng.uniform(-CROP_STRETCH, CROP_STRETCH, 2)).clip(max=1)
            sides = np.ceil(len(photo) * shares).astype(int)
            starts = rng.integers(len(photo) - sides + 1)
            (rows, columns), direction = map(slice, starts, starts + sides), rng.choice([1, -1])

        def cropped(
            image: Tensor, side: int = self._side, method: int = cv2.INTER_LINEAR
        ) -> Tensor:
            part = image.numpy()[rows, columns]
            part = cv2.flip(part, 1) if direction < 0 else part
            if min(part.shape[:2]) > 1.5 * side:
                return pool(torch.from_numpy(part), (side, side))
            return torch.from_numpy(cv2.resize(part, (side, side), interpolation=method))

        disparity = torch.zeros(self._side, self._side)
        for name in ("nearness", "disparity", "pseudo_label"):
            if photos.has(index, name):
                stored = photos.read(index, name)
                smooth, crisp = cropped(stored), cropped(stored, method=cv2.INTER_NEAREST_EXACT)
                disparity = crisp.where((crisp - smooth).abs() > _EDGE_MIXING, smooth)
        subject, weight = map(cropped, self._subject(index))
        example = {
            "photo": cropped(photo, self._photo_side, cv2.INTER_CUBIC),
            "exact": torch.tensor(is_exact(photos)),
            "labelled": torch.tensor(is_labelled(photos)),
            "disparity": disparity[None],
            "subject": subject[None],
            "subject_weight": weight[None],
        }
        if self._features:
            example["features"] = self._features.read(index, "features")
        return example

    def _subject(self, index: int) -> tuple[Tensor, Tensor]:
        """Return the subject's mask, and the weight of each pixel in its loss, in 0..255."""
        if not self.photos.has(index, "subject"):
            blank = torch.zeros_like(self.photos.read(index, "photo")[..., 0])
            return blank, blank
        things = self.photos.read(index, "things")
        sure = dilate((things > 0) & (things != CROWD), MASK_MARGIN) | is_exact(self.photos)
        weight = (255 * sure.byte()).clamp(min=round(255 * UNMASKED_WEIGHT))
        return 255 * self.photos.read(index, "subject").byte(), weight
