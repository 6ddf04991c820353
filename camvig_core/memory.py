"""Refusing work that cannot fit, before it starts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import CamViGError

KEPT_BYTES = 16
"""A pixel of a finished frame: float32 colour and mask."""
DRAWING_BYTES = 70
"""A pixel of the frame that is being drawn."""
PAINTING_BYTES, CANVAS_BYTES = 100, 24
"""A pixel of a canvas while it is painted, and from then on."""
CGROUP = Path("/sys/fs/cgroup")
_CGROUP_VERSIONS = (
    ("memory.max", "memory.current", ""),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_"),
)
"""The files that hold a container's limit and its use, and the prefix of its statistics."""


def video_bytes(frames: int, size: tuple[int, int]) -> int:
    """What holding all the frames at once takes."""
    return KEPT_BYTES * frames * size[0] * size[1]


def gpu_drawing_bytes(size: tuple[int, int], frames: int, photo_pixels: int) -> int:
    """An estimate, unmeasured. Frames are drawn in batches of 4 megapixels, or one at a time."""
    frame = size[0] * size[1]
    batch = min(frames, max(1, 4_000_000 // frame))
    return 400 * batch * frame + 32 * photo_pixels


def require_video_memory(frames: int, size: tuple[int, int]) -> None:
    """To hold all the frames at once."""
    _require(
        video_bytes(frames, size),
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
    free = psutil.virtual_memory().available
    with suppress(RuntimeError, OSError):  # Windows, with its performance counters turned off
        free += psutil.swap_memory().free
    return min([free, *_free_in_container()])


def _free_in_container() -> Iterator[int]:
    for limit_name, used_name, prefix in _CGROUP_VERSIONS:
        file = CGROUP / limit_name
        if file.is_file() and (limit := file.read_text().strip()).isdigit():
            stats = dict(map(str.split, file.with_name("memory.stat").read_text().splitlines()))
            # Cached files count as used, but the kernel drops them before it runs out.
            cached = sum(int(stats.get(f"{prefix}{age}_file", 0)) for age in ("inactive", "active"))
            yield max(0, int(limit) - int((CGROUP / used_name).read_text()) + cached)


def _require(needed_bytes: int, what: str, advice: str) -> None:
    if needed_bytes > (free := free_bytes()):
        raise CamViGError(
            f"{what} {needed_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: "
            f"{advice}."
        )
