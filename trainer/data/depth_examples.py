"""The depth network's training examples: its inputs and targets for each clip or still.

Rendered pictures have exact disparity. A real photo has a pseudo-label from a depth model, whose
scale and shift are unknown and whose outlines are soft. Its outlines are sharpened, and its range
is taken from a trained depth network of our own. That network also stands in where a
photo has no pseudo-label or no masks.
"""

import torch
from torch import Tensor

from camvig_core.image.raster import dilate, erode, pool, ramp, resize, squashed, step_height
from camvig_core.models.depth.model import DepthModel
from camvig_core.models.depth.network import UPSAMPLING

from .features import dino_features
from .photo_folder import CROWD
from .render import NEAR_DISPARITY_LIMIT, SKY_DISPARITY, disparity_of
from .shards import Layout, Record, Records, ShardSet
from .stills import STILL_SIZE
from .tokens import fingerprint

OUTLINE_RADIUS = 3
"""Half the width of a depth model's soft outlines, in a still's pixels."""
OUTLINE_STEPS = (0.03, 0.06)
"""The jumps at which sharpening begins and is complete, as shares of a pseudo-label's range."""
LEAST_DEVIATION = 0.02
"""A pseudo-label that varies less than this is not stretched any further."""
EDGE_STEP = 0.1
"""A jump of this many standard deviations of a picture's disparity ends a smooth surface."""
RIM_RADIUS = 3
"""The width of the rim on either side of an outline, in the network's output pixels."""
MASK_MARGIN = 4
UNMASKED_WEIGHT = 0.3
"""Weight of the subject loss beyond that margin of a photo's masks, which may miss things."""
_SHAPE = STILL_SIZE, STILL_SIZE


def is_exact(photos: ShardSet) -> bool:
    """Tell whether these pictures have true disparity, as rendered ones do."""
    return photos.has(0, "nearness") or photos.has(0, "disparity")


def is_labelled(photos: ShardSet) -> bool:
    """Tell whether these pictures have targets that do not come from our own network."""
    return is_exact(photos) or photos.has(0, "pseudo_label")


class DepthExamples:
    def __init__(self, photos: ShardSet, backbone: str, grid: int, teacher: DepthModel) -> None:
        self.photos, self._size = photos, UPSAMPLING * grid
        self._features = dino_features(photos, backbone, grid)
        self._exact = is_exact(photos)
        self._targets = photos if self._exact else _photo_targets(photos, teacher, grid)

    def __getitem__(self, index: int) -> Record:
        """Return an example. Its maps are (1, 8 grid, 8 grid)."""
        photos, shape = self.photos, (self._size, self._size)
        name = "nearness" if photos.has(index, "nearness") else "disparity"
        stored = self._targets.read(index, name).clamp(SKY_DISPARITY, 2 * NEAR_DISPARITY_LIMIT)
        disparity = pool(stored, shape)
        subject, weight = (pool(each, shape) for each in self._subject(index))
        edges = step_height(disparity, 1) > EDGE_STEP * disparity.std()
        above = disparity - erode(disparity, RIM_RADIUS)
        below = dilate(disparity, RIM_RADIUS) - disparity
        return {
            "features": self._features.read(index, "features"),
            "pixels": squashed(photos.read(index, "photo") / 255, self._size).permute(2, 0, 1),
            "exact": torch.tensor(self._exact),
            "disparity": disparity[None],
            "edges": dilate(edges, 1)[None],
            "front": (dilate(edges, RIM_RADIUS - 1) & (above > below))[None],
            "subject": subject[None],
            "subject_weight": weight[None],
        }

    def _subject(self, index: int) -> tuple[Tensor, Tensor]:
        """Return the subject's mask, and the weight of each pixel in its loss."""
        if self.photos.has(index, "subject"):
            things = self.photos.read(index, "things")
            sure = dilate((things > 0) & (things != CROWD), MASK_MARGIN) | self._exact
            weight = sure.float().clamp(min=UNMASKED_WEIGHT)
            return self.photos.read(index, "subject").float(), weight
        if self._targets.has(index, "subject"):
            return self._targets.read(index, "subject"), torch.full(_SHAPE, UNMASKED_WEIGHT)
        return torch.zeros(_SHAPE), torch.zeros(_SHAPE)


def sharpened(label: Tensor) -> Tensor:
    """Turn the soft outlines of an (H, W) map in 0..1 into steps, and leave its slopes alone.

    Each pixel on an outline takes the nearer in value of its neighbourhood's extremes.
    """
    low, high = erode(label, OUTLINE_RADIUS), dilate(label, OUTLINE_RADIUS)
    snapped = torch.where(2 * label > low + high, high, low)
    return label.lerp(snapped, ramp(step_height(label, OUTLINE_RADIUS), *OUTLINE_STEPS))


def with_range_of(label: Tensor, reference: Tensor) -> Tensor:
    """Scale and shift a map to the reference's mean and deviation, with nothing beyond the sky."""
    scaled = (label - label.mean()) * reference.std() / label.std().clamp(min=LEAST_DEVIATION)
    return scaled + torch.maximum(reference.mean(), SKY_DISPARITY - scaled.min())


def _photo_targets(photos: ShardSet, teacher: DepthModel, grid: int) -> Records:
    features = dino_features(photos, teacher.config.backbone, grid)
    device = teacher.network.feature_mean.device

    def targets(index: int) -> Record:
        photo, seen = photos.read(index, "photo") / 255, features.read(index, "features")
        estimate = teacher.estimate(teacher.predict(photo, seen.to(device)))
        disparity = resize(estimate.disparity.clamp(min=SKY_DISPARITY), _SHAPE)
        if photos.has(index, "pseudo_label"):
            disparity = with_range_of(sharpened(photos.read(index, "pseudo_label")), disparity)
        record = {"disparity": torch.from_numpy(disparity_of(1 / disparity.numpy())).half()}
        if estimate.subject is not None:
            record["subject"] = resize(estimate.subject, _SHAPE).half()
        return record

    layout: Layout = dict.fromkeys(("disparity", "subject"), (torch.float32, [_SHAPE]))
    return photos.derived(f"targets-{grid}-{fingerprint(teacher.network)}", layout, targets)
