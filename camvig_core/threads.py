"""Runs two independent steps at once, where there are cores for both."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import torch

from .progress import ignore

A = TypeVar("A")
B = TypeVar("B")


def together(
    here: Callable[[], A], beside: Callable[[], B], stop: Callable[[], None] = ignore
) -> tuple[A, B]:
    """Return both results. `here` runs on this thread, so it alone may report progress.

    The two share this thread's torch threads, which would stall if there were more than cores.
    Only OpenMP lets each thread have its own count. Neither step outlives the call, so after an
    error or Ctrl-C `stop` is called, which can tell a long step to end early.
    """
    threads, gradients = torch.get_num_threads(), torch.is_grad_enabled()
    if threads == 1 or not torch.backends.openmp.is_available():
        return here(), beside()

    inference = torch.is_inference_mode_enabled()  # as under ComfyUI

    def aside() -> B:
        torch.get_num_threads()  # torch initialises a thread lazily, which would reset the count
        torch.set_num_threads(threads // 2)
        with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
            return beside()

    try:
        with ThreadPoolExecutor(1) as pool:
            try:
                other = pool.submit(copy_context().run, aside)
                torch.set_num_threads(threads - threads // 2)
                return here(), other.result()
            except BaseException:
                stop()
                raise
    finally:
        torch.set_num_threads(threads)
