"""The one training loop. Every stage runs through it, in one process or many."""

import math
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import torch
from torch import Tensor

from camvig_core.errors import CamViGError

from ..task import HOST_PREFIX, Batch, Task
from .blocks import has_compiler, wrapped_blocks
from .monitor import Monitor
from .muon import Muon
from .parallel import Replica, World, full_tensor
from .snapshots import Progress, Snapshots
from .workers import in_workers, spare_cores

STEPS_PER_LOG = 10
"""Losses stay on the device for this many steps, since reading one makes the host wait for it."""
MOST_DEFAULT_WORKERS = 8


@dataclass(frozen=True)
class LoopSettings:
    """The keys that every [[stage]] table has."""

    steps: int = 1000
    batch: int = 16
    """Examples in a step, counted over all processes."""
    accumulate: int = 1
    """Passes into which each process splits its share of the batch."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.95)
    warmup: int = 50
    cooldown: float = 0.25
    """Share of the steps, at the end, over which the learning rate falls linearly to zero."""
    clip_norm: float = 1.0
    validate_every: int = 250
    validate_first: bool = False
    """Also validate the starting weights, which are then kept if nothing beats them."""
    save_minutes: float = 2.0
    """Longest time between two snapshots. Every validation saves one as well."""
    precision: Literal["float32", "bfloat16"] = "float32"
    checkpoint_activations: bool = False
    shard: bool = False
    """Spread weights, gradients and optimiser state over the processes (FSDP2, not DDP)."""
    workers: int | None = None
    """DataLoader workers for each process. By default there are none on a CPU, whose cores are
    busy training, and up to eight beside a GPU."""
    compile: bool | None = None
    """Whether to use torch.compile. By default it is used on a GPU that has a compiler."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "accumulate", "clip_norm", "validate_every"):
            if not getattr(self, name) > 0:
                raise CamViGError(f"{name} must be above 0, not {getattr(self, name)}")
        for name in ("learning_rate", "weight_decay", "warmup", "save_minutes", "seed"):
            if not getattr(self, name) >= 0:
                raise CamViGError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if self.workers is not None and not 0 <= self.workers <= 256:
            raise CamViGError(f"workers must be from 0 to 256, not {self.workers}")
        if self.seed >= 2**64:
            raise CamViGError(f"seed must be below 2^64, not {self.seed}")
        if self.shard and self.optimizer == "muon":
            raise CamViGError("muon needs whole matrices, so it cannot be used with shard")
        if not 0 <= self.cooldown <= 1:
            raise CamViGError(f"cooldown is a share from 0 to 1, not {self.cooldown}")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise CamViGError(f"betas must be at least 0 and below 1, not {list(self.betas)}")

    def rate_at(self, step: int) -> float:
        """Return the learning rate: a warmup, a constant stretch and a linear cooldown.

        The constant stretch lets `steps` change while a run is under way.
        """
        rising = (step + 1) / max(self.warmup, 1)
        falling = (self.steps - step) / max(self.cooldown * self.steps, 1)
        return self.learning_rate * min(1.0, rising, falling)

    def passes(self, step: int, rank: int, processes: int) -> list[range]:
        """Return the example numbers of each pass that one process makes in a step."""
        size, rest = divmod(self.batch, processes * self.accumulate)
        if rest:
            raise CamViGError(
                f"batch = {self.batch} must be a multiple of the processes ({processes}) "
                f"times accumulate ({self.accumulate})"
            )
        first = step * self.batch + rank * self.accumulate * size
        return [range(first + n * size, first + (n + 1) * size) for n in range(self.accumulate)]


def train(task: Task, settings: LoopSettings, folder: Path, deadline: float = math.inf) -> Progress:
    """Train up to `settings.steps`, or until `time.monotonic()` passes the deadline.

    Resumes from `folder`, and leaves the task in eval mode with its best weights by validation.
    """
    world = World.current()
    task.to(world.device)
    compiled = has_compiler(world.device) if settings.compile is None else settings.compile
    blocks = wrapped_blocks(task.trained_blocks(), compiled, settings.checkpoint_activations)
    with blocks, torch.random.fork_rng([]):
        replica = Replica(task, world, settings.shard, settings.precision == "bfloat16")
        optimizer = _optimizer(task, settings)
        snapshots = Snapshots(Path(folder), task, optimizer, world)
        done = snapshots.resume().step
        with Monitor(Path(folder), done, settings.steps, settings.batch, task.unit) as monitor:
            if settings.validate_first and snapshots.progress == Progress():
                snapshots.save(0, _validate(replica, monitor, 0))
            _run_steps(replica, optimizer, settings, snapshots, monitor, deadline)
            done = snapshots.progress.step
            if done >= settings.steps and done not in snapshots.progress.history:
                # The user has lowered `steps` to below where the run already stood.
                snapshots.save(done, _validate(replica, monitor, done))
        snapshots.load_best()
    task.zero_grad()
    task.eval()
    return snapshots.progress


def _run_steps(
    replica: Replica,
    optimizer: torch.optim.Optimizer,
    settings: LoopSettings,
    snapshots: Snapshots,
    monitor: Monitor,
    deadline: float,
) -> None:
    world, steps = replica.world, range(snapshots.progress.step + 1, settings.steps + 1)
    unlogged: dict[int, dict[str, Tensor]] = {}
    saved_at = time.monotonic()
    with closing(_batches(replica, settings, steps)) as batches:
        for step in steps:
            passes = list(islice(batches, settings.accumulate))
            with _tf32(replica.task.allows_tf32):
                unlogged[step] = _step(replica, optimizer, settings, step, passes)
            now = time.monotonic()
            late, due = world.any(now > deadline, now > saved_at + 60 * settings.save_minutes)
            validates = step % settings.validate_every == 0 or step == settings.steps
            saves = validates or late or due
            # Reading the losses checks them, so weights that have diverged are never saved.
            if saves or step % STEPS_PER_LOG == 0:
                rate = {"learning_rate": settings.rate_at(step - 1)}
                monitor.trained(step, _read_losses(unlogged, world) | rate)
                unlogged.clear()
            if saves:
                snapshots.save(step, _validate(replica, monitor, step) if validates else None)
                saved_at = time.monotonic()
            if late:
                break


def _batches(
    replica: Replica, settings: LoopSettings, steps: range
) -> Generator[Batch, None, None]:
    """Yield the batch of each pass that this process makes in these steps, on its device."""
    device, workers = replica.world.device, settings.workers
    on_gpu = device.type == "cuda"
    if workers is None:
        workers = min(MOST_DEFAULT_WORKERS, spare_cores()) if on_gpu else 0
    passes = (
        examples
        for step in steps
        for examples in settings.passes(step - 1, replica.rank, replica.count)
    )
    for batch in in_workers(replica.task.batch, passes, workers, pin_memory=on_gpu):
        yield {
            name: value if name.startswith(HOST_PREFIX) else value.to(device, non_blocking=True)
            for name, value in batch.items()
        }


def _optimizer(task: Task, settings: LoopSettings) -> torch.optim.Optimizer:
    adversary = task.adversary()
    opposed = list(adversary.module.parameters()) if adversary else []
    trained = [w for w in task.parameters() if w.requires_grad and id(w) not in map(id, opposed)]
    groups: list[dict[str, Any]] = [
        {"params": [w for w in trained if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in trained if w.ndim <= 1], "weight_decay": 0.0},
    ]
    if adversary:
        own = {"rate_scale": adversary.rate_scale, "betas": adversary.betas}
        groups.append({"params": opposed, "weight_decay": 0.0, "orthogonalise": False, **own})
    if settings.optimizer == "muon":
        return Muon(task, groups, settings.betas)
    return torch.optim.AdamW(groups, betas=settings.betas, fused=True)


def _step(
    replica: Replica,
    optimizer: torch.optim.Optimizer,
    settings: LoopSettings,
    step: int,
    batches: list[Batch],
) -> dict[str, Tensor]:
    """Take one optimizer step and return its losses, still on the device. Steps count from 1."""
    task, device = replica.task, replica.world.device
    task.train()
    optimizer.zero_grad()
    means: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
    passes = settings.passes(step - 1, replica.rank, replica.count)
    for examples, batch in zip(passes, batches, strict=True):
        # Seeding each pass makes dropout repeat after a resume, with no generator state to save.
        torch.manual_seed(hash((settings.seed, examples.start)))
        with replica.exchanging_gradients(examples is passes[-1]):
            with torch.autocast(device.type, torch.bfloat16, settings.precision == "bfloat16"):
                losses = replica(batch)
            (losses["loss"] / len(passes)).backward()
        for name, value in losses.items():
            means[name] += value.detach() / len(passes)
    norm = torch.nn.utils.clip_grad_norm_(task.parameters(), settings.clip_norm)
    for group in optimizer.param_groups:
        group["lr"] = settings.rate_at(step - 1) * group.get("rate_scale", 1)
    optimizer.step()
    return {**means, "gradient": full_tensor(norm)}


@contextmanager
def _tf32(allowed: bool) -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    before, matmul.allow_tf32 = matmul.allow_tf32, allowed
    try:
        yield
    finally:
        matmul.allow_tf32 = before


def _read_losses(steps: dict[int, dict[str, Tensor]], world: World) -> dict[str, float]:
    """Copy some steps' losses to the host in one transfer, check them, and return their means."""
    keys = [(step, name) for step, losses in steps.items() for name in losses]
    values = torch.stack([steps[step][name] for step, name in keys]).tolist()
    shared = world.mean({str(number): value for number, value in enumerate(values)})
    series = defaultdict(list)
    for (step, name), value in zip(keys, shared.values(), strict=True):
        if name in ("loss", "gradient"):
            _require_finite(name, value, step)
        series[name].append(value)
    return {name: fmean(each) for name, each in series.items()}


@torch.no_grad()
def _validate(replica: Replica, monitor: Monitor, step: int) -> dict[str, float]:
    """Validate and log. All processes do the same work, because sharded layers need them all."""
    torch.manual_seed(0)
    task = replica.task.eval()
    with replica.gathered():
        figures = replica.world.mean(task.validate())
        preview = task.preview()
    _require_finite("validation error", figures["error"], step)
    monitor.validated(step, figures, preview)
    return figures


def _require_finite(name: str, value: float, step: int) -> None:
    if not math.isfinite(value):
        raise CamViGError(
            f"the {name} became {value} at step {step}; what was saved before is intact, "
            "so lower learning_rate and run again"
        )
