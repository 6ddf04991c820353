"""Estimates the memory that drawing needs, so that work that cannot fit is refused up front."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import CamViGError

KEPT_BYTES = 16
"""Bytes for each pixel of a finished frame: float32 colour and mask. Depth and alpha add 4 each."""
DRAWING_BYTES = 24
"""Working bytes for each pixel of a frame that is being drawn on the CPU."""
GPU_DRAWING_BYTES, BATCH_PIXELS = 120, 12_000_000
"""Working bytes for each pixel of a batch of frames on a GPU, and the pixels in one batch."""
TEXTURE_BYTES = 150
"""Bytes for each pixel of the photo at the size it is drawn: three layers with margins, upsampled
2x."""
CGROUP = Path("/sys/fs/cgroup")
_CGROUP_VERSIONS = (
    ("memory.max", "memory.current", ""),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_"),
)
"""The files that hold a container's limit and its use, and the prefix of its statistics."""


def video_bytes(frames: int, size: tuple[int, int], extras: int = 0) -> int:
    """Return the bytes that all the frames take. `extras` counts the depth and alpha outputs."""
    return (KEPT_BYTES + 4 * extras) * frames * size[0] * size[1]


def gpu_drawing_bytes(size: tuple[int, int], frames: int, photo_pixels: int) -> int:
    """Estimate the GPU memory for drawing from the tensors' shapes. Textures are float32 there."""
    frame = size[0] * size[1]
    batch = min(frames, max(1, BATCH_PIXELS // frame))
    return GPU_DRAWING_BYTES * batch * frame + 4 * _texture_bytes(size, photo_pixels)


def require_video_memory(frames: int, size: tuple[int, int], extras: int = 0) -> None:
    """Refuse a video whose frames do not all fit in memory at once."""
    _require(
        video_bytes(frames, size, extras),
        f"{frames} frames of {size[0]}x{size[1]} need",
        "ask for fewer frames or a smaller {size}",
        "stream them with `camvig generate`",
    )


def require_drawing_memory(
    size: tuple[int, int],
    photo_pixels: int,
    kept_frames: int = 0,
    extras: int = 0,
    load: float = 1.0,
) -> None:
    """Refuse if there is too little memory to draw on the CPU while keeping `kept_frames`.

    `load` is the memory that the settings need, as a multiple of a plain drawing's. A GPU needs no
    such check: running out there raises an error, and does not get the process killed.
    """
    drawing = round(load * (DRAWING_BYTES * size[0] * size[1] + _texture_bytes(size, photo_pixels)))
    _require(
        drawing + video_bytes(kept_frames, size, extras),
        f"Drawing at {size[0]}x{size[1]} needs about",
        "ask for fewer frames or a smaller {size}" if kept_frames else "ask for a smaller {size}",
    )


def _texture_bytes(size: tuple[int, int], photo_pixels: int) -> int:
    return TEXTURE_BYTES * min(photo_pixels, size[0] * size[1] * 3 // 2)


def is_out_of_memory(error: Exception) -> bool:
    """Tell whether an error means that memory ran out. Torch and OpenCV say so only in its text."""
    words = "out of memory", "DefaultCPUAllocator", "Insufficient memory"
    return isinstance(error, MemoryError) or any(each in str(error) for each in words)


def release_freed_memory() -> None:
    """Return freed memory to the system. glibc keeps it, in pieces that later work fits badly."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def free_bytes() -> int:
    """Return the free memory and swap, capped by the container's limit if there is one."""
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


def _require(needed_bytes: int, what: str, *remedies: str) -> None:
    if needed_bytes > (free := free_bytes()):
        raise CamViGError(
            f"{what} {needed_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free.",
            *remedies,
        )
