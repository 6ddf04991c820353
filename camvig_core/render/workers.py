"""A thread pool for the renderer's work on the CPU: bands of textures, slabs and whole frames.

Each is many small operations, which gain nothing from torch's own threads. Those threads also
spin while idle, on cores that the video encoder needs. So each worker runs torch single-threaded.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")
MOST_WORKERS = 12
"""More workers than this would only wait for the GIL or for memory."""
PYTHON_WORKERS = 4
"""The same limit for work that spends much of its time in Python."""


def worker_count(most: int) -> int:
    """Return how many workers to use. Only OpenMP lets each limit torch's threads for itself."""
    return min(_cores(), MOST_WORKERS, most)


def _cores() -> int:
    return torch.get_num_threads() if torch.backends.openmp.is_available() else 1


def in_order(work: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """Yield each item's result in order, from at most `most` workers that each run one ahead."""
    if (workers := worker_count(most)) <= 1:
        yield from map(work, items)
        return
    threads, started = torch.get_num_threads(), threading.Barrier(workers)

    def start() -> None:
        torch.get_num_threads()  # torch initialises a thread lazily, which would reset the count
        torch.set_num_threads(1)
        started.wait()

    with ThreadPoolExecutor(workers) as pool:
        for each in [pool.submit(start) for _ in range(workers)]:
            each.result()
        torch.set_num_threads(threads)  # new threads inherit whichever count was set last
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
