"""Reframed paths, before they are fitted to the photo's border: of moves, paths and boxes."""

import numpy as np

from ..camera.moves import MOVES, Point, trace
from ..camera.path import CameraPath
from ..camera.pinhole import Box
from ..camera.poses import assemble, focal_of, fov_of, inverted
from ..camera.reframing import Reframing
from ..scene.survey import Survey


def moved(
    moves: dict[str, np.ndarray], amount: float | None, pivot: Point, fov: float
) -> CameraPath:
    """Named moves at these shares of their amount, a frame each, with the photo at 0.

    All but slides and turns hold `pivot` still in the picture, so pushes and zooms go towards it.
    """
    poses, zoom, slope = np.eye(4), np.ones(1), np.divide(pivot[:2], pivot[2])
    for name, progress in moves.items():
        riding, ratio = trace(name, amount, progress, pivot)
        if MOVES[name].kind != "orbit":
            riding[:, :2, 3] += riding[:, 2, 3:] * slope
        poses, zoom = poses @ riding, zoom * ratio
    middle = int(np.linalg.norm([*moves.values()], axis=0).round(9).argmin())
    reframing = Reframing(fov, np.outer(1 - 1 / zoom, slope), middle)
    return CameraPath.from_arrays(poses, fov_of(focal_of(fov) * zoom), reframing=reframing)


def centred(path: CameraPath) -> CameraPath:
    """A reframed path with the photo at the middle of its reach."""
    poses, fov = path.arrays()
    places = np.column_stack([poses.reshape(-1, 16), np.log(focal_of(fov)), path.shift])
    middle = nearest_to_middle(places)
    ratio = focal_of(fov[path.photo_frame]) / focal_of(fov[middle])
    shift = (path.shift - path.shift[middle]) / ratio + path.shift[path.photo_frame]
    poses, fov = inverted(poses[middle]) @ poses, fov_of(focal_of(fov) * ratio)
    return path.with_frames(poses, fov, shift, middle)


def nearest_to_middle(places: np.ndarray) -> int:
    """The first of (n, d) places that lies nearest to the middle of their extent."""
    off = np.linalg.norm(places - (places.min(0) + places.max(0)) / 2, axis=1)
    return int(off.round(6).argmin())


def between(
    boxes: tuple[Box, Box],
    progress: np.ndarray,
    travel: float,
    survey: Survey,
    aspect: float,
    fov: float,
) -> CameraPath:
    """Ken Burns: from one box of the photo to another, each grown to frames of `aspect`.

    The camera does up to `travel` of the way, which gives parallax, and its lens does the rest.
    The boxes hold at the median depth of what the smaller one shows.
    """
    corners = np.reshape(boxes, (2, 2, 2))
    largest = np.minimum([aspect / survey.aspect, survey.aspect / aspect], 1)
    ends = (np.ptp(corners, axis=1) / largest).max(1).clip(max=1)
    half = ends[:, None] * largest / 2
    middles = corners.mean(1).clip(half, 1 - half)
    size = ends[0] * (ends[1] / ends[0]) ** progress
    # In step with the size, so that one point stays put and nothing swings out and back.
    share = progress if np.isclose(*ends) else (size - ends[0]) / (ends[1] - ends[0])
    focal = focal_of(fov) * np.array([1, survey.aspect])
    slopes = (middles[0] + np.outer(share, middles[1] - middles[0]) - 0.5) / focal

    depth = _depth_in(boxes[ends.argmin()], survey)
    # From here a camera would see each box through the photo's own lens.
    whole_way = depth * np.column_stack([slopes, 1 - size])
    middle = int(np.linalg.norm(whole_way, axis=1).round(9).argmin())
    whole_way -= whole_way[middle]
    length = float(np.linalg.norm(np.ptp(whole_way, axis=0)))
    positions = whole_way * min(travel / max(length, 1e-9), 1)
    distance = depth - positions[:, 2]
    shift = (depth * slopes - positions[:, :2]) / distance[:, None]
    lens = fov_of(focal[0] / largest[0] / size * distance / depth)
    reframing = Reframing(fov, shift, middle, aspect)
    return CameraPath.from_arrays(assemble(np.eye(3), positions), lens, reframing=reframing)


def _depth_in(box: Box, survey: Survey) -> float:
    left, top, right, bottom = np.multiply(box, survey.disparity.shape[::-1] * 2).astype(int)
    disparity = survey.disparity[top : bottom + 1, left : right + 1]
    return 1 / max(float(disparity.median()), 0.1)  # the sky is too far to travel by
