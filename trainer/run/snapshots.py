"""A stage's saved state: the latest snapshot to resume from, and the best one by validation.

Each snapshot is a torch.distributed.checkpoint folder, which any number of processes can read. It
counts only once progress.json names it, so a kill during a save leaves the one before in force.
Each process records the checksums of the files that it wrote. Older snapshots have none to check.
"""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from camvig_core.errors import CamViGError
from camvig_core.models.transformer.migration import migrate_name

from ..data.cache import content_digest
from ..stored import damaged, read_record, write_record
from .muon import state_of
from .parallel import World
from .snapshot_reader import SnapshotReader


@dataclass(frozen=True)
class Progress:
    """The contents of a stage's progress.json."""

    step: int = 0
    history: dict[int, dict[str, float]] = field(default_factory=dict)
    """The metrics of every validation, by step."""

    @property
    def best_step(self) -> int | None:
        return min(reversed(self.history), key=lambda s: self.history[s]["error"], default=None)

    def is_finished(self, steps: int) -> bool:
        return self.step >= steps and self.step in self.history

    @classmethod
    def read(cls, folder: Path) -> "Progress":
        record = read_record(file := folder / "progress.json")
        if record is None:
            return cls()
        try:
            # None is invalid for both, so that a record which lacks either is refused.
            progress = TypeAdapter(cls).validate_python({"step": None, "history": None} | record)
        except ValidationError:
            raise damaged(file) from None
        if progress.step < 0 or not all("error" in row for row in progress.history.values()):
            raise damaged(file)
        return progress


class Snapshots:
    def __init__(
        self, folder: Path, task: nn.Module, optimizer: torch.optim.Optimizer, world: World
    ) -> None:
        self.folder, self.task, self.optimizer, self.world = folder, task, optimizer, world
        self.progress = Progress.read(folder)

    def resume(self) -> Progress:
        if self.progress.step:
            self._load(self.progress.step, self._weights() | self._optimizer_state())
        return self.progress

    def load_best(self) -> None:
        best = self.progress.best_step
        if best is not None and best != self.progress.step:
            self._load(best, self._weights())

    def save(self, step: int, figures: dict[str, float] | None) -> Progress:
        if step != self.progress.step or not step:
            self._write(step)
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
        """Return all that training can change. Frozen weights come from the stage before."""
        return {
            f"weights/{name}": value.detach()
            for name, value in self.task.state_dict(keep_vars=True).items()
            if value.requires_grad or not isinstance(value, nn.Parameter)
        }

    def _optimizer_state(self) -> dict[str, Tensor]:
        """Return the optimizer's own state tensors, so that loading fills them in place."""
        return {
            f"{kind}/{name}": value
            for name, weight in self.task.named_parameters()
            if weight.requires_grad
            for kind, value in state_of(self.optimizer, weight).items()
        }

    def _write(self, step: int) -> None:
        # Replicated tensors may drift apart on GPUs, so they are all taken from one process.
        planner = dcp.DefaultSavePlanner(dedup_save_to_lowest_rank=True)
        place, rank = self._place(step), self.world.rank
        if self.world.leads:
            shutil.rmtree(place, ignore_errors=True)  # a save that was cut short
        self.world.wait()
        try:
            with _quietly():
                dcp.save(
                    self._weights() | self._optimizer_state(), checkpoint_id=place, planner=planner
                )
            own = [*place.glob(f"__{rank}_*"), *([place / ".metadata"] if self.world.leads else [])]
            checksums = {file.name: content_digest([file]) for file in own}
            write_record(place / f"checksums-{rank}.json", checksums)
        except (dcp.CheckpointException, OSError, KeyboardInterrupt) as error:
            shutil.rmtree(place, ignore_errors=True)
            raise _explained(error, f"cannot save {place}, so the disk may be full") from None
        self.world.wait()

    def _load(self, step: int, tensors: dict[str, Tensor]) -> None:
        place = self._place(step)
        if not (place / ".metadata").exists():
            raise CamViGError(f"{place} is missing: delete {self.folder} to retrain it")
        try:
            for record in sorted(place.glob("checksums-*"))[self.world.rank :: self.world.size]:
                for name, checksum in (read_record(record) or {}).items():
                    if content_digest([place / name]) != checksum:
                        raise ValueError(f"{name} differs from what was written")
            reader = SnapshotReader(place)
            # An earlier release stored some weights under other names.
            stored = {migrate_name(k): k for k in reader.read_metadata().state_dict_metadata}
            with _quietly():
                dcp.load({stored.get(k, k): v for k, v in tensors.items()}, storage_reader=reader)
        except (dcp.CheckpointException, Exception) as error:  # a damaged pickle raises anything
            raise _explained(error, f"{place} is damaged or belongs to another model") from None


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.distributed is")  # one process is normal here
        yield


def _explained(error: BaseException, meaning: str) -> BaseException:
    """Turn a failed save or load into a one-line error. torch wraps even Ctrl-C, so unwrap it."""
    if isinstance(error, dcp.CheckpointException):
        error = next(iter(error.failures.values()))[0]
    if isinstance(error, KeyboardInterrupt):
        return error
    cause = str(error).partition("\n")[0]
    return CamViGError(f"{meaning}: {cause:.200}")
