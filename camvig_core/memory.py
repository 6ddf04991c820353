"""Refusing work that cannot fit, before it starts."""

from collections.abc import Sequence
from pathlib import Path

import psutil

from .errors import CamViGError

KEPT_BYTES = 16
"""A pixel of a finished frame: float32 colour and mask."""
DRAWING_BYTES = 70
"""A pixel of the frame that is being drawn."""
PAINTING_BYTES, CANVAS_BYTES = 100, 24
"""A pixel of a canvas while it is painted, and from then on."""
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_video_memory(frames: int, size: tuple[int, int]) -> None:
    """To hold all the frames at once."""
    _require(
        KEPT_BYTES * frames * size[0] * size[1],
        f"{frames} frames of {size[0]}x{size[1]} need",
        "ask for less, or stream with `camvig generate`",
    )


def require_drawing_memory(
    size: tuple[int, int], canvases: Sequence[int] = (), kept_frames: int = 0
) -> None:
    """To draw them one by one on the CPU, from canvases of so many pixels each."""
    steps = [PAINTING_BYTES * pixels for pixels in canvases]
    steps.append((DRAWING_BYTES + KEPT_BYTES * kept_frames) * size[0] * size[1])
    _require(
        max(CANVAS_BYTES * sum(canvases[:done]) + step for done, step in enumerate(steps)),
        f"Drawing this move at {size[0]}x{size[1]} needs {'about' if canvases else 'at least'}",
        "ask for fewer or smaller frames" if kept_frames else "ask for a smaller size or move",
    )


def is_out_of_memory(error: Exception) -> bool:
    """Only Python and CUDA have a class for it. These are the words of torch and of OpenCV."""
    words = "out of memory", "DefaultCPUAllocator", "Insufficient memory"
    return isinstance(error, MemoryError) or any(each in str(error) for each in words)


def free_bytes() -> int:
    """Within a container's limit, which the machine's own figures do not show."""
    free = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for file in filter(Path.is_file, map(Path, CONTAINER_LIMITS)):
        if (limit := file.read_text().strip()).isdigit():
            free.append(max(0, int(limit) - psutil.Process().memory_info().rss))
    return min(free)


def _require(needed_bytes: int, what: str, advice: str) -> None:
    if needed_bytes > (free := free_bytes()):
        raise CamViGError(
            f"{what} {needed_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: "
            f"{advice}."
        )
