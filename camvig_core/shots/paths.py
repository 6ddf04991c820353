"""Builds a shot's camera path from named moves, another path or two boxes, before any crop."""

import numpy as np

from ..camera.moves import MOVES, Point, trace
from ..camera.path import CameraPath
from ..camera.pinhole import Box
from ..camera.pivot import PICKED_DEPTHS
from ..camera.poses import assemble, focal_of, fov_of, inverted
from ..camera.reframing import Reframing
from ..scene.survey import Survey


def of_moves(moves: dict[str, np.ndarray], amount: float, pivot: Point, fov: float) -> CameraPath:
    """Return the path of these named moves, each applied on top of the one before.

    `moves` gives each one's share of `amount` at every frame; at 0 the camera is the photo's.
    All but slides and turns hold `pivot` still in the picture, so pushes and zooms go towards it.
    """
    poses, zoom, slope = np.eye(4), np.ones(1), np.divide(pivot[:2], pivot[2])
    for name, progress in moves.items():
        step, ratio = trace(name, amount, progress, pivot, fov)
        if MOVES[name].kind != "orbit":
            step[:, :2, 3] += step[:, 2, 3:] * slope
        poses, zoom = poses @ step, zoom * ratio
    photo_frame = int(np.linalg.norm([*moves.values()], axis=0).round(9).argmin())
    reframing = Reframing(fov, np.outer(1 - 1 / zoom, slope), photo_frame)
    return CameraPath.from_arrays(poses, fov_of(focal_of(fov) * zoom), reframing=reframing)


def centred(path: CameraPath) -> CameraPath:
    """Return a reframed path, moved so that the photo's camera is at the middle of its extent."""
    poses, fov = path.arrays()
    states = np.column_stack([poses.reshape(-1, 16), np.log(focal_of(fov)), path.shift])
    middle = nearest_to_middle(states)
    ratio = focal_of(fov[path.photo_frame]) / focal_of(fov[middle])
    shift = (path.shift - path.shift[middle]) / ratio + path.shift[path.photo_frame]
    poses, fov = inverted(poses[middle]) @ poses, fov_of(focal_of(fov) * ratio)
    return path.with_frames(poses, fov, shift, middle)


def nearest_to_middle(states: np.ndarray) -> int:
    """Return the index of the (n, d) row that lies nearest to the middle of their extent."""
    distances = np.linalg.norm(states - (states.min(0) + states.max(0)) / 2, axis=1)
    return int(distances.round(6).argmin())


def ken_burns(
    boxes: tuple[Box, Box],
    progress: np.ndarray,
    travel: float,
    survey: Survey,
    aspect: float,
    fov: float,
) -> CameraPath:
    """Return a path from one box of the photo to another, each grown to the shape `aspect`.

    The camera moves by up to `travel` median depths, which gives parallax, and zoom and lens shift
    do the rest. The boxes are met exactly at the median depth of what the smaller one shows.
    """
    corners = np.reshape(boxes, (2, 2, 2))
    # A frame's size is measured against the largest box of its shape that fits in the photo.
    largest = np.minimum([aspect / survey.aspect, survey.aspect / aspect], 1)
    ends = (np.ptp(corners, axis=1) / largest).max(1).clip(max=1)
    half = ends[:, None] * largest / 2
    middles = corners.mean(1).clip(half, 1 - half)
    size = ends[0] * (ends[1] / ends[0]) ** progress
    # The middle moves in step with the size, so that nothing swings out and back.
    share = progress if np.isclose(*ends) else (size - ends[0]) / (ends[1] - ends[0])
    focal = focal_of(fov) * np.array([1, survey.aspect])
    slopes = (middles[0] + np.outer(share, middles[1] - middles[0]) - 0.5) / focal

    depth = _depth_in(boxes[ends.argmin()], survey)
    # From these positions, a camera would see each frame through the photo's own lens.
    whole_way = depth * np.column_stack([slopes, 1 - size])
    photo_frame = int(np.linalg.norm(whole_way, axis=1).round(9).argmin())
    whole_way -= whole_way[photo_frame]
    length = float(np.linalg.norm(np.ptp(whole_way, axis=0)))
    positions = whole_way * min(travel / max(length, 1e-9), 1)
    distance = depth - positions[:, 2]
    shift = (depth * slopes - positions[:, :2]) / distance[:, None]
    lens = fov_of(focal[0] / largest[0] / size * distance / depth)
    reframing = Reframing(fov, shift, photo_frame, aspect)
    return CameraPath.from_arrays(assemble(np.eye(3), positions), lens, reframing=reframing)


def _depth_in(box: Box, survey: Survey) -> float:
    """Return the median depth in a box. The sky counts as the farthest depth that can be picked."""
    left, top, right, bottom = np.multiply(box, survey.disparity.shape[::-1] * 2).astype(int)
    disparity = survey.disparity[top : bottom + 1, left : right + 1]
    return 1 / max(float(disparity.median()), 1 / PICKED_DEPTHS[1])
