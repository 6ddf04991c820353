"""Combining paths: one after another, both at once, looped, or with camera shake.

Every result is in the photo's units, and keeps the first path's reframing. A second path is taken
relative to its own first frame.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from .limits import check_frames, check_range
from .moves import AHEAD, MOVES, Point
from .path import DEFAULT_FRAMES, CameraPath
from .poses import assemble, focal_of, fov_of, inverted

# How much slower the way back is. It is irrational, so that no frame of the way out is repeated.
HOMEWARD_TIME = 2**0.25
SHAKE_HERTZ = (0.4, 2.5)
SHAKE_TRAVEL_PER_DEGREE = 0.004


def chained(first: CameraPath, second: CameraPath) -> CameraPath:
    """Return `first` and then `second`, which starts at the pose and lens where `first` ends.

    The frame that they share occurs once.
    """
    check_frames(len(first) + len(second) - 1)
    first = first.fitted()
    (poses, fov), (onward, zoom) = first.arrays(), _poses_and_zoom(second)
    return first.with_frames(
        np.concatenate([poses, poses[-1] @ onward[1:]]),
        np.concatenate([fov, fov_of(focal_of(fov[-1]) * zoom[1:])]),
        np.pad(first.shift, ((0, len(second) - 1), (0, 0)), "edge"),
    )


def together(first: CameraPath, second: CameraPath) -> CameraPath:
    """Return both moves at once, over the longer one's frames.

    `second` is relative to the moving camera of `first`.
    """
    frames = max(len(first), len(second))
    first = first.fitted().resampled(frames)
    (poses, fov), (riding, zoom) = first.arrays(), _poses_and_zoom(second.resampled(frames))
    return first.with_frames(poses @ riding, fov_of(focal_of(fov) * zoom))


def with_move(
    path: CameraPath,
    name: str,
    amount: float | None = None,
    frames: int = DEFAULT_FRAMES,
    easing: str = "linear",
    pivot: Point = AHEAD,
    at_once: bool = False,
) -> CameraPath:
    """Return `path` followed by a named move, or both at once.

    `pivot` is a point in the photo's own axes, so an orbit holds the same subject wherever the
    camera has got to.
    """
    path = path.fitted()
    poses, fov = path.arrays()
    if not at_once:
        x, y, z, _ = inverted(poses[-1]) @ (*pivot, 1)
        return chained(path, CameraPath.move(name, amount, frames, fov[-1], easing, (x, y, z)))
    move = CameraPath.move(name, amount, frames, fov[0], easing, pivot)
    riding, lens = move.resampled(max(len(path), frames)).arrays()
    # The move rides on a camera that is itself moving, so the pivot is elsewhere in every frame.
    seen = (inverted(path.resampled(len(riding)).arrays()[0]) @ (*pivot, 1))[:, :3]
    if MOVES[name].kind == "orbit":
        riding[:, :3, 3] = seen - (riding[:, :3, :3] @ seen[..., None])[..., 0]
    elif MOVES[name].kind == "dolly_zoom":
        riding[:, 2, 3] *= seen[:, 2] / pivot[2]
    return together(path, CameraPath.from_arrays(riding, lens))


def ping_pong(path: CameraPath, frames: int | None = None) -> CameraPath:
    """Return the path there and back. It ends one step short of its start, so that it loops."""
    frames = len(path) if frames is None else frames
    check_frames(frames)
    at = np.interp(np.arange(frames), [0, max(frames // 2, 0.5), frames], [0, len(path) - 1, 0])
    return path.fitted().sampled(at)


def looped(path: CameraPath, frames: int | None = None) -> CameraPath:
    """Return a closed circuit, whose last frame leads into its first.

    A path that ends elsewhere gains a way back, which leaves and arrives at the path's own speed.
    """
    frames = len(path) if frames is None else frames
    check_frames(frames)
    path = path.fitted()
    poses, _ = path.arrays()
    lens, steps, gap = _steps_and_gap(path)
    times = np.arange(len(poses), dtype=float)
    if duration := homeward_frames(path):
        share = np.linspace(0, 1, 129)[1:, None]
        # A cubic Hermite curve, as three screw motions: an orbit comes home along its own circle.
        leave = steps[-1] * duration * share * (1 - share) ** 2
        cross = gap * share**2 * (3 - 2 * share)
        arrive = steps[0] * duration * share**2 * (share - 1)
        home = poses[-1] @ _exp(leave) @ _exp(cross) @ _exp(arrive)
        lens = np.vstack([lens, lens[-1] + (leave + cross + arrive)[:, 6:]])
        path = path.with_frames(np.vstack([poses, home]), fov_of(np.exp(lens[:, 0])), lens[:, 1:])
        times = np.append(times, times[-1] + duration * share)
    at = np.interp(np.arange(frames) / frames * times[-1], times, np.arange(len(times)))
    return path.sampled(at)


def homeward_frames(path: CameraPath) -> float:
    """Return how long `looped` takes to come home from the path's end, in the path's frames."""
    _, steps, gap = _steps_and_gap(path)
    if (distance := float(np.linalg.norm(gap))) <= 1e-5:
        return 0.0
    return HOMEWARD_TIME * distance / float(np.linalg.norm(steps, axis=1).mean())


def _steps_and_gap(path: CameraPath) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each frame's lens, the motion between frames, and that from the last to the first."""
    poses, fov = path.arrays()
    lens = np.column_stack([np.log(focal_of(fov)), path.shift])
    steps = np.column_stack([_log(inverted(poses[:-1]) @ poses[1:]), np.diff(lens, axis=0)])
    return lens, steps, np.append(_log(inverted(poses[-1:]) @ poses[0]), lens[0] - lens[-1])


def shaken(path: CameraPath, degrees: float = 0.25, seed: int = 0, fps: float = 24.0) -> CameraPath:
    """Return the path with handheld sway, of `degrees` RMS in pan and tilt.

    The sway is periodic over the path's length, so a loop stays a loop.
    """
    check_range("The shake, in degrees,", degrees, 0, 45, "shake")
    check_range("The frame rate", fps, 0.01, 1000, "fps")
    path = path.fitted()
    poses, fov = path.arrays()
    hertz = np.fft.rfftfreq(len(path), 1 / fps)
    slow, fast = SHAKE_HERTZ
    spectrum = (hertz > 0) / np.hypot(slow, hertz) / (1 + (hertz / fast) ** 4)
    phases = np.random.default_rng(seed % 2**64).random((6, len(hertz)))
    sway = np.fft.irfft(spectrum * np.exp(2j * np.pi * phases), len(path)).T
    sway = degrees * (sway - sway[path.photo_frame]) / sway.std(0).clip(min=1e-30)
    turns = Rotation.from_rotvec(sway[:, :3] * (1, 1, 0.5), degrees=True).as_matrix()
    hand = assemble(turns, sway[:, 3:] * SHAKE_TRAVEL_PER_DEGREE)
    return path.with_frames(poses @ hand, fov)


def _poses_and_zoom(path: CameraPath) -> tuple[np.ndarray, np.ndarray]:
    poses, fov = path.fitted().from_first_frame().arrays()
    return poses, focal_of(fov) / focal_of(fov[0])


def _exp(twists: np.ndarray) -> np.ndarray:
    """Return the poses for rows of rotation vector and velocity: the exponential map of SE(3)."""
    positions = _left_jacobian(twists[:, :3]) @ twists[:, 3:6, None]
    return assemble(Rotation.from_rotvec(twists[:, :3]).as_matrix(), positions[..., 0])


def _log(poses: np.ndarray) -> np.ndarray:
    """Return (frames, 6) rotation vectors and velocities: the logarithm of SE(3)."""
    if not len(poses):
        return np.zeros((0, 6))
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec()
    return np.column_stack(
        [turns, np.linalg.solve(_left_jacobian(turns), poses[:, :3, 3:])[..., 0]]
    )


def _left_jacobian(turns: np.ndarray) -> np.ndarray:
    """Return the (frames, 3, 3) left Jacobians of SO(3) at these rotation vectors."""
    angle = np.linalg.norm(turns, axis=1).clip(min=1e-4)[:, None, None]
    cross = np.cross(np.eye(3), turns[:, None])
    first, second = (1 - np.cos(angle)) / angle**2, (angle - np.sin(angle)) / angle**3
    return np.eye(3) + first * cross + second * cross @ cross
