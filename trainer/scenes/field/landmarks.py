"""Triangulates SIFT matches between photos. These landmarks tell a fit where the scene is."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from camvig_core.errors import CamViGError

from .photos import PosedPhoto

PARTNERS = (1, 2, 4, 8)
"""Each photo is matched with its nth nearest ones. Near ones match best, and far ones give a
wider baseline."""
LEAST_PARALLAX = np.radians(2)
FEWEST_LANDMARKS = 20


@dataclass(frozen=True)
class Landmarks:
    photo: np.ndarray
    """(N,) the photo in which each was seen."""
    origins: np.ndarray
    directions: np.ndarray
    distances: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.origins + self.directions * self.distances[:, None]


def find_landmarks(photos: list[PosedPhoto]) -> Landmarks:
    features = [_features(photo) for photo in photos]
    origins = np.array([photo.origin for photo in photos])
    forward = np.array([photo.world_from_camera[:3, 2] for photo in photos])
    poses = np.c_[origins / (np.linalg.norm(origins.std(0)) + 1e-12), 2 * forward]
    found = [np.empty((0, 5))]
    for index, photo in enumerate(photos):
        closest = np.linalg.norm(poses - poses[index], axis=1).argsort()
        pixel = np.linalg.norm(np.diff(photo.rays, axis=0), axis=-1).mean()
        for other in closest[[rank for rank in PARTNERS if rank < len(photos)]]:
            here, there = _matched(features[index], features[other])
            distance, reliable = _triangulated(here, there, origins[other] - origins[index], pixel)
            found.append(np.c_[np.full(len(here), index), here, distance][reliable])
    rows = np.concatenate(found)
    if len(rows) < FEWEST_LANDMARKS:
        raise CamViGError(
            f"Only {len(rows)} details line up between the photos: they must overlap, "
            "be taken from different places and belong to these poses."
        )
    seen_in = rows[:, 0].astype(int)
    return Landmarks(seen_in, origins[seen_in], rows[:, 1:4], rows[:, 4])


def _features(photo: PosedPhoto) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) world directions and (N, 128) descriptors of unmasked keypoints."""
    grey = cv2.cvtColor(photo.rgba, cv2.COLOR_RGBA2GRAY)
    sift = cv2.SIFT.create(600, 3, 0.015, 10, 1.6, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(grey, photo.valid.astype(np.uint8))
    if len(points) < 2:
        return np.empty((0, 3)), np.empty((0, 128))
    at = np.array([point.pt[::-1] for point in points]).T
    rays = [
        map_coordinates(photo.rays[..., axis], at, order=1, mode="nearest") for axis in range(3)
    ]
    return photo.in_world(np.stack(rays, 1) / np.linalg.norm(rays, axis=0)[:, None]), descriptors


def _matched(
    here: tuple[np.ndarray, np.ndarray], there: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    pairs = cv2.BFMatcher().knnMatch(here[1], there[1], 2) if len(here[1]) * len(there[1]) else []
    clear = [best for best, second in pairs if best.distance < 0.7 * second.distance]
    return here[0][[m.queryIdx for m in clear]], there[0][[m.trainIdx for m in clear]]


def _triangulated(
    here: np.ndarray, there: np.ndarray, baseline: np.ndarray, pixel: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance along each first ray, and whether the rays meet within a pixel."""
    normal = np.cross(here, there)
    sine = np.linalg.norm(normal, axis=1).clip(1e-9)
    first, second = ((np.cross(baseline, ray) * normal).sum(1) / sine**2 for ray in (there, here))
    gap = np.abs(normal @ baseline) / sine
    return first, (sine > LEAST_PARALLAX) & (gap < pixel * np.minimum(first, second))
