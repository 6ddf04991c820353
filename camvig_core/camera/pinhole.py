"""Cameras as matrices, and where one camera's rays lie in another's picture."""

from dataclasses import dataclass, replace

import numpy as np

from .path import CameraPath
from .poses import focal_of

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of a picture."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Cameras:
    poses: np.ndarray
    """(n, 4, 4) camera-to-world."""
    lenses: np.ndarray
    """(n, 3, 3) intrinsics, in fractions of the picture's width and height."""

    @classmethod
    def of(cls, poses: np.ndarray, fov: np.ndarray, aspect: float) -> "Cameras":
        """For pictures whose width is `aspect` times their height."""
        lenses = np.tile([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 1]], (len(poses), 1, 1))
        lenses[:, 0, 0] = focal_of(fov)
        lenses[:, 1, 1] = lenses[:, 0, 0] * aspect
        return cls(poses, lenses)

    @classmethod
    def along(cls, path: CameraPath, aspect: float) -> "Cameras":
        """For a photo of that `aspect`."""
        cameras = cls.of(*path.arrays(), path.aspect or aspect)
        cameras.lenses[:, :2, 2] -= path.shift * cameras.focal
        return cameras

    @classmethod
    def of_photo(cls, fov: float, aspect: float) -> "Cameras":
        return cls.of(np.eye(4)[None], np.array([fov]), aspect)

    @classmethod
    def joined(cls, *parts: "Cameras") -> "Cameras":
        poses, lenses = zip(*((part.poses, part.lenses) for part in parts), strict=True)
        return cls(np.concatenate(poses), np.concatenate(lenses))

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Cameras":
        return Cameras(self.poses[chosen], self.lenses[chosen])

    @property
    def focal(self) -> np.ndarray:
        """(n, 2)"""
        return self.lenses[:, [0, 1], [0, 1]]

    def framing(self, box: Box) -> "Cameras":
        """The cameras whose pictures are that box of these ones'."""
        left, top, right, bottom = box
        outer_from_inner = np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
        return replace(self, lenses=np.linalg.inv(outer_from_inner) @ self.lenses)

    def rays_in(self, source: "Cameras") -> "Rays":
        """`source` is one camera."""
        to_source = source.lenses[0] @ source.poses[0, :3, :3].T
        homography = to_source @ self.poses[:, :3, :3] @ np.linalg.inv(self.lenses)
        return Rays(homography, (self.poses[:, :3, 3] - source.poses[0, :3, 3]) @ to_source.T)


@dataclass(frozen=True, eq=False)
class Rays:
    """The ray through a viewer's point runs across the source's picture in a straight line. At
    disparity d it is at `far + d * (eye.xy - eye.z * far)`, where `far` is the point's homography.
    """

    homography: np.ndarray
    """(n, 3, 3)"""
    eye: np.ndarray
    """(n, 3) each viewer's position, in the source's homogeneous picture coordinates."""

    def in_source(self, points: np.ndarray, disparity: float) -> np.ndarray:
        """(n, m, 2) places of the viewers' (m, 2) points; far outside for a ray that turns away."""
        through = _homogeneous(points) @ self.homography.transpose(0, 2, 1)
        far, eye = through[..., :2] / through[..., 2:].clip(1e-3), self.eye[:, None]
        return far + disparity * (eye[..., :2] - eye[..., 2:] * far)

    def in_viewers(self, points: np.ndarray, disparity: np.ndarray) -> np.ndarray:
        """(n, m, 2) places of the source's (m, 2) points; NaN for one behind its viewer."""
        offsets = _homogeneous(points) - disparity[:, None] * self.eye[:, None]
        seen = offsets @ np.linalg.inv(self.homography).transpose(0, 2, 1)
        return seen[..., :2] / np.where(seen[..., 2:] > 1e-3, seen[..., 2:], np.nan)


def centred(width: float, height: float) -> Box:
    return 0.5 - width / 2, 0.5 - height / 2, 0.5 + width / 2, 0.5 + height / 2


def lattice(count: int) -> np.ndarray:
    """(count², 2) points evenly over a picture, its corners included."""
    along = np.linspace(0, 1, count)
    return np.stack(np.meshgrid(along, along), -1).reshape(-1, 2)


def _homogeneous(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))])
