"""A path as coloured polylines in 3D, for both the preview picture and the viewport."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from .formats.records import WIDESCREEN
from .limits import check_aspect
from .moves import AHEAD, Point
from .path import CameraPath
from .poses import focal_of, turn_degrees

BACKGROUND, FLOOR, MARKER = "#14161c", "#2b303c", "#ff5c8a"
START, END = "#4cc9f0", "#ffb347"
FRUSTUMS = 7
TRACK_POINTS = 129


@dataclass(frozen=True)
class Polyline:
    kind: str
    """`floor`, `frustum`, `track` or `pivot`."""
    points: list[list[float]]
    """x, y, z in the photo's OpenCV axes."""
    colour: str
    width: float
    """In pixels, for a view about 500 pixels high."""


@dataclass(frozen=True)
class Sketch:
    lines: list[Polyline]
    """The polylines, in drawing order."""
    centre: list[float]
    radius: float
    """The radius of a sphere about `centre` that holds the cameras."""
    caption: str
    yaw: float = 48.0
    pitch: float = 28.0
    """With `yaw`, the angles in degrees from which the sketch is first seen. See `projected`."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def projected(self, points: np.ndarray) -> np.ndarray:
        """Project (N, 3) points to (N, 2) right and down, in units of `radius`.

        The points turn by `yaw` about y, and then by `pitch` about x. The view is orthographic.
        """
        turn = Rotation.from_euler("yx", [self.yaw, self.pitch], degrees=True)
        return turn.apply(points - self.centre)[:, :2] / self.radius


def sketch(path: CameraPath, aspect: float = WIDESCREEN, pivot: Point = AHEAD) -> Sketch:
    """Sketch the track and a few frustums of the path as it will be drawn, from blue to orange."""
    check_aspect(aspect := path.aspect or aspect)
    poses, fov = path.fitted().unshifted().arrays()
    positions = poses[:, :3, 3]
    extent = float(np.linalg.norm(np.ptp(positions, axis=0)))
    shares = np.linspace(0, 1, len(path))
    # Every frustum has the first one's picture size, so a longer lens is a longer frustum.
    half = max(0.1 * extent, 0.006) * np.array([aspect, 1]) / max(aspect, 1)
    depths = 2 * half[0] * focal_of(fov)

    shown = _spread(len(path), FRUSTUMS)
    cameras = []
    for frame in [*shown[1:-1], *sorted({shown[-1], 0}, reverse=True)]:
        at_an_end = frame in (0, len(path) - 1)
        colour = mix(BACKGROUND, mix(START, END, shares[frame]), 1 if at_an_end else 0.4)
        outline = _frustum(half, depths[frame]) @ poses[frame, :3, :3].T + positions[frame]
        cameras.append(_line("frustum", outline, colour, 2 if at_an_end else 1))
    along = _spread(len(path), TRACK_POINTS)
    for piece in (along[start : start + 5] for start in range(0, len(along) - 1, 4)):
        cameras.append(_line("track", positions[piece], mix(START, END, shares[piece].mean()), 3))

    points = np.concatenate([line.points for line in cameras])
    # Beside a small move the pivot is far away, and framing it would shrink the cameras to a dot.
    if np.linalg.norm(pivot) < 3 * extent:
        points = np.vstack([points, pivot])
    centre = (points.min(0) + points.max(0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    floor = _floor(centre, radius, points[:, 1].max() + 0.1 * radius)
    cross = [
        _line("pivot", pivot + 0.04 * radius * np.outer([-1, 1], axis), MARKER, 2)
        for axis in np.eye(3)
    ]
    return Sketch(floor + cross + cameras, centre.tolist(), radius, _caption(poses, fov))


def mix(first: str, second: str, share: float) -> str:
    """Return a colour between two others. All are written as #rrggbb."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def _spread(frames: int, most: int) -> np.ndarray:
    return np.linspace(0, frames - 1, min(frames, most)).round().astype(int)


def _line(kind: str, points: np.ndarray, colour: str, width: float) -> Polyline:
    return Polyline(kind, points.round(6).tolist(), colour, width)


def _frustum(half: np.ndarray, depth: float) -> np.ndarray:
    """Return one polyline over a pyramid's edges and the triangle that marks its top."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-0.3, -1], [0, -1.4], [0.3, -1]])
    points = np.vstack([np.zeros(3), np.column_stack([corners * half, np.full(7, depth)])])
    return points[[0, 1, 5, 6, 7, 2, 0, 3, 4, 0, 1, 2, 3, 4, 1]]


def _floor(centre: np.ndarray, radius: float, level: float) -> list[Polyline]:
    """Return a round patch of grid that lies under the cameras."""
    lines = []
    for offset in np.linspace(-0.9, 0.9, 10):
        reach = np.sqrt(1 - offset**2)
        ends = 1.15 * radius * np.array([[offset, 0, -reach], [offset, 0, reach]])
        middle = (centre[0], level, centre[2])
        lines += [_line("floor", both + middle, FLOOR, 1) for both in (ends, ends[:, ::-1])]
    return lines


def _caption(poses: np.ndarray, fov: np.ndarray) -> str:
    travel, turn = np.linalg.norm(poses[:, :3, 3], axis=1).max(), turn_degrees(poses).max()
    extremes = fov[np.sort([0, fov.argmin(), fov.argmax()])]
    lens = " to ".join(dict.fromkeys(f"{degrees:.0f}°" for degrees in extremes))
    frames = f"{len(poses)} frame{'s' * (len(poses) > 1)}"
    return f"{frames}  ·  travel {travel:.2f}  ·  turn {turn:.1f}°  ·  lens {lens}"
