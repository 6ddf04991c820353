"""One function for each sub-command. Those that train return False if their time ran out."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint

from .data.cache import build_sources, check_sources, claimed_folder, content_digest, contents_of
from .data.sheet import write_sheet
from .data_flags import completed, with_data, with_labels
from .experiments import following, mixes
from .migration import migrated
from .origin import origin_of
from .recipe import Recipe, parse_recipe, shipped_name
from .run.folder import MODEL, Run
from .run.kept import Kept
from .run.parallel import joined
from .run.runner import run_recipe
from .run.snapshots import Progress
from .scenes.capture import CaptureSource
from .stored import damaged, read_record
from .tables import Table, inside, updated

PAPERS_CAMERA_SHARE = 0.7


def run(options: Namespace) -> bool:
    return _train(_recipe(options, _with_data_flags), _run(options))


def tune(options: Namespace) -> bool:
    if options.capture.suffix.lower() == ".ply" and options.fit_steps is not None:
        raise CamViGError("--fit-steps goes with posed photos; splats need no fitting.")
    options.recipe = "tune"
    return _train(_recipe(options, _with_tune_flags), _run(options))


def data(options: Namespace) -> None:
    recipe, place = _recipe(options, _with_data_flags), Run(options.out, options.cache)
    check_sources(recipe.data)
    with joined() as world, place.claim() if world.leads else nullcontext():
        made = build_sources(recipe.data, contents_of(recipe.data), place.data_folder, recipe.seed)
    clips = [*zip(made.train, made.held_out, strict=True)]
    for unit, pairs in ("clips", clips), ("stills", made.stills), ("photos", made.whole_photos):
        for train, held_out in pairs:
            counts = f"{len(train)} training {unit} and {len(held_out)} held out"
            world.say(f"{counts}, under {train.folder.parent}")


def fit(options: Namespace) -> None:
    keys = {"path": str(options.capture.resolve()), "fit": _given(steps=options.fit_steps)}
    source, place = updated(CaptureSource(), keys), Run(options.out, options.cache)
    source.check()
    with place.claim():
        contents = content_digest(source.inputs())
        folder = claimed_folder(place.data_folder, "capture", source, contents, seed=0)
        source.reconstruct(folder, seed=0)
    scores = read_record(folder / "field.json") or {}
    try:
        for name, psnr in scores["held_out"].items():
            print(f"{psnr:5.1f} dB  {name}")
        print(f"{scores['psnr']:5.1f} dB  mean; the field is in {folder}")
    except (KeyError, AttributeError, TypeError, ValueError):
        raise damaged(folder / "field.json") from None


def sheet(options: Namespace) -> None:
    write_sheet(options.folder, options.output, options.rows)


def flow_error(options: Namespace) -> None:
    name, place = options.checkpoint, Run(options.out, options.cache)
    model = checkpoint.load(checkpoint.BUNDLED if name == "bundled" else Path(name).expanduser())
    with place.claim():
        print(following.report(model, place, options.videos, options.likelihood))


def mixtures(options: Namespace) -> bool:
    recipe = _recipe(options, lambda tables, _: tables)
    with joined():
        return mixes.compare(recipe, _run(options), options.videos)


def _recipe(options: Namespace, with_flags: Callable[[Table, Namespace], Table]) -> Recipe:
    """Read the recipe that the command names, or the run's own copy, and apply the flags to it."""
    kept, name = Kept.read(options.out), shipped_name(options.recipe)
    file, tables = kept.tables(options.recipe)
    if start := options.start_from:
        tables.pop("preset", None)
        # A flag's path starts from the working directory, and not from the recipe's folder.
        tables["start_from"] = (
            start if start == "bundled" else str(Path(start).expanduser().resolve())
        )
    with inside(name or file):
        tables = with_flags(migrated(tables), options)
        tables = completed(tables) if name else tables
        return replace(parse_recipe(tables, file.parent, kept.start), name=name)


def _with_data_flags(tables: Table, options: Namespace) -> Table:
    tables = with_data(tables, options.captures, options.videos, options.photos)
    return with_labels(tables, options.labels) if options.labels else tables


def _with_tune_flags(tables: Table, options: Namespace) -> Table:
    tables = with_data(tables, [options.capture], options.videos, None)
    scene, stages = tables["data"][0], tables["stage"]
    for source in tables["data"]:
        source |= _given(clips=options.clips)
    if options.fit_steps is not None:
        scene["fit"] = scene.get("fit", {}) | {"steps": options.fit_steps}
    for stage in stages:
        stage |= _given(steps=options.steps)
    if options.videos:
        stages[-1]["camera_share"] = PAPERS_CAMERA_SHARE
    model = origin_of(tables, options.out, Kept.read(options.out).start)[0]
    return tables if getattr(model, "depth", None) else tables | {"stage": stages[-1:]}


def _run(options: Namespace) -> Run:
    deadline = options.started + 60 * options.minutes
    return Run(options.out, options.cache, deadline, options.accept_changes)


def _train(recipe: Recipe, place: Run) -> bool:
    with joined() as world:
        if not run_recipe(recipe, place):
            return False
    last = recipe.stages[-1]
    progress = Progress.read(place.stage_folder(last.name))
    error = f"{progress.history[progress.best_step or 0]['error']:.4g}"
    if 0 in progress.history:
        error += f", from {progress.history[0]['error']:.4g} when stage {last.name} began"
    world.say(f"Wrote {place.folder / MODEL}. Its held-out error: {error}.")
    return True


def _given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
