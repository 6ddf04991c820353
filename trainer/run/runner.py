"""Taking a recipe from its data to DIR/model.safetensors, from wherever it last stopped."""

import math
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing
from camvig_core.models import checkpoint
from camvig_core.models.model import CamViG

from ..data.cache import MARKER, build_sources, check_sources, content_digest
from ..data.labels import read_labels
from ..data.shards import TrainingData
from ..recipe import Recipe, Stage
from ..stages.critics import Perceptual
from ..stored import damaged, read_record, write_record
from ..tables import inside
from .ledger import Ledger
from .loop import train
from .parallel import World, full_tensor
from .snapshots import Progress

MODEL = "model.safetensors"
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

    def stage_folder(self, stage: Stage) -> Path:
        return self.folder / "stages" / stage.name

    def models(self) -> dict[str, str]:
        """The last stage of each model written here, by its digest. Refuses others' folders."""
        marker = read_record(self.folder / MARKER)
        if marker is None and (self.folder / MODEL).exists():
            raise CamViGError(f"{self.folder / MODEL} is not from a run here.", _ELSEWHERE)
        if marker is not None and marker.get("kind") != "run":
            raise CamViGError(f"{self.folder} holds a {MARKER} that is not a run's.", _ELSEWHERE)
        models = (marker or {}).get("models", {})
        if not isinstance(models, dict):
            raise damaged(self.folder / MARKER)
        return models

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Mark the folder as a run's, and lock it. The lock ends with the process at the latest."""
        self.models()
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


def run_recipe(recipe: Recipe, run: Run, siblings: Collection[str] = ()) -> bool:
    """False if the time ran out first. `siblings` are stages of others that share the folder."""
    world = World.current()
    with world.leader_first():
        ledger = _checked(recipe, run, world)
        if world.leads:
            check_own(run, [*siblings, *(stage.name for stage in recipe.stages)])
    with run.claim() if world.leads else nullcontext():
        latest = data = None
        for stage in recipe.stages:
            folder = run.stage_folder(stage)
            progress = Progress.read(folder)
            done = (folder / MODEL).exists() and progress.is_finished(stage.loop.steps)
            world.wait()  # for everyone to have looked, before the leader changes anything
            if world.leads:
                ledger.enter(stage.name)
            if not done:
                # Whatever the limit, each call gets some work done.
                if data and world.any(time.monotonic() > run.deadline)[0]:
                    return False
                data = data or build_sources(
                    recipe.data, ledger.contents, run.data_folder, recipe.seed
                )
                if not _train_stage(stage, _starting_model(recipe, latest), data, run, world):
                    return False
            latest = folder / MODEL
        if world.leads:
            _publish(run, recipe.stages[-1])
    return True


def check_own(run: Run, stages: Collection[str]) -> None:
    """Refuse a folder that holds the work of anything but these stages."""
    models, model = run.models(), run.folder / MODEL
    begun = {file.parent.name for file in run.folder.glob("stages/*/progress.json")}
    if model.exists():
        maker = models.get(content_digest([model]))
        if models and not maker:  # runs of 0.2.0 recorded no models
            raise CamViGError(f"{model} is not from a run here.", "move it away", _ELSEWHERE)
        if not (run.folder / "stages").is_dir():
            raise CamViGError(
                f"{model} has no stages folder beside it to show which recipe it is from.",
                "move it away",
                _ELSEWHERE,
            )
        begun |= {maker} if maker else set()
    if (others := sorted(begun - {*stages})) and not run.accept_changes:
        raise CamViGError(
            f"{run.folder} holds a run of another recipe: this one has no stage {others[0]!r}.",
            _ELSEWHERE,
            "pass {accept_changes} to replace its model",
        )


def _publish(run: Run, last: Stage) -> None:
    """Copy the last stage's model to the top. Recorded first, so that a kill leaves it ours."""
    new, target = run.stage_folder(last) / MODEL, run.folder / MODEL
    models = run.models() or {content_digest([it]): last.name for it in [target] if it.exists()}
    models[content_digest([new])] = last.name
    write_record(run.folder / MARKER, {"kind": "run", "models": models})
    with replacing(target) as draft:
        shutil.copyfile(new, draft)


def _checked(recipe: Recipe, run: Run, world: World) -> Ledger:
    for stage in recipe.stages:
        with inside(f"stage {stage.name}"):
            stage.loop.passes(0, 0, world.size if stage.divisible else 1)
            _check_needs(stage, recipe, run)
    if world.leads:
        check_sources(recipe.data)
    _check_ending(recipe, run, world)
    ledger = Ledger(recipe, run.folder / "stages")
    for note in ledger.check(run.accept_changes):
        world.say(note)
    return ledger


def _check_ending(recipe: Recipe, run: Run, world: World) -> None:
    last, cells = recipe.stages[-1], getattr(recipe.model.tokenizer, "cells", None)
    apart = cells == "disparity" and {stage.kind for stage in recipe.stages} == {"anchored"}
    if last.kind == "transformer" or apart:
        return
    fault = (
        f"Stage {last.name} changes what the transformer reads, and no transformer stage follows, "
        'so the parts of the model would not match. End the recipe with kind = "transformer".'
    )
    if not Progress.read(run.stage_folder(last)).step:
        raise CamViGError(fault)
    world.say(fault)  # 0.2.0 let such runs begin, and their work is not thrown away


def _check_needs(stage: Stage, recipe: Recipe, run: Run) -> None:
    """What its task would otherwise refuse only after the data and the earlier stages."""
    posed = stage.kind == "anchored" or getattr(stage.settings, "camera_share", 0) > 0
    if posed and all(kind == "video" for kind, _ in recipe.data):
        raise CamViGError("it needs clips with depth and poses: add a source other than video")
    kinds = {kind for kind, _ in recipe.data}
    if stage.kind in ("magvit", "transformer") and kinds <= {"stills", "photos"}:
        raise CamViGError('it needs clips: add a source such as kind = "rendered"')
    ways = recipe.model.transformer.photo
    if stage.kind == "surroundings" and not ("photos" in kinds and "surroundings" in ways):
        raise CamViGError(
            'it needs a source of kind = "photos", and "surroundings" in the transformer\'s photo'
        )
    if getattr(stage.settings, "living_share", 0):
        if "photos" not in kinds or "features" not in ways:
            raise CamViGError(
                'living clips need a source of kind = "photos", and "features" in the '
                "transformer's photo"
            )
        read_labels(stage.settings.labels_file)
    if getattr(stage.settings, "perceptual", 0) and not (run.stage_folder(stage) / MODEL).exists():
        Perceptual(stage.settings.perceptual_model)


def _starting_model(recipe: Recipe, latest: Path | None) -> CamViG:
    if latest:  # from the file even in an unbroken run, so that a resumed one matches it
        return checkpoint.load(latest)
    start = checkpoint.load(recipe.start_from) if recipe.start_from else None
    if start and start.config == recipe.model and not recipe.afresh:
        return start
    torch.manual_seed(recipe.seed)
    model = CamViG(recipe.model)
    if start:
        for part in {name for name, _ in model.named_children()} - set(recipe.afresh):
            # The recipe has been checked, and may only change the outputs or the backbone.
            ours, theirs = (getattr(each, part).state_dict() for each in (model, start))
            fitting = {k: v for k, v in theirs.items() if k in ours and ours[k].shape == v.shape}
            getattr(model, part).load_state_dict(fitting, strict=False)
    return model


def _train_stage(stage: Stage, model: CamViG, data: TrainingData, run: Run, world: World) -> bool:
    folder = run.stage_folder(stage)
    model.to(world.device).eval().requires_grad_(False)  # each task thaws its own part
    with inside(f"stage {stage.name}"):
        torch.manual_seed(stage.loop.seed)
        task = stage.task(model, data, stage.settings, stage.loop.seed)
        task.divisible = stage.divisible
        if world.leads:
            (folder / MODEL).unlink(missing_ok=True)
    with inside(f"stage {stage.name}"):
        progress = train(task, stage.loop, folder, run.deadline)
    if progress.step < stage.loop.steps:
        return False
    weights = {name: full_tensor(value).cpu() for name, value in model.state_dict().items()}
    if world.leads:
        with torch.device("meta"):
            whole = CamViG(model.config)
        whole.load_state_dict({name: weights[name] for name in whole.state_dict()}, assign=True)
        checkpoint.save(whole, folder / MODEL)
    world.say(f"{stage.name}: kept step {progress.best_step}, the best on held-out clips.")
    world.wait()
    return True
