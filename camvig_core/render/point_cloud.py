"""Draws a photo as a point cloud, and leaves open whatever the photo does not show.

This is the control video for a video model that paints the holes itself. Nothing is invented
here, so the camera can go much farther round than a scene's layers allow.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Cameras
from ..camera.poses import BadFrameError, turn_degrees
from ..image.raster import pixel_centres, resize

MAX_TURN = 90
"""In degrees. From farther round, the camera would mostly see the photo's surfaces from behind."""
MAX_STRETCH = 3.0
"""A point is dropped once a view pulls it this many times as far from its neighbours as a zoom
would. That opens the depth edges, and surfaces that the photo saw only at a grazing angle."""
MAX_SPLAT = 8
"""The side of the largest splat, in pixels. A point that is magnified more leaves gaps."""
MAX_DENSITY = 2.0
"""A cloud has at most this many times as many points along a side as the frames have pixels."""
HOLE_GREY = 0.5
_INDEX_BITS = 32


class CloudFrame(NamedTuple):
    colour: Tensor
    """(H, W, 3) in 0..1, mid-grey in the holes."""
    holes: Tensor
    """(H, W) true where no point landed."""
    disparity: Tensor
    """(H, W) as this frame's camera sees it, and 0 in the holes."""


def refuse_far_turns(cameras: Cameras) -> None:
    if (too_far := turn_degrees(cameras.poses).round(2) > MAX_TURN).any():
        raise BadFrameError.at(
            too_far,
            f"From frame {too_far.argmax()} (counting from 0) the camera has turned more than "
            f"{MAX_TURN} degrees from the photo's view, which is the limit with open holes.",
        )


def draw_point_cloud(
    photo: Tensor, disparity: Tensor, fov: float, cameras: Cameras, size: tuple[int, int]
) -> Iterator[CloudFrame]:
    """Draw a frame of `size` (width, height) for each camera, on the CPU.

    `photo` is (H, W, 3) uint8 with a horizontal field of view of `fov`. `disparity` covers it at
    any resolution.
    """
    refuse_far_turns(cameras)
    source = Cameras.of_photo(fov, photo.shape[1] / photo.shape[0])
    # Use about one point for each pixel of the most magnified frame.
    shape = np.minimum(cameras.focal.max(0) / source.focal[0], MAX_DENSITY) * size
    columns, rows = (max(round(side), 2) for side in shape)
    colours = resize(photo / 255, (rows, columns)).flatten(0, 1)
    disparity = resize(disparity.float(), (rows, columns))[..., None]
    rays = torch.cat([pixel_centres(rows, columns), torch.ones_like(disparity)], -1)
    rays = rays @ torch.from_numpy(np.linalg.inv(source.lenses[0])).float().T
    poses, lenses = (torch.from_numpy(each).float() for each in (cameras.poses, cameras.lenses))
    # The pixels from one point to the next in each frame, if its camera had not moved.
    spacings = cameras.focal[:, 0] * size[0] / (source.focal[0, 0] * columns)
    for pose, lens, spacing in zip(poses, lenses, spacings, strict=True):
        # These are the points times their disparity, so the sky needs no special case.
        seen = (rays - disparity * pose[:3, 3]) @ pose[:3, :3] @ lens.T
        scale = 1 / seen[..., 2:].where(seen[..., 2:] > 1e-3, torch.nan)
        places = seen[..., :2] * scale * torch.tensor(size)
        down, across = torch.gradient(places, dim=(0, 1))
        extents = across.abs() + down.abs()
        faces_camera = across[..., 0] * down[..., 1] > across[..., 1] * down[..., 0]
        kept = faces_camera & (extents < MAX_STRETCH * spacing * scale).all(-1)
        seen_disparity = (disparity * scale)[..., 0]
        yield _splatted(
            places[kept], extents[kept], seen_disparity[kept], colours[kept.flatten()], size
        )


def _splatted(
    places: Tensor, extents: Tensor, disparity: Tensor, colours: Tensor, size: tuple[int, int]
) -> CloudFrame:
    """Draw each point as a rectangle of `extents` about its place, with a z-buffer."""
    # The margin keeps rounding from opening cracks between rectangles that just touch.
    half = extents.clamp(max=MAX_SPLAT - 1) / 2 + 0.05
    first = (places - half - 0.5).ceil().clamp(min=0).long()
    counts = (places + half - 0.5).floor().long().minimum(torch.tensor(size) - 1) - first + 1
    # Floats that are not negative sort like their bits, so one integer holds depth and index.
    keys = disparity.abs().view(torch.int32).long() << _INDEX_BITS | torch.arange(len(places))
    nearest = torch.full((size[1] * size[0],), -1)
    for x in range(MAX_SPLAT):
        wide = counts[:, 0] > x
        first, counts, keys = first[wide], counts[wide], keys[wide]
        for y in range(int(counts[:, 1].max()) if len(keys) else 0):
            tall = counts[:, 1] > y
            pixels = (first[tall, 1] + y) * size[0] + first[tall, 0] + x
            nearest.scatter_reduce_(0, pixels, keys[tall], "amax")
    nearest = nearest.view(size[1], size[0])
    holes = nearest < 0
    winners = nearest[~holes] & (2**_INDEX_BITS - 1)
    frame = CloudFrame(torch.full((*holes.shape, 3), HOLE_GREY), holes, torch.zeros(holes.shape))
    frame.colour[~holes], frame.disparity[~holes] = colours[winners], disparity[winners]
    return frame
