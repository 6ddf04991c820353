"""The one training loop. Every stage runs through it, in one process or many."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from camvig_core.errors import CamViGError

from ..task import Task
from .monitor import Monitor
from .muon import Muon
from .parallel import Replica, World, checkpointed_blocks, full_tensor
from .snapshots import Progress, Snapshots


@dataclass(frozen=True)
class LoopSettings:
    steps: int = 1000
    batch: int = 16
    """Examples to a step, over all processes together."""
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
    """Most work that a kill can cost. Every validation saves as well."""
    precision: Literal["float32", "bfloat16"] = "float32"
    checkpoint_activations: bool = False
    shard: bool = False
    """Spread weights, gradients and optimiser state over the processes (FSDP2, not DDP)."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "accumulate", "clip_norm", "validate_every"):
            if not getattr(self, name) > 0:
                raise CamViGError(f"{name} must be above 0, not {getattr(self, name)}")
        for name in ("learning_rate", "weight_decay", "warmup", "save_minutes", "seed"):
            if not getattr(self, name) >= 0:
                raise CamViGError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if self.seed >= 2**64:
            raise CamViGError(f"seed must be below 2^64, not {self.seed}")
        if self.shard and self.optimizer == "muon":
            raise CamViGError("muon needs whole matrices, so it cannot be used with shard")
        if not 0 <= self.cooldown <= 1:
            raise CamViGError(f"cooldown is a share from 0 to 1, not {self.cooldown}")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise CamViGError(f"betas must be at least 0 and below 1, not {list(self.betas)}")

    def rate_at(self, step: int) -> float:
        """Constant between its two ramps, so that `steps` can change while a run is under way."""
        rising = (step + 1) / max(self.warmup, 1)
        falling = (self.steps - step) / max(self.cooldown * self.steps, 1)
        return self.learning_rate * min(1.0, rising, falling)

    def passes(self, step: int, rank: int, processes: int) -> list[range]:
        """The example numbers of each pass that one process makes in a step."""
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
    with checkpointed_blocks(task, settings.checkpoint_activations), torch.random.fork_rng([]):
        replica = Replica(task, world, settings.shard)
        optimizer = _optimizer(task, settings)
        snapshots = Snapshots(Path(folder), task, optimizer, world)
        progress = snapshots.resume()
        with Monitor(Path(folder), progress.step, settings.steps, world) as monitor:
            if settings.validate_first and progress == Progress():
                first, preview = _validate(replica, 0)
                monitor.validated(0, first, preview)
                progress = snapshots.save(0, first)
            saved_at = time.monotonic()
            for step in range(progress.step + 1, settings.steps + 1):
                monitor.trained(step, _step(replica, optimizer, settings, step - 1))
                now = time.monotonic()
                late, due = world.any(now > deadline, now > saved_at + 60 * settings.save_minutes)
                figures = None
                if step % settings.validate_every == 0 or step == settings.steps:
                    figures, preview = _validate(replica, step)
                    monitor.validated(step, figures, preview)
                if figures or late or due:
                    progress = snapshots.save(step, figures)
                    saved_at = time.monotonic()
                if late:
                    break
            if progress.step >= settings.steps and progress.step not in progress.history:
                # `steps` was lowered to below where the run already stood.
                progress = snapshots.save(progress.step, _validate(replica, progress.step)[0])
        snapshots.load_best()
    task.zero_grad()
    task.eval()
    return progress


def _optimizer(task: Task, settings: LoopSettings) -> torch.optim.Optimizer:
    trained = [weight for weight in task.parameters() if weight.requires_grad]
    groups = [
        {"params": [w for w in trained if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in trained if w.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "muon":
        return Muon(task, groups, settings.betas)
    return torch.optim.AdamW(groups, betas=settings.betas, fused=True)


def _step(
    replica: Replica, optimizer: torch.optim.Optimizer, settings: LoopSettings, done: int
) -> dict[str, float]:
    task, device = replica.task, replica.world.device
    task.train()
    optimizer.zero_grad()
    means: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
    passes = settings.passes(done, replica.rank, replica.count)
    for examples in passes:
        # Dropout and the like then repeat after a resume, with no generator state to save.
        torch.manual_seed(hash((settings.seed, examples.start)))
        batch = {name: value.to(device) for name, value in task.batch(examples).items()}
        with replica.exchanging_gradients(examples is passes[-1]):
            with torch.autocast(device.type, torch.bfloat16, settings.precision == "bfloat16"):
                losses = replica(batch)
            (losses["loss"] / len(passes)).backward()
        for name, value in losses.items():
            means[name] += value.detach() / len(passes)
    norm = torch.nn.utils.clip_grad_norm_(task.parameters(), settings.clip_norm)
    figures = replica.world.mean({**means, "gradient": full_tensor(norm)})
    for name in ("loss", "gradient"):
        _require_finite(name, figures[name], done + 1)
    for group in optimizer.param_groups:
        group["lr"] = figures["learning_rate"] = settings.rate_at(done)
    optimizer.step()
    return figures


@torch.no_grad()
def _validate(replica: Replica, step: int) -> tuple[dict[str, float], Tensor | None]:
    """Every process runs all of it from one seed, since sharded layers need them in step."""
    torch.manual_seed(0)
    task = replica.task.eval()
    with replica.gathered():
        figures = replica.world.mean(task.validate())
        preview = task.preview()
    _require_finite("validation error", figures["error"], step)
    return figures, preview


def _require_finite(name: str, value: float, step: int) -> None:
    if not math.isfinite(value):
        raise CamViGError(
            f"the {name} became {value} at step {step}; what was saved before is intact, "
            "so lower learning_rate and run again"
        )
