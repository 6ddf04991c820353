"""Refusing work that cannot fit, before it starts."""

import psutil

from .errors import CamViGError


def require_video_memory(frames: int, size: tuple[int, int]) -> None:
    """For float32 colour and mask."""
    needed_bytes = 16 * frames * size[0] * size[1]
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed_bytes > free:
        raise CamViGError(
            f"{frames} frames of {size[0]}x{size[1]} need {needed_bytes / 1e9:.1f} GB of memory "
            f"and {free / 1e9:.1f} GB is free: ask for less, or stream with `camvig generate`."
        )
