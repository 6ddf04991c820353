"""Finds a photo's subject: the point to aim at, and the boxes that a shot should keep in view."""

from typing import NamedTuple

import cv2
import numpy as np

from ..camera.pinhole import Box
from ..image.raster import blur, centres, resize, shape_of, shape_within
from .survey import Survey

SIDE = 128
SMALLEST = 0.002
"""A subject covers at least this share of the photo."""
MASK_FAINT, MASK_SURE = 0.35, 0.7
"""Hysteresis thresholds on the subject mask, which is often patchy on a subject and faintly
speckled on a building. A region above the first counts only if part of it is above the second."""
LEAST_COMPANION = 0.25
"""Another marked region is kept in view too if it is this large beside the subject."""
LEAST_NECK = 0.04
"""Another head in one region rises this share of the photo's height above the dip before it."""
LEAST_PROMINENCE = 0.06
"""An unmarked subject is nearer than what lies on both its sides by this share of its disparity."""
CENTRALITY = 0.22
"""Photographers keep a subject within about this share of the picture from its middle."""


class Subject(NamedTuple):
    """All its coordinates are in fractions of the photo."""

    point: tuple[float, float]
    boxes: tuple[Box, ...] = ()
    """What a shot should keep in view, best first. Later ones are smaller, for narrower shapes."""
    head: Box | None = None
    """The upper part of a marked subject."""

    def aimed_at(self, point: tuple[float, float]) -> "Subject":
        """Return the subject for the user's own aim. If that is on the head, the head is kept."""
        x, y = point
        if self.head and self.head[0] <= x <= self.head[2] and self.head[1] <= y <= self.head[3]:
            return Subject(point, (self.head, (x, self.head[1], x, self.head[1])), self.head)
        return Subject(point)


def subject_in(survey: Survey) -> Subject:
    """Return what the subject mask marks, or else what stands out in depth, or else the middle."""
    shape = shape_within(shape_of(survey.disparity), SIDE)
    centrality = np.exp(-((centres(shape).numpy() - 0.5) ** 2).sum(0) / (2 * CENTRALITY**2))
    if survey.subject is not None:
        mask = resize(survey.subject.float(), shape).numpy()
        # The mask has chosen already, so size counts for more here than position.
        if regions := _marked_regions(mask, centrality**0.25):
            return _marked_subject(regions)

    prominence = _prominence(blur(resize(survey.disparity, shape), 1.0).numpy())
    weight = prominence * centrality
    region = _heaviest(weight > max(weight.max() / 3, LEAST_PROMINENCE), weight)
    if region.mean() < SMALLEST:
        return Subject((0.5, 0.5))
    # Centrality only chooses the region. It is grown up and down to its full height.
    prominent = region.any(0) & (prominence > np.median(prominence[region]) / 2)
    region = _heaviest(region | prominent, region)
    # People, animals and products are marked, so this is a building, a tree or a rock.
    x, y = _middle(region)
    _, top, _, bottom = _uncut(_bounds(region), (x, y))
    return Subject((x, y), ((x, top, x, bottom),))


def _marked_regions(mask: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return the mask's main connected regions as boolean maps, the heaviest first."""
    _, labels = cv2.connectedComponents((mask > MASK_FAINT).astype(np.uint8))
    sure = mask > MASK_SURE
    if not sure.any():
        return []
    totals = np.bincount(labels[sure], weights[sure])
    large = np.bincount(labels[sure]) >= SMALLEST * mask.size
    chosen = large & (totals >= LEAST_COMPANION * totals.max())
    return [labels == label for label in np.argsort(-totals) if chosen[label]]


def _marked_subject(regions: list[np.ndarray]) -> Subject:
    """Describe the first of these regions, with the others as its companions."""
    (x, y), head, body = _parts(regions[0])
    heads = [_parts(peak)[1] for region in regions for peak in _other_peaks(region)]
    bodies = np.array([body, *heads, *(_parts(region)[2] for region in regions[1:])])
    group = (*bodies[:, :2].min(0).tolist(), *bodies[:, 2:].max(0).tolist())
    crown = x, head[1], x, head[1]
    return Subject((x, y), (group, body, head, crown), head)


def _other_peaks(region: np.ndarray) -> list[np.ndarray]:
    """Return the peaks of a region's top outline other than its highest, as boolean maps.

    People who touch make one region, and these are the heads of the shorter ones.
    """
    tops = np.where(region.any(0), region.argmax(0), len(region))
    highest = tops.argmin()
    # For each column, the row of the outline's lowest dip between there and the highest peak.
    left, right = np.maximum.accumulate(tops[highest::-1]), np.maximum.accumulate(tops[highest:])
    dips = np.concatenate([left[:0:-1], right])
    above = np.arange(len(region))[:, None] < dips
    peaks = region & above & (dips - tops > LEAST_NECK * len(region))
    count, labels = cv2.connectedComponents(peaks.astype(np.uint8))
    return [peak for label in range(1, count) if (peak := labels == label).mean() >= SMALLEST]


def _parts(region: np.ndarray) -> tuple[tuple[float, float], Box, Box]:
    """Return a marked region's aim, the box of its head, and the box of all that is to be kept."""
    # A tall subject's face is at its top, so the head is a square's worth of rows from there.
    rows, numbers = np.flatnonzero(region.any(1)), np.arange(len(region))[:, None]
    upper = region & (numbers <= rows[0] + region.sum() / len(rows))
    point = _middle(upper)
    # Its width is taken above the aim, which leaves the shoulders out.
    left, top, right, _ = _bounds(upper & (numbers <= point[1] * len(region)))
    head = _uncut((left, top, right, _bounds(upper)[3]), point)
    # A portrait's body runs out of the bottom of the photo, so it cannot be whole anyway.
    return point, head, head if region[-1].any() else _uncut(_bounds(region), point)


def _middle(region: np.ndarray) -> tuple[float, float]:
    """Return the point well inside a region that is nearest to its centroid.

    The centroid itself may miss the region, as a ring's does.
    """
    inset = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    candidates = np.argwhere(inset >= inset.max() / 2)
    distances = np.linalg.norm(candidates - np.argwhere(region).mean(0), axis=1)
    y, x = (candidates[distances.argmin()] + 0.5) / region.shape
    return float(x), float(y)


def _bounds(region: np.ndarray) -> Box:
    left, top, across, down = cv2.boundingRect(region.astype(np.uint8))
    height, width = region.shape
    return left / width, top / height, (left + across) / width, (top + down) / height


def _uncut(box: Box, point: tuple[float, float]) -> Box:
    """Move each side that the photo's border cuts to `point`, since it cannot be kept in view."""
    left, top, right, bottom = (
        side if 0 < side < 1 else inner for side, inner in zip(box, 2 * point, strict=True)
    )
    return left, top, right, bottom


def _prominence(disparity: np.ndarray) -> np.ndarray:
    """Return how much nearer each pixel is than the farthest on its left and on its right.

    The ground and the walls come nearer too, but they have nothing farther on both sides.
    """
    left = np.minimum.accumulate(disparity, 1)
    right = np.minimum.accumulate(disparity[:, ::-1], 1)[:, ::-1]
    return (disparity - np.maximum(left, right)) / disparity.clip(1)


def _heaviest(marked: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the connected region of a boolean map that has the greatest total weight."""
    _, labels = cv2.connectedComponents(marked.astype(np.uint8))
    return marked & (labels == np.bincount(labels.ravel(), (weights * marked).ravel()).argmax())
