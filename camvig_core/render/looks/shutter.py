"""Motion blur: a frame is the mean light of several, drawn while its shutter is open."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...camera.pinhole import Cameras
from ...camera.poses import assemble
from ..drawing import Drawing
from .filters import Filters

STEP = 1.0
"""Pixels that anything moves from one of them to the next. Any more shows as ghosts."""
MAX_SUBFRAMES = 512
"""To a frame. A streak longer than this has no detail left."""


def moments_of(streaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frame that each moment belongs to, and its time, from -0.5 as that shutter opens to 0.5.

    `streaks` are each frame's longest, in pixels.
    """
    counts = np.ceil(streaks / STEP).clip(1, MAX_SUBFRAMES).astype(int)
    frames = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(frames)) - (counts.cumsum() - counts)[frames]
    return frames, (within + 0.5) / counts[frames] - 0.5


def cameras_at(cameras: Cameras, times: np.ndarray) -> Cameras:
    """At fractional frame numbers. Before the first and after the last, the move goes on."""
    before = times.astype(int).clip(0, max(len(cameras) - 2, 0))
    start, end = cameras[before], cameras[np.minimum(before + 1, len(cameras) - 1)]
    share, rotations = (times - before)[:, None], start.poses[:, :3, :3]
    turn = Rotation.from_matrix(rotations.swapaxes(1, 2) @ end.poses[:, :3, :3]).as_rotvec()
    positions = start.poses[:, :3, 3] + (end.poses - start.poses)[:, :3, 3] * share
    lenses = start.lenses + (end.lenses - start.lenses) * share[..., None]
    lenses[:, [0, 1], [0, 1]] = start.focal * (end.focal / start.focal) ** share
    poses = assemble(rotations @ Rotation.from_rotvec(turn * share).as_matrix(), positions)
    return Cameras(poses, lenses)


def exposed(moments: Iterable[Drawing], frames: np.ndarray, filters: Filters) -> Iterator[Drawing]:
    """Batches of whole frames, from batches of moments. `frames` gives each moment's, in order."""
    counts, done = np.bincount(frames), 0
    begun: list[Tensor] = []
    for drawing in moments:
        own = frames[done : done + len(drawing.pixels)]
        done += len(own)
        if (counts[own] == 1).all():
            yield drawing
            continue
        parts = [filters.light(drawing.pixels)]
        parts += [] if drawing.disparity is None else [drawing.disparity]
        if len(own) > 1:
            belongs = filters.sent(np.unique(own)[:, None] == own)
            parts = [(belongs @ x.flatten(1)).view(-1, *x.shape[1:]) for x in parts]
        for part, so_far in zip(parts, begun, strict=False):
            part[0] += so_far
        unfinished = done < len(frames) and frames[done] == own[-1]
        begun = [part[-1] for part in parts] if unfinished else []
        if whole := len(parts[0]) - int(unfinished):
            shares = filters.sent(1 / counts[own[0] : own[0] + whole])[:, None, None]
            pixels = filters.pixels(parts[0][:whole].mul_(shares[..., None]))
            yield Drawing(pixels, parts[1][:whole] * shares if parts[1:] else None, None)
