"""Spreads a task over the processes that torchrun starts, by DDP or FSDP2."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from ..task import Batch, Task


@dataclass(frozen=True)
class World:
    """This process's place among those that train together."""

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
        """Run the block on the leader, then on the others, who find its results on disk."""
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()

    def mean(self, figures: Mapping[str, Tensor | float]) -> dict[str, float]:
        """Average over the processes. It goes through the CPU, so no GPU has to wait."""
        values = [float(value) for value in figures.values()]
        if self.size > 1:
            total = torch.tensor(values, dtype=torch.float64)
            dist.all_reduce(total)
            values = (total / self.size).tolist()
        return dict(zip(figures, values, strict=True))

    def any(self, *flags: bool) -> list[bool]:
        """Return whether each flag is set in any process, so that all take the same branch."""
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
    # The timeout is long because the others wait while the leader fits a radiance field.
    dist.init_process_group(backend_for(device), timeout=timedelta(days=7))
    yield World.current()
    dist.destroy_process_group()


def backend_for(device: torch.device) -> str:
    """Choose NCCL for GPUs where torch has it. On Windows it does not, and gloo serves."""
    return "cpu:gloo,cuda:nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"


class Replica:
    """One process's copy of a task, or its shard of it."""

    def __init__(self, task: Task, world: World, shard: bool, bfloat16: bool) -> None:
        self.task, self.world = task, world
        divided = world.size > 1 and task.divisible
        self.rank, self.count = (world.rank, world.size) if divided else (0, 1)
        self._module: Any = task
        self._sharded: list[Any] = []
        if divided and shard:
            self._sharded = _shard(task, world, bfloat16)
        elif divided:
            self._module = DistributedDataParallel(task, find_unused_parameters=True)

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        return self._module(batch)

    def exchanging_gradients(self, last_pass: bool) -> Any:
        """Return the context for one pass of a step.

        DDP exchanges gradients only in the last pass. FSDP does in every pass, or it would have
        to hold whole gradients.
        """
        waits = isinstance(self._module, DistributedDataParallel) and not last_pass
        return self._module.no_sync() if waits else nullcontext()

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Hold whole float32 weights, so that validation can call any method of the model."""
        for part in self._sharded:
            part.set_reshard_after_forward(False, recurse=False)
            part.unshard()
        rounded = [(w, w.data) for w in self.task.parameters() if w.dtype == torch.bfloat16]
        for weight, data in rounded:
            weight.data = data.float()
        yield
        for weight, data in rounded:
            weight.data = data
        for part in self._sharded:
            part.set_reshard_after_forward(part is not self.task, recurse=False)
            part.reshard()


def full_tensor(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def _shard(task: Task, world: World, bfloat16: bool) -> list[Any]:
    """Apply FSDP2 to each block and then to the task, and return those modules.

    With `bfloat16`, the blocks' weights are gathered and used in it, which halves the traffic.
    The optimizer's weights, the gradient sums and everything outside the blocks stay float32.
    """
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard  # slow to import

    mesh, blocks = init_device_mesh(world.device.type, (world.size,)), task.trained_blocks()
    policy = MixedPrecisionPolicy()
    if bfloat16:
        # FSDP's own cast of the inputs would also apply in validation, which runs in float32.
        policy = MixedPrecisionPolicy(torch.bfloat16, torch.float32, cast_forward_inputs=False)
        for block in blocks:
            block.register_forward_pre_hook(_bfloat16_input)
    sharded: list[Any] = [fully_shard(block, mesh=mesh, mp_policy=policy) for block in blocks]
    root: Any = fully_shard(task, mesh=mesh)
    # FSDP takes the first module that is called for the root, and validation may call a block
    # before the task. torch has no public way to settle the root without a forward pass.
    root._get_fsdp_state()._lazy_init()
    return [*sharded, root]


def _bfloat16_input(block: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return (inputs[0].bfloat16(), *inputs[1:]) if block.training else inputs
