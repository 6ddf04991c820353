"""Turns a clip's camera path into a one-channel waveform, which the codec treats as audio."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...camera.path import CameraPath
from ...camera.poses import assemble
from ...camera.projection import focal_lengths
from ...camera.spline import splined
from ...clip import FRAMES, LATENT_FRAMES
from ...errors import CamViGError

SAMPLES = 424
KNOTS_A_SPAN = 13
KNOTS = 1 + KNOTS_A_SPAN * (LATENT_FRAMES - 1)
"""Poses in the waveform. Each takes 8 samples: x, y, z, log zoom, a rotation vector, and the first
frame's log focal length, across and down in turn."""
DIRECTIONS = ("left", "right", "up", "down", "forward", "backward", "still")

_ROUNDING = np.e / 13_000
"""Paths are rounded to this step. It is irrational, so no round distance or angle is a tie."""
_ZOOM_GAIN, _LENS_GAIN = 0.5, 0.1  # so that all numbers matter about equally to the picture
_KNOTS_FROM_FRAMES = torch.tensor(
    np.maximum(0, 1 - abs(np.linspace(0, FRAMES - 1, KNOTS)[:, None] - np.arange(FRAMES))),
    dtype=torch.float32,
)
_LENS_AXIS = (torch.arange(KNOTS) - 1) % KNOTS_A_SPAN % 2


def clip_camera(path: CameraPath, aspect: float) -> tuple[Tensor, Tensor]:
    """Return the (17, 4, 4) poses and (17, 2) focal lengths of a path's native clip.

    They are interpolated smoothly, then rounded far below the codec's precision, so that one move
    gives the same tokens at any length.
    """
    path = path.resampled(max(2, len(path)))
    poses, zoom = path.arrays()[0], focal_lengths(path.fov.double(), 1)[:, :1].log().numpy()
    numbers = np.hstack(
        [poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(), zoom - zoom[0]]
    )
    numbers = np.round(splined(numbers, FRAMES) / _ROUNDING) * _ROUNDING
    poses = assemble(Rotation.from_rotvec(numbers[:, 3:6]).as_matrix(), numbers[:, :3])
    focal = focal_lengths(path.fov[0], aspect) * torch.tensor(np.exp(numbers[:, 6:]))
    return torch.tensor(poses).float(), focal.float()


def path_signal(poses: Tensor, focal: Tensor) -> Tensor:
    """Return the (..., 424) waveform of (..., 17, 4, 4) poses and (..., 17, 2) focal lengths."""
    rotations = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3).numpy()).as_rotvec()
    position = poses[..., :3, 3]
    zoom = _ZOOM_GAIN * (focal[..., :1] / focal[..., :1, :1]).log()
    motion = torch.cat([position, zoom, torch.tensor(rotations).float().view_as(position)], -1)
    lens = _LENS_GAIN * focal[..., 0, _LENS_AXIS, None].log()
    return torch.cat([_KNOTS_FROM_FRAMES @ motion, lens], -1).flatten(-2)


def signal_path(signal: Tensor) -> tuple[Tensor, Tensor]:
    """Return the poses and focal lengths that fit a waveform best, by least squares."""
    knots = signal.unflatten(-1, (KNOTS, 8))
    motion = torch.linalg.pinv(_KNOTS_FROM_FRAMES) @ knots[..., :7]
    poses = torch.eye(4).repeat(*motion.shape[:-1], 1, 1)
    rotations = Rotation.from_rotvec(motion[..., 4:].reshape(-1, 3).numpy()).as_matrix()
    poses[..., :3, :3] = torch.tensor(rotations).view_as(poses[..., :3, :3])
    poses[..., :3, 3] = motion[..., :3]
    lens = torch.stack([knots[..., axis == _LENS_AXIS, 7].mean(-1) for axis in (0, 1)], -1)
    return poses, (lens[..., None, :] / _LENS_GAIN + motion[..., 3:4] / _ZOOM_GAIN).exp()


def sinusoid_signal(poses: Tensor, focal: Tensor) -> Tensor:
    """Return the paper's sin(πλt), where λ from 1 to 7 names the direction, but not the speed."""
    end = poses[..., -1, :3, 3]
    travel, axis = end.abs().max(-1)
    turned = (poses[..., :3, :3] - torch.eye(3)).abs().max() > 1e-3
    zoomed = (focal / focal[..., :1, :] - 1).abs().max() > 1e-3
    if (
        turned
        or zoomed
        or (poses[..., :3, 3].abs().sum(-1) > 1.01 * travel[..., None] + 1e-6).any()
    ):
        raise CamViGError(f"These weights know only the paper's moves: {', '.join(DIRECTIONS)}.")
    positive = end.gather(-1, axis[..., None])[..., 0] > 0
    direction = torch.where(travel < 1e-6, 6, 2 * axis + (positive ^ (axis == 2)))
    return torch.sin(torch.pi * (direction[..., None] + 1) * torch.linspace(0, 1, SAMPLES))


SIGNALS = {"path": path_signal, "sinusoid": sinusoid_signal}
