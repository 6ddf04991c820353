"""Pinhole cameras as matrices, and the mapping of points between two cameras' pictures."""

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
        """Make cameras with centred lenses, for pictures whose width over height is `aspect`."""
        lenses = np.tile([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 1]], (len(poses), 1, 1))
        lenses[:, 0, 0] = focal_of(fov)
        lenses[:, 1, 1] = lenses[:, 0, 0] * aspect
        return cls(poses, lenses)

    @classmethod
    def along(cls, path: CameraPath, aspect: float) -> "Cameras":
        """Make the cameras of a path's frames. `aspect` is the photo's width over its height."""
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
        """The (n, 2) focal lengths: fx over the width, and fy over the height."""
        return self.lenses[:, [0, 1], [0, 1]]

    def framing(self, box: Box) -> "Cameras":
        """Return the cameras whose pictures are that box of these cameras' pictures."""
        left, top, right, bottom = box
        outer_from_inner = np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
        return replace(self, lenses=np.linalg.inv(outer_from_inner) @ self.lenses)

    def rays_in(self, source: "Cameras") -> "Rays":
        """Return how these cameras' rays cross the picture of `source`, which is one camera."""
        to_source = source.lenses[0] @ source.poses[0, :3, :3].T
        homography = to_source @ self.poses[:, :3, :3] @ np.linalg.inv(self.lenses)
        return Rays(homography, (self.poses[:, :3, 3] - source.poses[0, :3, 3]) @ to_source.T)


@dataclass(frozen=True, eq=False)
class Rays:
    """The epipolar geometry between n viewing cameras and one source camera.

    The ray through a point of a viewer's picture is a straight line in the source's picture. At
    disparity d it is at `far + d * (eye.xy - eye.z * far)`, where `far` is the point mapped by the
    homography.
    """

    homography: np.ndarray
    """(n, 3, 3) from each viewer's picture to the source's, for points at infinity."""
    eye: np.ndarray
    """(n, 3) the epipoles: each viewer's position, in the source's homogeneous coordinates."""

    def in_source(self, points: np.ndarray, disparity: float) -> np.ndarray:
        """Map the viewers' (m, 2) points to (n, m, 2) in the source, at the source's `disparity`.

        A ray that points away from the source's picture lands far outside it.
        """
        through = _homogeneous(points) @ self.homography.transpose(0, 2, 1)
        far, eye = through[..., :2] / through[..., 2:].clip(1e-3), self.eye[:, None]
        return far + disparity * (eye[..., :2] - eye[..., 2:] * far)

    def in_viewers(self, points: np.ndarray, disparity: np.ndarray) -> np.ndarray:
        """Map the source's (m, 2) points to (n, m, 2) in the viewers; NaN if behind the viewer."""
        offsets = _homogeneous(points) - disparity[:, None] * self.eye[:, None]
        seen = offsets @ np.linalg.inv(self.homography).transpose(0, 2, 1)
        return seen[..., :2] / np.where(seen[..., 2:] > 1e-3, seen[..., 2:], np.nan)


def centred(width: float, height: float) -> Box:
    return 0.5 - width / 2, 0.5 - height / 2, 0.5 + width / 2, 0.5 + height / 2


def lattice(count: int) -> np.ndarray:
    """Return a grid of (count², 2) points over a picture, with its corners included."""
    along = np.linspace(0, 1, count)
    return np.stack(np.meshgrid(along, along), -1).reshape(-1, 2)


def _homogeneous(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))])
