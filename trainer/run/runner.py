"""Runs a recipe from its data to OUT/model.safetensors, resuming wherever it last stopped."""

import time
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from camvig_core.models import checkpoint, inpainter
from camvig_core.models.inpainter import Inpainter, InpainterConfig
from camvig_core.models.model import CamViG

from ..data.cache import build_sources
from ..data.shards import TrainingData
from ..origin import Config
from ..recipe import Recipe, Stage
from ..tables import inside
from .checks import check_recipe
from .folder import MODEL, Run
from .kept import Kept
from .ledger import Ledger
from .loop import train
from .parallel import World, full_tensor
from .snapshots import Progress


def run_recipe(
    recipe: Recipe, run: Run, variant: Stage | None = None, siblings: Collection[str] = ()
) -> bool:
    """Train every unfinished stage, and return False if the time runs out first.

    An experiment may give a `variant` to train in place of the last stage. `siblings` then names
    the other variants that share the folder.
    """
    world, kept, own_stages = World.current(), Kept.read(run.folder), recipe.stages
    if variant:
        recipe = replace(recipe, stages=(*own_stages[:-1], variant))
    with world.leader_first():
        check_recipe(recipe, run, world)
        recipe = kept.with_pinned_tokenizer(recipe)
        ledger = Ledger(recipe, kept.start_digest(recipe), run.folder / "stages")
        for note in ledger.check(run.accept_changes):
            world.say(note)
        if world.leads:
            run.check_own([*siblings, *(stage.name for stage in recipe.stages)])
        if not _is_finished(recipe.stages[0], run):  # later stages start from the one before
            kept.require_start(recipe)
    with run.claim() if world.leads else nullcontext():
        if world.leads:
            kept.write(replace(recipe, stages=own_stages))
        latest = data = None
        for stage in recipe.stages:
            finished = _is_finished(stage, run)
            world.wait()  # until all have looked, before the leader changes anything
            if world.leads:
                ledger.enter(stage.name)
            if not finished:
                # Each call gets some work done, however short its time limit.
                if data and world.any(time.monotonic() > run.deadline)[0]:
                    return False
                data = data or build_sources(
                    recipe.data, ledger.contents, run.data_folder, recipe.seed
                )
                if not _train_stage(stage, _starting_model(recipe, latest), data, run, world):
                    return False
            latest = run.stage_folder(stage.name) / MODEL
        if world.leads:
            run.publish(recipe.stages[-1].name)
    return True


def _is_finished(stage: Stage, run: Run) -> bool:
    folder = run.stage_folder(stage.name)
    return (folder / MODEL).exists() and Progress.read(folder).is_finished(stage.loop.steps)


def _format_of(config: Config) -> tuple[Any, Any]:
    """Return the model's class, and the module whose `load` and `save` handle its files."""
    return (Inpainter, inpainter) if isinstance(config, InpainterConfig) else (CamViG, checkpoint)


def _starting_model(recipe: Recipe, latest: Path | None) -> CamViG | Inpainter:
    """Return the model of the stage before, or for the first stage the recipe's own start."""
    build, files = _format_of(recipe.model)
    if latest:  # read from the file even in an unbroken run, so that a resumed one matches it
        return files.load(latest)
    start = files.load(recipe.start_from) if recipe.start_from else None
    if start and start.config == recipe.model and not recipe.afresh:
        return start
    torch.manual_seed(recipe.seed)
    model = build(recipe.model)
    for name, part in model.named_children():
        if start and name not in recipe.afresh:
            # Only new outputs or a new backbone's input layer can fail to fit. They stay random.
            ours, theirs = part.state_dict(), getattr(start, name).state_dict()
            fitting = {k: v for k, v in theirs.items() if k in ours and ours[k].shape == v.shape}
            part.load_state_dict(fitting, strict=False)
    return model


def _train_stage(
    stage: Stage, model: CamViG | Inpainter, data: TrainingData, run: Run, world: World
) -> bool:
    folder = run.stage_folder(stage.name)
    model.to(world.device).eval().requires_grad_(False)  # each task unfreezes its own part
    with inside(f"stage {stage.name}"):
        torch.manual_seed(stage.loop.seed)
        task = stage.task(model, data, stage.settings, stage.loop.seed)
        task.divisible = stage.divisible
        if world.leads:
            (folder / MODEL).unlink(missing_ok=True)
        progress = train(task, stage.loop, folder, run.deadline)
    if progress.step < stage.loop.steps:
        return False
    weights = {name: full_tensor(value).cpu() for name, value in model.state_dict().items()}
    if world.leads:
        build, files = _format_of(model.config)
        with torch.device("meta"):
            whole = build(model.config)
        whole.load_state_dict({name: weights[name] for name in whole.state_dict()}, assign=True)
        files.save(whole, folder / MODEL)
    world.say(f"{stage.name}: kept step {progress.best_step}, the best on held-out data.")
    world.wait()
    return True
