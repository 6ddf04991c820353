"""Recovering the camera's motion between two frames, from matched corners and a known lens."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from ..camera.poses import assemble

NOISE = 6e-4  # the error of a tracked corner, as a share of the picture's long side
# Travel is accepted only if it shrinks the residual by this factor. It always gains about 1.5,
# because each corner's free depth absorbs one of its two errors.
_TRAVEL_MUST_GAIN = 2.2
# The quantile of the corners' errors that is the residual. It is above a half, because half of them
# may lie on the subject that an orbit holds still. If only a turn is asked, we use the median.
_JUDGED_SHARE = 0.75
TIE = 1.25
"""A flat scene fits two motions about equally well. We keep the asked one unless its residual is
this many times the other's."""


@dataclass(frozen=True)
class Motion:
    pose: np.ndarray
    """(4, 4) the second camera in the first one's frame; travel is in the corners' median depth."""
    zoom: float
    parallax: float
    """The spread of the corners' disparity, from 10th to 90th percentile, over its median."""
    floor_correlation: float = 0.0
    """The correlation of their disparity with y: 1 for a floor, and -1 for a ceiling."""
    residual: float = 0.0
    """The reprojection error of the corners, in their units."""
    runner_up: "Motion | None" = None
    """The fit that started from the asked pose, if this one beat it."""


def recover(
    first: np.ndarray, last: np.ndarray, focal: float, asked: np.ndarray, asked_zoom: float
) -> Motion:
    """Fit a turn alone, and a turn with travel, and return the one that the corners call for.

    The (N, 2) corners are measured from the picture's centre in units of its long side, as `focal`
    is. The `asked` pose is one starting point of the search, and settles only what the corners
    leave open.

    An asked zoom is measured if the camera stays in place. With travel, its size cannot be told
    from depth, so it is taken to be either as asked or absent.
    """
    start, end, noise = first / focal, last / focal, NOISE / focal
    free_zoom = abs(np.log(asked_zoom)) > 1e-3

    def turn_only(guess: np.ndarray) -> np.ndarray:
        zoom = np.exp(guess[3].clip(-5, 5)) if free_zoom else 1
        return (_turned(end / zoom, guess[:3]) - start).ravel()

    turn = _robust_fit(turn_only, np.zeros(3 + free_zoom), noise)
    share = _JUDGED_SHARE if free_zoom or np.abs(asked[:3, 3]).max() > 1e-6 else 0.5
    residual = np.quantile(np.linalg.norm(turn_only(turn).reshape(-1, 2), axis=1), share)
    zoom = float(np.exp(turn[3].clip(-5, 5))) if free_zoom else 1.0
    in_place = Motion(
        assemble(_matrix(turn[:3]), np.zeros(3)), zoom, 0.0, residual=residual * focal
    )
    # In a shallow scene, a push that goes with a zoom looks like nothing but more zoom.
    pushed = free_zoom and (asked[2, 3] * np.log([asked_zoom, zoom / asked_zoom]) > 1e-6).all()
    if residual < noise / 3 and not pushed:
        return in_place

    fits = [
        _travel(start, end, lens, *guess, noise)
        for lens in ((asked_zoom, 1.0) if free_zoom else (1.0,))
        for guess in _guesses(start, end / lens, asked, noise)
    ]
    error, travelling = min(fits, key=lambda fit: fit[0] * (1 if fit is fits[0] else TIE))
    if travelling is not fits[0][1]:
        travelling = replace(travelling, runner_up=replace(fits[0][1], residual=fits[0][0] * focal))
    travelling = replace(travelling, residual=error * focal)
    return in_place if residual < _TRAVEL_MUST_GAIN * error and not pushed else travelling


def _guesses(
    start: np.ndarray, end: np.ndarray, asked: np.ndarray, noise: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return starting points for the search, each a rotation vector and a direction of travel."""
    guesses = []
    if np.any(asked[:3, 3]):
        guesses.append((cv2.Rodrigues(asked[:3, :3])[0].ravel(), asked[:3, 3]))
    growth = np.median(((end - start) * start).sum(1) / ((start**2).sum(1) + 1e-4))
    guesses.append((np.zeros(3), np.append(np.median(start - end, 0), growth) + 1e-9))
    essential, _ = cv2.findEssentialMat(end, start, np.eye(3), cv2.RANSAC, 0.99, 2 * noise, 200)
    if essential is not None and np.isfinite(essential[:3]).all():
        one, other, direction = cv2.decomposeEssentialMat(essential[:3])
        guesses.append((cv2.Rodrigues(max(one, other, key=np.trace))[0].ravel(), direction.ravel()))
    return guesses


def _travel(
    start: np.ndarray,
    end: np.ndarray,
    zoom: float,
    turn: np.ndarray,
    direction: np.ndarray,
    noise: float,
) -> tuple[float, Motion]:
    """Refine a guess of a travelling camera, and return its residual and its motion."""
    direction = direction / np.linalg.norm(direction)
    sideways = np.linalg.svd(direction[None])[2][1:]

    def explain(guess: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        heading = direction + guess[3:] @ sideways
        heading /= np.linalg.norm(heading)
        # With the turn undone, a corner moves along its line from the epipole by its disparity.
        level = _turned(end / zoom, guess[:3])
        moved, line = level - start, level * heading[2] - heading[:2]
        length = np.sqrt((line**2).sum(1) + 1e-6)
        across = (moved[:, 0] * line[:, 1] - moved[:, 1] * line[:, 0]) / length
        return across, (moved * line).sum(1) / length, length, heading

    fit = _robust_fit(lambda guess: explain(guess)[0], np.append(turn, [0, 0]), noise)
    across, along, length, heading = explain(fit)
    sign = np.sign(np.median(along))
    behind = np.minimum(sign * along, 0)  # no point is farther away than infinity
    errors = np.hypot(across, behind)
    error = float(np.quantile(errors, _JUDGED_SHARE))
    sound = errors <= 2 * error
    disparity = (along / length)[sound]
    low, middle, high = np.percentile(disparity, [10, 50, 90])
    floor_correlation = _correlation(sign * disparity.clip(low, high), start[sound, 1])
    pose = assemble(_matrix(fit[:3]), heading * middle)
    return error, Motion(pose, zoom, (high - low) / max(abs(middle), 1e-9), floor_correlation)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std() + 1e-12))


def _robust_fit(
    errors: Callable[[np.ndarray], np.ndarray], guess: np.ndarray, noise: float
) -> np.ndarray:
    """Fit with a wide and then a narrow Cauchy loss, so that moving things become outliers."""
    for scale in (8 * noise, noise):
        guess = least_squares(
            errors, guess, loss="cauchy", f_scale=scale, x_scale="jac", ftol=1e-4, max_nfev=25
        ).x
    return guess


def _matrix(turn: np.ndarray) -> np.ndarray:
    return cv2.Rodrigues(turn)[0]


def _turned(slopes: np.ndarray, turn: np.ndarray) -> np.ndarray:
    rotation = _matrix(turn)
    rays = slopes @ rotation[:, :2].T + rotation[:, 2]
    return rays[:, :2] / rays[:, 2:].clip(min=1e-2)
