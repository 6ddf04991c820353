"""A stage's saved state: the latest snapshot to resume from, and the best one by validation.

Each snapshot is a torch.distributed.checkpoint folder, which any number of processes can read. It
counts only once progress.json names it, so a kill during a save leaves the one before in force.
"""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch import Tensor, nn

from camvig_core.errors import CamViGError

from .parallel import World
from .stored import read_record, write_record


@dataclass(frozen=True)
class Progress:
    step: int = 0
    history: dict[int, dict[str, float]] = field(default_factory=dict)
    """The figures of every validation, by step."""

    @property
    def best_step(self) -> int | None:
        return min(reversed(self.history), key=lambda s: self.history[s]["error"], default=None)

    @classmethod
    def read(cls, folder: Path) -> "Progress":
        record = read_record(folder / "progress.json")
        if record is None:
            return cls()
        return cls(record["step"], {int(step): row for step, row in record["history"].items()})


class Snapshots:
    def __init__(
        self, folder: Path, task: nn.Module, optimizer: torch.optim.Optimizer, world: World
    ) -> None:
        self.folder, self.task, self.optimizer, self.world = folder, task, optimizer, world
        self.progress = Progress.read(folder)

    def resume(self) -> Progress:
        if self.progress.step:
            self._load(self.progress.step, self._weights() | self._moments())
        return self.progress

    def load_best(self) -> None:
        best = self.progress.best_step
        if best is not None and best != self.progress.step:
            self._load(best, self._weights())

    def save(self, step: int, figures: dict[str, float] | None) -> Progress:
        if step != self.progress.step or not step:
            # Unsharded copies may drift apart on GPUs, so all are taken from one process.
            planner = dcp.DefaultSavePlanner(dedup_save_to_lowest_rank=True)
            self._transfer(dcp.save, step, self._weights() | self._moments(), planner=planner)
        self.progress = Progress(step, self.progress.history | ({step: figures} if figures else {}))
        if self.world.leads:
            write_record(self.folder / "progress.json", asdict(self.progress))
            kept = {self._place(n) for n in (step, self.progress.best_step) if n is not None}
            for stale in set(self.folder.glob("step-*")) - kept:
                shutil.rmtree(stale)
        self.world.wait()
        return self.progress

    def _place(self, step: int) -> Path:
        return self.folder / f"step-{step:07d}"

    def _weights(self) -> dict[str, Tensor]:
        """All that training can change. Frozen parameters come from the stage before."""
        return {
            f"weights/{name}": value.detach()
            for name, value in self.task.state_dict(keep_vars=True).items()
            if value.requires_grad or not isinstance(value, nn.Parameter)
        }

    def _moments(self) -> dict[str, Tensor]:
        """AdamW's own tensors, made here if it has not yet, so that loading can fill them."""
        tensors: dict[str, Tensor] = {}
        for name, weight in self.task.named_parameters():
            if weight.requires_grad:
                state = self.optimizer.state[weight]
                if not state:
                    state["step"] = torch.zeros((), device=weight.device)
                    state["exp_avg"] = torch.zeros_like(weight)
                    state["exp_avg_sq"] = torch.zeros_like(weight)
                tensors |= {f"{kind}/{name}": value for kind, value in state.items()}
        return tensors

    def _load(self, step: int, tensors: dict[str, Tensor]) -> None:
        if not (self._place(step) / ".metadata").exists():
            raise CamViGError(f"{self._place(step)} is missing: delete {self.folder} to retrain it")
        try:
            self._transfer(dcp.load, step, tensors)
        except dcp.CheckpointException as error:
            cause = str(next(iter(error.failures.values()))[0]).partition("\n")[0]
            raise CamViGError(
                f"{self._place(step)} is damaged or belongs to another model: {cause}"
            ) from error

    def _transfer(
        self, move: Callable[..., Any], step: int, tensors: dict[str, Tensor], **options: Any
    ) -> None:
        with warnings.catch_warnings():
            # One process is normal here, and so is writing over a save that was cut short.
            warnings.filterwarnings("ignore", "torch.distributed is|Detected an existing")
            move(tensors, checkpoint_id=self._place(step), **options)
