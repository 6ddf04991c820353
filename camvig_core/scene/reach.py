"""The limits of a camera move: the margins that it needs, collisions, and orbiting too far."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras, lattice
from ..camera.poses import BadFrameError
from ..camera.segments import IN_RANGE, range_used
from ..image.raster import Shape, sample
from ..progress import CancelCheck
from ..render.layers import KeyView
from ..render.point_cloud import MAX_TURN

MAX_MARGIN = 0.8
"""A margin is at most this share of the picture's long side."""
MOST_AROUND_DEGREES = 45.0
"""The widest orbit. A photo does not show the backs of things, so beyond this a frame would be
mostly stretched fill."""
CLOSEST = 0.92
"""A camera that travels this share of the way to a surface has hit it."""
REBUILD = "build the scene from the photo with this path"
"""A remedy in error messages. The command line replaces it with the command that does this."""
_SMALLER = "make the move smaller", "cut the path there with {last_frame}"
_HAND_OVER = (
    "in ComfyUI set holes to open on Generate or RenderScene, which allows up to "
    f"{MAX_TURN} degrees and leaves the rest for a video model to paint"
)


def overhang(frames: Cameras, key: Cameras, border: Tensor, picture: Shape) -> np.ndarray:
    """Return (n, 4): how many pixels beyond each side of a key view's picture each frame may see.

    `key` is the key view's camera, and `border` is its `KeyView.border`.
    """
    rays, columns = frames.rays_in(key), []
    for side, disparities in enumerate(border.tolist()):
        seen = np.hstack([rays.in_source(lattice(2), each)[..., side % 2] for each in disparities])
        columns.append((-seen if side < 2 else seen - 1).max(1) * picture[1 - side % 2])
    return np.stack(columns, 1).clip(0, MAX_MARGIN * max(picture))


def covering_views(
    frames: Cameras, key_views: Sequence[KeyView], aspect: float, check_cancelled: CancelCheck
) -> np.ndarray:
    """Return the index of the best key view that covers each frame, or refuse if one has none."""
    costs = []
    for view in key_views:
        check_cancelled()
        key = view.camera(aspect)
        fits = overhang(frames, key, view.border, view.layout.picture) <= view.margins
        costs.append(np.where(fits.all(1), range_used(key, frames).clip(IN_RANGE), np.inf))
    if (beyond := np.isinf(np.min(costs, 0))).any():
        raise BadFrameError.at(
            beyond,
            f"From frame {beyond.argmax()} (counting from 0) the path is beyond this scene's "
            "reach.",
            REBUILD,
            "make the move smaller",
        )
    return np.argmin(costs, 0)


def refuse_circling(path: CameraPath, aspect: float) -> None:
    """Refuse a path that orbits the scene by more than `MOST_AROUND_DEGREES`."""
    key, frames = Cameras.of_photo(path.photo_fov, aspect), Cameras.along(path, aspect)
    points = lattice(7)
    seen = frames.rays_in(key).in_viewers(points, np.ones(len(points)))
    places = np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(key.lenses[0]).T
    sights = places - frames.poses[:, None, :3, 3]
    lengths = np.linalg.norm(sights, axis=2) * np.linalg.norm(places, axis=1)
    limit = np.cos(np.radians(MOST_AROUND_DEGREES + 1e-3))
    in_view = (abs(seen - 0.5) <= 0.5).all(2)
    around = in_view & ((sights * places).sum(2) < limit * lengths)
    circling = (frames.poses[:, 2, 2] < limit) & (3 * around.sum(1) > in_view.sum(1))
    if circling.any():
        raise BadFrameError.at(
            circling,
            f"The camera goes over {MOST_AROUND_DEGREES:g} degrees round the scene, which a photo "
            f"cannot show. {_last_drawn(circling)}",
            *_SMALLER,
            _HAND_OVER,
        )


def refuse_collision(disparity: Tensor, key: Cameras, frames: Cameras, *remedies: str) -> None:
    """Refuse a move whose camera reaches a surface of the disparity map that `key` sees."""
    ahead, advance = surface_ahead(disparity, key, frames)
    if (hit := ahead * advance > CLOSEST).any():
        raise BadFrameError.at(
            hit,
            "The camera flies into or behind the scene, where a distance of 1 is the photo's "
            f"median depth. {_last_drawn(hit)}",
            *remedies,
            *_SMALLER,
        )


def surface_ahead(
    disparity: Tensor, key: Cameras, frames: Cameras
) -> tuple[np.ndarray, np.ndarray]:
    """Return the disparity of the surface that each camera heads for, and how far forward it is.

    Their product is the share of the way to that surface that the camera has travelled.
    """
    eye = frames.rays_in(key).eye
    advance = eye[:, 2].clip(1e-6)
    points = torch.from_numpy(eye[:, :2].T / advance).float()
    facing = (points - 0.5).abs().amax(0) < 0.5
    return (sample(disparity, points) * facing).numpy(), advance


def _last_drawn(refused: np.ndarray) -> str:
    return f"The last frame that can be drawn is {refused.argmax() - 1}, counting from 0."
