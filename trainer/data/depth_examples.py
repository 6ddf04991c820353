"""Clips and stills as the depth network sees them, with what it is to say of each."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core.build.depth_edges import LEAST_JUMP
from camvig_core.build.pieces.cutting import cut
from camvig_core.clip import CELL
from camvig_core.image.raster import dilate, ramp, step_height
from camvig_core.models.tokenizers.anchored import AnchoredTokenizer
from camvig_core.models.tokenizers.base import squashed

from .features import dino_features
from .photo_folder import CROWD
from .render import DEEPEST_RELIEF, SKY_NEARNESS
from .shards import Layout, Record, Records, ShardSet
from .stills import STILL_SIZE
from .tokens import fingerprint

PASTED_LEAD = 0.12
"""How much nearer than all that it borders on a cut-out is, at the least."""
UNSURE = 0.3
"""The weight of a real photo's edges and subject, away from its masks."""
_GUESSED: Layout = {"disparity": (torch.float32, [(STILL_SIZE, STILL_SIZE)])}


def is_exact(photos: ShardSet) -> bool:
    """A real photo's disparity is only a guess: a teacher's estimate, cut into pieces."""
    return photos.has(0, "nearness") or photos.has(0, "disparity")


class DepthExamples:
    def __init__(
        self, photos: ShardSet, backbone: str, grid: int, teacher: AnchoredTokenizer
    ) -> None:
        self.photos, self._size = photos, CELL * grid
        self.features = dino_features(photos, backbone, grid)
        self._guesses = None if is_exact(photos) else _guessed(photos, teacher, grid)

    def disparity(self, index: int) -> Tensor:
        name = "nearness" if self.photos.has(index, "nearness") else "disparity"
        stored = (self._guesses or self.photos).read(index, name)
        return stored.clamp(SKY_NEARNESS, 2 * DEEPEST_RELIEF)

    def __getitem__(self, index: int) -> Record:
        """Maps are (1, 8 grid, 8 grid). Edges and the subject each come with a map of weights."""
        photos, exact = self.photos, self._guesses is None
        disparity = self.disparity(index)
        things, subject = (
            photos.read(index, name) if photos.has(index, name) else torch.zeros_like(disparity)
            for name in ("things", "subject")
        )
        things = things.long() if exact else things.long() * (things != CROWD)
        marked = dilate((things > 0).float(), 4)
        sure = torch.ones_like(disparity) if exact else marked.clamp(min=UNSURE)
        steps = step_height(disparity, 1) / disparity.clamp(min=0.7)
        maps = {
            "disparity": disparity,
            "marked": marked * (not exact),
            "edges": ramp(steps, LEAST_JUMP / 2, 1.5 * LEAST_JUMP),
            "edges_weight": sure,
            "subject": subject.float(),
            "subject_weight": sure * photos.has(index, "subject"),
        }
        small = {name: self._shrunk(each) for name, each in maps.items()}
        return small | {
            "edges": (1.5 * small["edges"]).clamp(max=1),
            "things": F.interpolate(
                things[None, None].float(), self._size // 4, mode="nearest-exact"
            )[0],
            "exact": torch.tensor(exact),
            "features": self.features.read(index, "features"),
            "pixels": squashed(photos.read(index, "photo") / 255, self._size).permute(2, 0, 1),
        }

    def _shrunk(self, values: Tensor) -> Tensor:
        size = self._size, self._size
        return torch.from_numpy(cv2.resize(values.numpy(), size, interpolation=cv2.INTER_AREA))[
            None
        ]


def _guessed(photos: ShardSet, teacher: AnchoredTokenizer, grid: int) -> Records:
    features = dino_features(photos, teacher.config.backbone, grid)
    device = teacher.depth_network.feature_mean.device

    def guess(index: int) -> Record:
        photo, things = photos.read(index, "photo") / 255, photos.read(index, "things").numpy()
        estimate = teacher.estimate(photo.to(device), features.read(index, "features").to(device))
        disparity = cut(estimate, photo, things * (things != CROWD))
        if photos.has(index, "pasted"):
            disparity = _with_cards(disparity, photos.read(index, "pasted").numpy())
        disparity = disparity.clip(SKY_NEARNESS)
        return {"disparity": torch.from_numpy(disparity / np.median(disparity)).half()}

    return photos.derived(f"guessed-{grid}-{fingerprint(teacher.depth_network)}", _GUESSED, guess)


def _with_cards(disparity: np.ndarray, pasted: np.ndarray) -> np.ndarray:
    for number in np.unique(pasted[pasted > 0]):
        inside = pasted == number
        ring = (cv2.dilate(inside.astype(np.uint8), np.ones((15, 15))) > 0) & (pasted < number)
        behind = np.quantile(disparity[ring], 0.9) if ring.any() else 0
        level = max(np.median(disparity[inside]), min(behind, DEEPEST_RELIEF) + PASTED_LEAD)
        disparity = np.where(inside, np.float32(level), disparity)
    return disparity
