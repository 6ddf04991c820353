"""Cut a path into legs that one generated clip can cover, and keep the camera out of the scene."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..camera.limits import MAX_FOV, MIN_FOV
from ..camera.path import CameraPath
from ..camera.poses import made_rigid, sampled_at
from ..clip import FRAMES, MOST_TRAVEL, MOST_TURN_DEGREES, MOST_ZOOM
from ..errors import CamViGError
from ..raster import dilate, sample
from .rays import CLOSEST, Camera, cameras_of

SHIFT = 0.5
"""Through a long lens, a leg also ends when the picture has moved by this share of its length."""
MAX_LEGS = 40

_STATIONS = 257
_COMFORT = 0.75


@dataclass(frozen=True)
class Leg:
    start: float
    end: float
    """In 0..1 of the whole path."""
    camera: Camera
    """At its start, where its anchor stands."""
    path: CameraPath
    """From there on."""


def strain(anchor: Camera, poses: Tensor, focal: Tensor) -> Tensor:
    """(n,) share of the anchor's range used by (n, 4, 4) poses with (n,) focal lengths in x."""
    relative = anchor.pose.inverse() @ poses
    position = relative[:, :3, 3]
    turn = torch.acos(((relative.diagonal(0, 1, 2).sum(1) - 2) / 2).clamp(-1, 1))
    shift = (position[:, :2] + relative[:, :2, 2]).norm(dim=1) * min(anchor.focal)
    # Zooming in reveals nothing, so it needs no new clip.
    zoom = torch.log(anchor.focal[0] / focal) / np.log(MOST_ZOOM)
    shares = (
        position.norm(dim=1) / MOST_TRAVEL,
        turn.rad2deg() / MOST_TURN_DEGREES,
        shift / SHIFT,
        zoom,
    )
    return torch.stack(shares).amax(0)


def plan(path: CameraPath, aspect: float) -> list[Leg]:
    """A new leg starts wherever the camera is about to leave the range of every anchor so far.

    The legs depend on the path's shape and not on its frame count, so their clips can be cached.
    """
    stations = _stations(path)
    cameras = cameras_of(stations, aspect)
    focal = torch.tensor([camera.focal[0] for camera in cameras])
    starts, covered = [0], torch.zeros(_STATIONS, dtype=torch.bool)
    ends = []
    while True:
        within = strain(cameras[starts[-1]], stations.poses, focal) <= 1.003
        ends.append(
            next((i - 1 for i in range(starts[-1], _STATIONS) if not within[i]), _STATIONS - 1)
        )
        covered |= within
        if covered.all():
            break
        if len(starts) == MAX_LEGS:
            raise CamViGError(
                f"The path needs over {MAX_LEGS} generated clips, each covering at most "
                f"{MOST_TURN_DEGREES:g} degrees or {MOST_TRAVEL:g} of the scene's depth; "
                "make the move smaller."
            )
        starts.append(max(int((~covered).nonzero()[0]) - 1, starts[-1] + 1))
    if len(starts) == 1:
        return [Leg(0, 1, cameras[0], path)]
    legs = []
    for start, end in zip(starts, ends, strict=True):
        poses, fov = sampled_at(*stations.arrays(), np.linspace(start, end, FRAMES))
        poses, fov = made_rigid(_rounded(poses)), _rounded(fov)
        piece = CameraPath.from_arrays(poses, fov)
        camera = replace(cameras_of(piece, aspect)[0], pose=torch.from_numpy(poses[0]).float())
        times = start / (_STATIONS - 1), end / (_STATIONS - 1)
        legs.append(Leg(*times, camera if start else cameras[0], piece))
    return legs


def _stations(path: CameraPath) -> CameraPath:
    """On the curve through the frames, since the chords between them depend on the length."""
    chords = path.resampled(_STATIONS)
    if len(path) < 3:
        return chords
    parts = []
    for frames, straight in zip(path.arrays(), chords.arrays(), strict=True):
        curved = CubicSpline(np.linspace(0, 1, len(path)), frames)(np.linspace(0, 1, _STATIONS))
        # A spline overshoots at a cut or a corner.
        sag = 0.002 * (1 + abs(straight))
        parts.append(curved.clip(straight - sag, straight + sag))
    poses, fov = parts
    poses[:, :3, :3] = Rotation.from_matrix(poses[:, :3, :3]).as_matrix()
    return CameraPath.from_arrays(poses, fov.clip(MIN_FOV, MAX_FOV))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drops the float noise by which two samplings of one move differ. The odd numbers keep
    round amounts from landing halfway between two steps."""
    return np.round(values * 997.0 + 0.137) / 997.0


def keep_clear(nearness: Tensor, anchor: Camera, poses: Tensor, *, strict: bool) -> Tensor:
    """The nearness, with whatever a camera would run into pushed back out of its way.

    If `strict`, nothing goes beyond the median depth, and a camera that still collides is refused.
    """
    eye = (anchor.matrix() @ (anchor.pose.inverse() @ poses)[:, :3, 3].T).to(nearness.device)
    advance = eye[2].clamp(min=1e-6)
    points = eye[:2] / advance
    facing = ((points - 0.5).abs().amax(0) < 0.5).float()
    ahead = sample(dilate(nearness, max(nearness.shape) // 30), points) * facing
    close = ahead * advance > _COMFORT
    if not close.any():
        return nearness
    limit = max(_COMFORT / float(advance[close].max()), 1.0 if strict else 0.0)
    crashes = ahead.clamp(max=limit) * advance > CLOSEST
    if crashes.any():
        raise CamViGError(
            f"The camera flies into or behind the scene at frame {int(crashes.nonzero()[0])} "
            "(counting from 0); make the move smaller. A distance of 1 is the photo's median depth."
        )
    knee = max(limit / 2, min(limit, 1.0)) * 0.999
    eased = knee + (limit - knee) * torch.tanh((nearness - knee) / (limit - knee))
    return torch.where(nearness > knee, eased, nearness)
