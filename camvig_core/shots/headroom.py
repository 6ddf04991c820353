"""Room above the subject, so that a push in to a face keeps its hair."""

import numpy as np
import torch

from ..camera.moves import Point
from ..camera.path import CameraPath
from ..camera.pivot import seen_along

HEADROOM = 0.05
"""Of a frame's height. With less, a head seems to touch the border."""


def raised(aim: Point, top: Point, path: CameraPath, photo_aspect: float) -> Point:
    """The lowest point from `aim` up to the subject's `top` that a move can hold still, and leave
    that top its headroom, or most of what the photo gave it. `path` is the move towards `aim`."""
    points = torch.tensor([top, aim]).float()
    heights = seen_along(path, points, photo_aspect)[..., 1].diff().flatten()
    growth = float(np.nanmax(heights / heights[path.photo_frame], initial=1)) - 1
    photo = CameraPath.move("still", frames=1, fov=path.photo_fov)
    above, below = seen_along(photo, points, photo_aspect)[0, :, 1].tolist()
    spare, rise = max(above - HEADROOM, above / 4), growth * (below - above)
    return aim if rise <= spare else (aim[0], top[1] + (aim[1] - top[1]) * spare / rise, aim[2])
