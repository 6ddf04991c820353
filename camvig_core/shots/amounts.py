"""How much of a move a photo can take."""

import numpy as np

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras
from ..image.raster import centres, dilate, erode, resize, shape_of, shrunk
from ..scene.survey import Survey
from .crops import lost_share

LEAST_SHARE = 0.5
WIDEST_GAP = 0.05
"""That a move should open behind an outline, as a share of the side of the picture."""
MOST_LOST = 0.2
"""Of a frame's side to a crop, which is a zoom of 1.25."""
SIDE = 128
OUTLINES = 3 * SIDE
"""Pixels at that size: those along the deepest outline, if it is a side and a half long."""
_FRAMES = 33


def suited_share(path: CameraPath, survey: Survey, inside: bool) -> float:
    """From a half to all of the path: less where it would tear wide gaps behind near things, or
    where keeping it `inside` the photo would take a deep crop."""
    excess = max(_gap(path, survey) / WIDEST_GAP, inside * lost_share(path, survey) / MOST_LOST)
    return max(1 / max(excess, 1), LEAST_SHARE)


def _gap(path: CameraPath, survey: Survey) -> float:
    disparity = resize(survey.disparity, shrunk(shape_of(survey.disparity), SIDE))
    near, far = (extreme(disparity, 1).flatten().numpy() for extreme in (dilate, erode))
    deepest = np.argsort(far - near)[:OUTLINES]
    points = centres(shape_of(disparity)).flatten(1).T.numpy()[deepest]
    # Through the photo's own lens, since a crop makes a gap no harder to fill.
    poses = path.resampled(_FRAMES).arrays()[0]
    cameras = Cameras.of(poses, np.full(_FRAMES, path.photo_fov), survey.aspect)
    rays = cameras.rays_in(Cameras.of_photo(path.photo_fov, survey.aspect))
    apart = rays.in_viewers(points, near[deepest]) - rays.in_viewers(points, far[deepest])
    gaps = np.linalg.norm(apart * np.sqrt([survey.aspect, 1 / survey.aspect]), axis=2)
    return float(np.nan_to_num(gaps, nan=1).mean(1).max())
