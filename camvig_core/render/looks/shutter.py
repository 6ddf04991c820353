"""Motion blur: a frame is the mean, in linear light, of subframes drawn across its exposure."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...camera.pinhole import Cameras
from ...camera.poses import assemble
from ..drawing import Drawing
from .filters import Filters

STEP = 1.0
"""The most pixels that anything moves between two subframes. Larger steps show as ghosts."""
MAX_SUBFRAMES = 512
"""The limit for one frame. A streak that needs more has no detail left to show ghosts."""


def subframes_for(streaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame that each subframe belongs to, and its time within that frame's exposure.

    `streaks` is each frame's longest motion streak, in pixels. Times run from -0.5, when the
    shutter opens, to 0.5.
    """
    counts = np.ceil(streaks / STEP).clip(1, MAX_SUBFRAMES).astype(int)
    frames = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(frames)) - (counts.cumsum() - counts)[frames]
    return frames, (within + 0.5) / counts[frames] - 0.5


def cameras_at(cameras: Cameras, times: np.ndarray) -> Cameras:
    """Interpolate the cameras at fractional frame numbers, and extrapolate beyond both ends."""
    before = times.astype(int).clip(0, max(len(cameras) - 2, 0))
    start, end = cameras[before], cameras[np.minimum(before + 1, len(cameras) - 1)]
    share, rotations = (times - before)[:, None], start.poses[:, :3, :3]
    turn = Rotation.from_matrix(rotations.swapaxes(1, 2) @ end.poses[:, :3, :3]).as_rotvec()
    positions = start.poses[:, :3, 3] + (end.poses - start.poses)[:, :3, 3] * share
    lenses = start.lenses + (end.lenses - start.lenses) * share[..., None]
    lenses[:, [0, 1], [0, 1]] = start.focal * (end.focal / start.focal) ** share
    poses = assemble(rotations @ Rotation.from_rotvec(turn * share).as_matrix(), positions)
    return Cameras(poses, lenses)


def averaged_subframes(
    subframes: Iterable[Drawing], frames: np.ndarray, filters: Filters
) -> Iterator[Drawing]:
    """Average batches of subframes into batches of frames.

    `frames` gives each subframe's frame number, in rising order. A batch may end in the middle of a
    frame, whose sum is then carried into the next batch.
    """
    counts, done = np.bincount(frames), 0
    carried: list[Tensor] = []
    for drawing in subframes:
        owners = frames[done : done + len(drawing.pixels)]
        done += len(owners)
        if (counts[owners] == 1).all():
            yield drawing
            continue
        parts = [filters.to_linear(drawing.pixels)]
        parts += [] if drawing.disparity is None else [drawing.disparity]
        if len(owners) > 1:
            belongs = filters.sampler.sent(np.unique(owners)[:, None] == owners)
            parts = [(belongs @ x.flatten(1)).view(-1, *x.shape[1:]) for x in parts]
        for part, so_far in zip(parts, carried, strict=False):
            part[0] += so_far
        unfinished = done < len(frames) and frames[done] == owners[-1]
        carried = [part[-1] for part in parts] if unfinished else []
        if whole := len(parts[0]) - int(unfinished):
            shares = filters.sampler.sent(1 / counts[owners[0] : owners[0] + whole])[:, None, None]
            pixels = filters.to_pixels(parts[0][:whole].mul_(shares[..., None]))
            yield Drawing(pixels, parts[1][:whole] * shares if parts[1:] else None, None)
