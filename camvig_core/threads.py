"""Runs independent work on several threads, which share torch's threads between them.

Torch's own threads stall if there are more of them than cores, and they spin while idle.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import torch

from .progress import ignore

A = TypeVar("A")
B = TypeVar("B")
MOST_WORKERS = 12
"""More workers than this would only wait for the GIL or for memory."""
PYTHON_WORKERS = 4
"""The same limit for work that spends much of its time in Python."""


def together(
    here: Callable[[], A], beside: Callable[[], B], stop: Callable[[], None] = ignore
) -> tuple[A, B]:
    """Return the results of two steps. `here` runs on this thread, so it alone may report progress.

    Neither step outlives the call, so after an error or Ctrl-C `stop` is called, which can tell a
    long step to end early.
    """
    if (threads := _cores()) == 1:
        return here(), beside()
    gradients, inference = torch.is_grad_enabled(), torch.is_inference_mode_enabled()

    def aside() -> B:
        _use_threads(threads // 2)
        with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
            return beside()

    try:
        with ThreadPoolExecutor(1) as pool:
            try:
                other = pool.submit(copy_context().run, aside)
                _use_threads(threads - threads // 2)
                return here(), other.result()
            except BaseException:
                stop()
                raise
    finally:
        _use_threads(threads)


def in_order(work: Callable[[A], B], items: Iterable[A], most: int) -> Iterator[B]:
    """Yield each item's result in order, from at most `most` workers that each run one ahead.

    It suits work of many small operations, so each worker runs torch on one thread.
    """
    if (workers := worker_count(most)) <= 1:
        yield from map(work, items)
        return
    threads, started = torch.get_num_threads(), threading.Barrier(workers)

    def start() -> None:
        _use_threads(1)
        started.wait()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for each in [pool.submit(start) for _ in range(workers)]:
                each.result()
        finally:
            started.abort()  # after Ctrl-C, the workers that have started must not wait for more
            _use_threads(threads)  # new threads inherit whichever count was set last
        ahead: deque[Future[B]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def worker_count(most: int) -> int:
    return min(_cores(), MOST_WORKERS, most)


def _cores() -> int:
    """Return how many threads there are to share. Only OpenMP lets each have its own count."""
    return torch.get_num_threads() if torch.backends.openmp.is_available() else 1


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch initialises a thread lazily, which would reset the count
    torch.set_num_threads(count)
