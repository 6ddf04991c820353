"""Refusing work that cannot fit, before it starts."""

import psutil

from .errors import CamViGError


def require_memory(needed_bytes: int, what: str) -> None:
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed_bytes > free:
        raise CamViGError(
            f"{what} need {needed_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: "
            "ask for fewer frames or a smaller size, or stream to a file with `camvig generate`."
        )
