"""Judging whether a video's camera followed a path, from its pixels alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera.path import CameraPath
from ..camera.poses import focal_of, inverted, turn_degrees
from ..camera.reframing import turns_for
from .corners import Matches, TrackingLostError, track_corners
from .cropping import likeliest_crop
from .egomotion import NOISE, TIE, Motion, recover

Verdict = Literal["obeyed", "partly", "disobeyed", "unclear"]

AGREEMENT_NEEDED = 0.8
GOOD_AGREEMENT = 0.9
SPEEDS = (0.5, 2.0)
STILL = 0.005  # median depths or radians: about 0.3 degrees
FLAT = 0.08  # a scene with less parallax is reported as flat
MOST_OF_THE_PHOTO = 0.8  # of its width
# A scene whose floor correlation is lower seems nearest at the top. This was chosen on rendered
# scenes, where 3 true dolly zooms in 54 fall below it.
_UPSIDE_DOWN = -0.25
_MEASURED_FRAMES = 16
_WORSE_FIT = 1.5  # a turn's residual over that of travel, whose free depths absorb half the noise
_ZOOM_WEIGHT = 0.35  # how far a zoom moves a typical pixel, relative to as much travel
TRAVEL, TURN, ZOOM = slice(0, 3), slice(3, 6), slice(6, 7)


@dataclass(frozen=True)
class Obedience:
    verdict: Verdict
    reason: str
    direction_agreement: float = float("nan")
    """Cosine between asked and measured motion over all frames: 1 as asked, -1 the opposite."""
    speed: float = float("nan")
    """Measured over asked motion, along the asked direction."""
    rotation_error: float = float("nan")
    """The largest angle, in degrees, between an asked and a measured camera."""
    parallax: float = float("nan")
    """Spread of disparity over its median: 0 for a turn or a flat card, about 0.5 for a room."""
    frames: np.ndarray | None = None
    """(K,) the frames at which the camera was measured."""
    asked: np.ndarray | None = None
    measured: np.ndarray | None = None
    """(K, 7) position in median depths, rotation vector in radians, and log of the zoom."""
    crop: float = 1.0
    """The focal length with which the video was judged, over the path's."""
    residual: float = float("nan")
    """The corners' mean reprojection error, as a share of the picture's long side."""


def judge(
    greys: Iterable[np.ndarray],
    path: CameraPath,
    aspect: float,
    stepped: Callable[[], None] = lambda: None,
) -> Obedience:
    """Measure the camera's motion in a video, and compare it with the path.

    `greys` are uint8 frames, one for each pose. `stepped` is called after each frame is tracked.
    """
    try:
        matches = _measured_matches(greys, len(path), aspect, stepped)
    except TrackingLostError as lost:
        return Obedience("unclear", str(lost))
    if path.reframing:
        matches = [_unshifted(match, path) for match in matches]
        path = replace(path.from_first_frame(), file_units=path.file_units or shows_a_part(path))
    whole = _judged(matches, path, aspect)
    if whole.verdict == "obeyed":
        return whole
    # The video may show only the picture's middle, which makes a right move look wrong in size.
    if (crop := likeliest_crop(matches, path, aspect, whole.parallax)) == 1:
        return whole
    cropped = _judged(matches, path.zoomed(crop), aspect)
    # A wrong lens can make a wrong move look right too, but then it fits the corners worse.
    fits = cropped.residual <= max(_WORSE_FIT * whole.residual, NOISE / 2)
    return replace(cropped, crop=crop) if cropped.verdict == "obeyed" and fits else whole


def shows_a_part(path: CameraPath) -> bool:
    """Say whether frame 0 shows so little of the photo that its median depth may differ."""
    return bool(focal_of(path.photo_fov) < MOST_OF_THE_PHOTO * focal_of(float(path.fov[0])))


def _unshifted(match: Matches, path: CameraPath) -> Matches:
    """Return the corners as the cameras of `path.unshifted()` would see them."""

    def seen(corners: np.ndarray, frame: int) -> np.ndarray:
        focal, shift = focal_of(float(path.fov[frame])), path.shift[frame : frame + 1]
        rays = np.insert(corners / focal + shift, 2, 1, axis=1) @ turns_for(shift)[0]
        return focal * rays[:, :2] / rays[:, 2:]

    first, last = seen(match.first, match.first_frame), seen(match.last, match.last_frame)
    return replace(match, first=first, last=last)


def _measured_matches(
    greys: Iterable[np.ndarray], frames: int, aspect: float, stepped: Callable[[], None]
) -> list[Matches]:
    """Track the corners, and keep the matches at a few even steps and before each new set.

    The kept corners are measured from the picture's centre, in units of its width.
    """
    wanted = set(np.linspace(0, frames - 1, _MEASURED_FRAMES + 1).round().astype(int))
    kept: list[Matches] = []
    for match in track_corners(greys):
        if kept and kept[-1].last_frame not in wanted and kept[-1].first_frame == match.first_frame:
            kept.pop()
        first, last = ((corners - 0.5) / (1, aspect) for corners in (match.first, match.last))
        kept.append(replace(match, first=first, last=last))
        stepped()
    return kept


def _judged(matches: list[Matches], path: CameraPath, aspect: float) -> Obedience:
    poses, fov = path.arrays()
    frames, seen, seen_zoom, motions = _measure(matches, poses, focal_of(fov), aspect)
    longest = max(motions, key=lambda motion: float(np.linalg.norm(motion.pose[:3, 3])))
    residual = float(np.mean([motion.residual for motion in motions]))
    asked = _as_vectors(poses[frames], focal_of(fov[frames]) / focal_of(fov[0]))
    measured = _as_vectors(seen, seen_zoom)
    if path.file_units:
        # A file's unit is unknown, so only the shape of its travel is judged.
        travelled = np.linalg.norm(measured[:, TRAVEL])
        wanted = np.linalg.norm(asked[:, TRAVEL])
        if _largest(measured[:, TRAVEL]) > STILL and wanted > 0:
            asked[:, TRAVEL] *= travelled / wanted
        else:
            asked[:, TRAVEL] = path.fitted().arrays()[0][frames, :3, 3]
    rotation_error = float(turn_degrees(inverted(poses[frames]) @ seen).max())

    weights = np.array([1] * 6 + [_ZOOM_WEIGHT])
    verdict, reason = _verdict(asked * weights, measured * weights)
    travels = np.linalg.norm(longest.pose[:3, 3]) > STILL
    doubtful = travels and is_dolly_zoom(asked) and longest.floor_correlation < _UPSIDE_DOWN
    if doubtful and verdict != "disobeyed":
        return Obedience(
            "unclear",
            "This is the opposite dolly zoom, unless the scene is nearest at the top.",
            residual=residual,
        )
    parallax = float(longest.parallax) if travels else 0.0
    agreement, speed = _compare(asked * weights, measured * weights)
    return Obedience(
        verdict,
        reason,
        agreement,
        speed,
        rotation_error,
        parallax,
        frames,
        asked,
        measured,
        residual=residual,
    )


def is_dolly_zoom(asked: np.ndarray) -> bool:
    """Say whether the zoom works against the travel, so that some depth keeps its size.

    The opposite move then gives the same flow, in a scene with near and far swapped.
    """
    forward, zoom = asked[:, TRAVEL][:, 2], asked[:, ZOOM][:, 0]
    return bool((forward * zoom).min() < -(STILL**2))


def _measure(
    matches: list[Matches], asked: np.ndarray, focal: np.ndarray, aspect: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Motion]]:
    """Return the measured frames' numbers, poses and zooms, and the motion of each match."""
    width = min(aspect, 1)  # in long sides
    zooms, motions = {0: 1.0}, []
    for match in matches:
        first, last = match.first_frame, match.last_frame
        motion = recover(
            match.first * width,
            match.last * width,
            focal[0] * zooms[first] * width,
            inverted(asked[first]) @ asked[last],
            focal[last] / focal[first],
        )
        zooms[last] = zooms[first] * motion.zoom
        motions.append(motion)
    # Noise can break a tie the wrong way in a frame or two, so we decide it for the whole video.
    steady = [motion.runner_up or motion for motion in motions]
    if sum(each.residual for each in steady) <= TIE * sum(each.residual for each in motions):
        motions = steady
    poses = {0: np.eye(4)}
    for match, motion in zip(matches, motions, strict=True):
        first, last = match.first_frame, match.last_frame
        poses[last], zooms[last] = poses[first] @ motion.pose, zooms[first] * motion.zoom
    return np.array([*poses]), np.stack([*poses.values()]), np.array([*zooms.values()]), motions


def _as_vectors(poses: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    """Return (frames, 7) rows of position, rotation vector and log zoom."""
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec()
    # Past half a turn a rotation vector flips; take the equal one that carries on.
    for index in range(1, len(turns)):
        if (angle := np.linalg.norm(turns[index])) > 1e-6:
            axis = turns[index] / angle
            turns[index] += axis * 2 * np.pi * round((turns[index - 1] @ axis - angle) / 2 / np.pi)
    return np.column_stack([poses[:, :3, 3], turns, np.log(zoom)])


def _largest(vectors: np.ndarray) -> float:
    return float(np.linalg.norm(vectors, axis=1).max())


def _compare(asked: np.ndarray, measured: np.ndarray) -> tuple[float, float]:
    """Return direction agreement and speed. Two still cameras agree, and a frozen one does not."""
    if _largest(asked) < STILL and _largest(measured) < 2 * STILL:
        return 1.0, 1.0
    if _largest(asked) < 1e-6:
        return 0.0, float("nan")
    along, length = float((asked * measured).sum()), float(np.linalg.norm(asked))
    frozen = _largest(measured) < STILL / 5
    return 0.0 if frozen else along / length / float(np.linalg.norm(measured)), along / length**2


def _verdict(asked: np.ndarray, measured: np.ndarray) -> tuple[Verdict, str]:
    agreement, speed = _compare(asked, measured)
    if _largest(asked) < STILL:
        if agreement == 1:
            return "obeyed", "The camera stayed still, as asked."
        return "disobeyed", f"The camera was to stay still, but it {_described(measured)}."
    if _largest(measured) < 0.1 * _largest(asked):
        return "disobeyed", "The camera hardly moved."
    if agreement < -0.5:
        return "disobeyed", "The camera moved the opposite way."
    if agreement < AGREEMENT_NEEDED:
        if _described(measured) == _described(asked):
            return "disobeyed", f"The camera {_described(measured)}, but not along the path."
        return "disobeyed", f"The camera {_described(measured)}. The path {_described(asked)}."
    # A large part of the move must not hide behind a larger one.
    for name, part in (("travel", TRAVEL), ("turn", TURN), ("zoom", ZOOM)):
        matters = _largest(asked[:, part]) > max(0.3 * _largest(asked), STILL)
        part_agreement, part_speed = _compare(asked[:, part], measured[:, part])
        if matters and part_agreement < AGREEMENT_NEEDED:
            return "partly", f"Most of the move is there, but not its {name}."
        if matters and not SPEEDS[0] <= part_speed <= SPEEDS[1]:
            return "partly", f"The direction is right, but the {name} is {part_speed:.0%} as large."
    if agreement < GOOD_AGREEMENT:
        return (
            "partly",
            f"The move is there, but the camera also {_described(measured - speed * asked)}.",
        )
    return "obeyed", f"The camera {_described(measured)}, at {speed:.0%} of the asked speed."


_WORDS = (
    ("slid left", "slid right"),
    ("rose", "sank"),
    ("moved back", "moved forward"),
    ("tilted down", "tilted up"),
    ("panned left", "panned right"),
    ("rolled anticlockwise", "rolled clockwise"),
    ("zoomed out", "zoomed in"),
)


def _described(vectors: np.ndarray) -> str:
    """Describe the one or two largest parts of a motion in words."""
    peaks = vectors[np.abs(vectors).argmax(0), np.arange(len(_WORDS))]
    order = np.argsort(-np.abs(peaks))[:2]
    large = [index for index in order if abs(peaks[index]) >= 0.4 * abs(peaks[order[0]])]
    return " and ".join(_WORDS[index][int(peaks[index] > 0)] for index in large)
