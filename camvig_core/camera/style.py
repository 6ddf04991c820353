"""Applying a loop and camera shake by name, as the nodes and the command offer them."""

from collections.abc import Callable

from .compose import homeward_frames, looped, ping_pong, shaken
from .limits import check_choice
from .path import CameraPath

LOOPS: dict[str, Callable[[CameraPath], CameraPath]] = {
    "off": lambda path: path,
    "ping_pong": ping_pong,
    "circuit": looped,
}


def styled(
    path: CameraPath, loop: str = "off", shake: float = 0.0, shake_seed: int = 0, fps: float = 24.0
) -> CameraPath:
    """Loop the path and then shake it, so that the way back does not retrace the same sway."""
    check_choice("loop", loop, LOOPS)
    path = LOOPS[loop](path)
    return shaken(path, shake, shake_seed, fps) if shake else path


def loop_time_scale(path: CameraPath, loop: str) -> float:
    """Return the factor from a path's frame numbers to those at which its loop first shows them."""
    if loop == "off" or len(path) == 1:
        return 1.0
    if loop == "ping_pong":
        return len(path) // 2 / (len(path) - 1)
    return len(path) / (len(path) - 1 + homeward_frames(path.fitted()))
