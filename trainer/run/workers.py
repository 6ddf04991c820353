"""Runs CPU work in the worker processes of a DataLoader: building batches, and making shards."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from torch.utils.data import DataLoader, Dataset, get_worker_info

from camvig_core.errors import CamViGError

Key = TypeVar("Key")
Result = TypeVar("Result")

# Workers must be forked, because their work refers to models and closures that cannot be pickled.
# Windows has no fork, and on macOS it is unsafe.
CAN_FORK = sys.platform == "linux"
LEAST_JOBS_A_WORKER = 4
"""A worker that would get fewer is not started, since each has to load its own assets."""


def spare_cores() -> int:
    """Return how many workers this process can keep busy: its share of the machine's cores."""
    if not CAN_FORK:
        return 0
    return len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def on_all_cores(work: Callable[[Key], Result], keys: Sequence[Key]) -> Iterator[Result]:
    """Yield `work(key)` for each key, in order, from as many workers as are worth starting."""
    workers = min(spare_cores(), len(keys) // LEAST_JOBS_A_WORKER)
    return in_workers(work, keys, workers if workers > 1 else 0)


def in_workers(
    work: Callable[[Key], Result], keys: Iterable[Key], workers: int, pin_memory: bool = False
) -> Iterator[Result]:
    """Yield `work(key)` for each key, in order, while the workers prefetch the next results.

    `work` must not use a GPU. With no workers it runs in this process.
    """
    workers = workers if CAN_FORK else 0
    if workers:
        # A worker must inherit no garbage. Freeing a GPU tensor would crash it, and freeing a video
        # codec would make it wait for ever for threads that the fork left behind.
        gc.collect()
    loader = DataLoader(
        _Work(work),
        batch_size=None,
        sampler=keys,
        num_workers=workers,
        collate_fn=lambda result: result,
        pin_memory=pin_memory,
        multiprocessing_context="fork" if workers else None,
        generator=torch.Generator(),  # keeps the loader from drawing on the global generator
    )
    for result in loader:
        if isinstance(result, Exception):
            raise result
        yield result


class _Work(Dataset):
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work
        self.thread = ThreadPoolExecutor(1)

    def __getitem__(self, key: Any) -> Any:
        # Errors meant for the user are returned, or torch would add a traceback to their message.
        try:
            if get_worker_info() is None:
                return self.work(key)
            # A forked thread inherits handles to thread pools that no longer run, and PyAV's
            # colour conversion waits for its pool for ever. A new thread starts its own pools.
            return self.thread.submit(self.work, key).result()
        except (CamViGError, OSError) as error:
            return error
        except SafetensorError as error:  # how safetensors reports a full disk
            return CamViGError(str(error))
