"""The point of a photo to aim at."""

from typing import NamedTuple

import cv2
import numpy as np

from ..image.raster import blur, centres, resize, shape_of, shrunk
from .survey import Survey

SIDE = 96
SMALLEST = 0.004
"""A subject covers at least this share of the photo."""
LEAST_LEAD = 0.12
"""Of a thing's disparity over what is beside it, as a share of its own."""
CENTRALITY = 0.22
"""Photographers keep a subject within about this share of the picture from its middle."""


class Subject(NamedTuple):
    point: tuple[float, float]
    """x and y in fractions of the photo."""
    top: float | None = None
    """The y at which it ends, unless the photo cuts it off there."""


def subject_in(survey: Survey) -> Subject:
    """Its point is the middle if nothing stands out."""
    shape = shrunk(shape_of(survey.disparity), SIDE)
    x, y = centres(shape).numpy()
    central = np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / (2 * CENTRALITY**2))
    marked = np.zeros(shape, bool)
    if survey.subject is not None:
        marked = resize(survey.subject.float(), shape).numpy() > 0.5
    if marked.any():
        thing = _heaviest(marked, central**0.25)
    else:
        lead = _lead(blur(resize(survey.disparity, shape), 0.7).numpy())
        weight = lead * central
        thing = _heaviest(weight > max(weight.max() / 3, LEAST_LEAD / 2), weight)
        if thing.mean() < SMALLEST:
            return Subject((0.5, 0.5))
        # Being central picks the thing, but must not cut its head off.
        above = np.logical_or.accumulate(thing[::-1])[::-1]
        thing = _heaviest(thing | (above & (lead > np.median(lead[thing]) / 2)), thing)

    # What matters of a tall thing, such as a face, is at its top: take a square's worth from there.
    rows = np.flatnonzero(thing.any(1))
    upper = thing & (np.arange(shape[0])[:, None] <= rows[0] + thing.sum() / len(rows))
    off = np.hypot((x - x[upper].mean()) * shape[1], (y - y[upper].mean()) * shape[0])
    # A ring's or a crescent's own middle is not on it.
    inward = cv2.distanceTransform(np.pad(upper, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    best = np.where(inward >= inward.max() / 2, off, np.inf).argmin()
    return Subject((float(x.flat[best]), float(y.flat[best])), float(rows[0] / shape[0]) or None)


def _lead(disparity: np.ndarray) -> np.ndarray:
    """How much nearer each pixel is than the farthest to its left and the farthest to its right.

    The ground and the walls come nearer too, but have nothing farther on both sides.
    """
    left = np.minimum.accumulate(disparity, 1)
    right = np.minimum.accumulate(disparity[:, ::-1], 1)[:, ::-1]
    return (disparity - np.maximum(left, right)) / disparity.clip(1)


def _heaviest(marked: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The connected part of a mask that weighs most."""
    _, labels = cv2.connectedComponents(marked.astype(np.uint8))
    return marked & (labels == np.bincount(labels.ravel(), (weights * marked).ravel()).argmax())
