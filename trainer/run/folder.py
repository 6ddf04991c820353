"""A run's folder: where things are in it, and the guards that keep it from being overwritten."""

import math
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing

from ..data.cache import MARKER, content_digest
from ..stored import damaged, read_record, write_record

MODEL, RECIPE, START = "model.safetensors", "recipe.json", "start.safetensors"
_ELSEWHERE = "choose another {out}"


@dataclass(frozen=True)
class Run:
    folder: Path
    cache: Path | None = None
    """Where clips are kept. By default, inside the run."""
    deadline: float = math.inf
    """The `time.monotonic()` after which to save and stop."""
    accept_changes: bool = False

    @property
    def data_folder(self) -> Path:
        return self.cache or self.folder / "data"

    def stage_folder(self, name: str) -> Path:
        return self.folder / "stages" / name

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Mark the folder as a run's, and lock it. The lock ends with the process at the latest."""
        self._models()
        if not (self.folder / MARKER).exists():
            write_record(self.folder / MARKER, {"kind": "run"})
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise CamViGError(f"Another camvig-train is at work in {self.folder}.") from None
        try:
            yield
        finally:
            lock.release()

    def check_own(self, stages: Collection[str]) -> None:
        """Refuse a folder that holds the work of anything but these stages."""
        models, model = self._models(), self.folder / MODEL
        begun = {file.parent.name for file in self.folder.glob("stages/*/progress.json")}
        if not (self.folder / RECIPE).exists() and not begun and (self.folder / START).exists():
            raise CamViGError(f"{self.folder / START} is not from a run here.", _ELSEWHERE)
        if model.exists():
            maker = models.get(content_digest([model]))
            if models and not maker:  # runs of 0.2.0 recorded no models
                raise CamViGError(f"{model} is not from a run here.", "move it away", _ELSEWHERE)
            if not (self.folder / "stages").is_dir():
                raise CamViGError(
                    f"{model} has no stages folder beside it to show which recipe it is from.",
                    "move it away",
                    _ELSEWHERE,
                )
            begun |= {maker} if maker else set()
        if (others := sorted(begun - {*stages})) and not self.accept_changes:
            raise CamViGError(
                f"{self.folder} holds a run of another recipe: this one has no stage "
                f"{others[0]!r}.",
                _ELSEWHERE,
                "pass {accept_changes} to replace its model",
            )

    def publish(self, stage: str) -> None:
        """Copy a stage's model to the top of the folder.

        Its digest is recorded first, so that the run knows the file as its own even after a kill.
        """
        new, target = self.stage_folder(stage) / MODEL, self.folder / MODEL
        models = self._models() or {content_digest([it]): stage for it in [target] if it.exists()}
        models[content_digest([new])] = stage
        write_record(self.folder / MARKER, {"kind": "run", "models": models})
        with replacing(target) as draft:
            shutil.copyfile(new, draft)

    def _models(self) -> dict[str, str]:
        """Return the stage that made each model written here, by the model's digest.

        A folder with someone else's files under the names that a run writes is refused.
        """
        marker = read_record(self.folder / MARKER)
        for file in (self.folder / name for name in (MODEL, RECIPE, START)):
            if marker is None and file.exists():
                raise CamViGError(f"{file} is not from a run here.", _ELSEWHERE)
        if marker is not None and marker.get("kind") != "run":
            raise CamViGError(f"{self.folder} holds a {MARKER} that is not a run's.", _ELSEWHERE)
        models = (marker or {}).get("models", {})
        if not isinstance(models, dict):
            raise damaged(self.folder / MARKER)
        return models
