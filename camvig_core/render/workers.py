"""Several frames or fills at once on the CPU, one to a thread.

Each is many small operations. Split across torch's threads they gain nothing, and those threads
spin between them on the cores that the encoder needs.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")
MOST_WORKERS = 4
"""Beyond this they would wait for Python's lock."""


def worker_count() -> int:
    """Only under OpenMP does each thread have a count of torch's threads of its own."""
    return min(torch.get_num_threads(), MOST_WORKERS) if torch.backends.openmp.is_available() else 1


def in_order(work: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Each item's result. No more than one for each worker is worked out ahead."""
    threads, started = torch.get_num_threads(), threading.Barrier(workers)

    def start() -> None:
        torch.get_num_threads()  # a thread's first call sets it up, which would undo the next
        torch.set_num_threads(1)
        started.wait()

    with ThreadPoolExecutor(workers) as pool:
        for each in [pool.submit(start) for _ in range(workers)]:
            each.result()
        torch.set_num_threads(threads)  # the last count that was set is also that of new threads
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
