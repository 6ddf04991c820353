"""Spreading a task over the processes that torchrun starts. The models know nothing of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from ..task import Batch, Task


@dataclass(frozen=True)
class World:
    rank: int
    size: int
    device: torch.device

    @classmethod
    def current(cls) -> "World":
        device = torch.device("cpu")
        if torch.cuda.is_available():
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size(), device)
        return cls(0, 1, device)

    @property
    def leads(self) -> bool:
        """Whether this is the one process that prints, and writes what is not sharded."""
        return self.rank == 0

    def wait(self) -> None:
        if self.size > 1:
            dist.barrier()

    def say(self, line: str) -> None:
        if self.leads:
            print(line, flush=True)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For work that is cached on disk: the others wait, then find it done."""
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()

    def mean(self, figures: Mapping[str, Tensor | float]) -> dict[str, float]:
        values = [float(value) for value in figures.values()]
        if self.size > 1:
            total = torch.tensor(values, dtype=torch.float64, device=self.device)
            dist.all_reduce(total)
            values = (total / self.size).tolist()
        return dict(zip(figures, values, strict=True))

    def any(self, *flags: bool) -> list[bool]:
        """Clocks differ between processes, and all must take the same branch."""
        return [share > 0 for share in self.mean({str(n): f for n, f in enumerate(flags)}).values()]


@contextmanager
def joined() -> Iterator[World]:
    """Join the other processes, if torchrun started this one."""
    if "RANK" not in os.environ:
        yield World.current()
        return
    device = World.current().device
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Long, because the others wait while the leader makes the data.
    dist.init_process_group(backend_for(device), timeout=timedelta(days=7))
    yield World.current()
    dist.destroy_process_group()


def backend_for(device: torch.device) -> str:
    """torch for Windows has no NCCL, and gloo can exchange CUDA tensors too."""
    return "cpu:gloo,cuda:nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"


class Replica:
    """One process's copy of a task, or its shard of it."""

    def __init__(self, task: Task, world: World, shard: bool) -> None:
        self.task, self.world = task, world
        divided = world.size > 1 and task.divisible
        self.rank, self.count = (world.rank, world.size) if divided else (0, 1)
        self._module: Any = task
        self._sharded: list[Any] = []
        if divided and shard:
            from torch.distributed.fsdp import fully_shard  # needs torch 2.6

            mesh = init_device_mesh(world.device.type, (world.size,))
            self._sharded = [fully_shard(part, mesh=mesh) for part in [*blocks_of(task), task]]
        elif divided:
            self._module = DistributedDataParallel(task, find_unused_parameters=True)

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        return self._module(batch)

    def exchanging_gradients(self, last_pass: bool) -> Any:
        """DDP exchanges once a step. FSDP does on every pass, or it would hold whole gradients."""
        waits = isinstance(self._module, DistributedDataParallel) and not last_pass
        return self._module.no_sync() if waits else nullcontext()

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Whole weights for methods other than `forward`, and for many short decoding passes."""
        for part in self._sharded:
            part.set_reshard_after_forward(False, recurse=False)
            part.unshard()
        yield
        for part in self._sharded:
            part.set_reshard_after_forward(part is not self.task, recurse=False)
            part.reshard()


def full_tensor(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def blocks_of(task: nn.Module) -> list[nn.Module]:
    """The units of sharding and recomputation: trained members of any list named `blocks`."""
    return [
        block
        for name, module in task.named_modules()
        if name.rpartition(".")[2] == "blocks"
        for block in module.children()
        if any(weight.requires_grad for weight in block.parameters())
    ]


@contextmanager
def checkpointed_blocks(task: nn.Module, enabled: bool = True) -> Iterator[None]:
    """Recompute each block in the backward pass. A wrapper module would rename its weights."""
    blocks = blocks_of(task) if enabled else []
    for block in blocks:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward
