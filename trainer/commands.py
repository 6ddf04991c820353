"""One function for each sub-command. Those that train return False if their time ran out."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.anchored import AnchoredConfig

from .data.cache import build_sources, check_sources, claimed_folder, content_digest, contents_of
from .data.sheet import write_sheet
from .experiments import following, mixes
from .recipe import Recipe, parse_recipe, read_recipe, read_tables
from .run.ledger import bundled_for, edition_for
from .run.parallel import joined
from .run.runner import MODEL, Run, run_recipe
from .run.snapshots import Progress
from .scenes.capture import CaptureSource
from .stored import damaged, read_record
from .tables import updated


def run(options: Namespace) -> bool:
    return _train(_recipe(options), _run(options))


def tune(options: Namespace) -> bool:
    table = read_tables("tune")[1] | {"start_from": options.start_from}
    scene, stage = table["data"][0], table["stage"][-1]
    if not isinstance(_model(options.start_from).config.tokenizer, AnchoredConfig):
        table["stage"] = [stage]
    scene |= _given(path=str(options.capture), clips=options.clips)
    if options.capture.suffix.lower() == ".ply":
        if options.fit_steps is not None:
            raise CamViGError("--fit-steps goes with posed photos; splats need no fitting.")
        scene["kind"] = "splat"
    else:
        scene["fit"] = scene.get("fit", {}) | _given(steps=options.fit_steps)
    for each in table["stage"]:
        each.update(_given(steps=options.steps))
    if options.videos:
        stage["camera_share"] = 0.7  # the paper's best mix
        table["data"].append(
            {"kind": "video", "path": str(options.videos), "clips": scene["clips"]}
        )
    return _train(parse_recipe(table, Path.cwd(), _bundled(options)), _run(options))


def data(options: Namespace) -> None:
    recipe, place = read_recipe(options.recipe), Run(options.out, options.cache)
    check_sources(recipe.data)
    with place.claim():
        made = build_sources(recipe.data, contents_of(recipe.data), place.data_folder, recipe.seed)
    train, held_out = (sum(map(len, sets)) for sets in (made.train, made.held_out))
    print(f"{train} training clips and {held_out} held out, under {place.data_folder}")
    for stills, held in made.stills:
        print(
            f"{len(stills)} training stills and {len(held)} held out, under {stills.folder.parent}"
        )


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
    model, place = _model(options.checkpoint), Run(options.out, options.cache)
    with place.claim():
        print(following.report(model, place, options.videos, options.likelihood))


def mixtures(options: Namespace) -> bool:
    with joined():
        return mixes.compare(_recipe(options), _run(options), options.videos)


def _model(name: str) -> CamViG:
    return checkpoint.load(checkpoint.BUNDLED if name == "bundled" else Path(name).expanduser())


def _recipe(options: Namespace) -> Recipe:
    start = options.start_from
    if start not in (None, "bundled"):
        start = str(Path(start).expanduser().resolve())  # from here, not from the recipe's folder
    name = edition_for(options.recipe, options.out / "stages")
    return read_recipe(name, start, _bundled(options))


def _bundled(options: Namespace) -> Path:
    return bundled_for(options.out / "stages")


def _run(options: Namespace) -> Run:
    deadline = options.started + 60 * options.minutes
    return Run(options.out, options.cache, deadline, options.accept_changes)


def _train(recipe: Recipe, place: Run) -> bool:
    with joined() as world:
        if not run_recipe(recipe, place):
            return False
    last = recipe.stages[-1]
    progress = Progress.read(place.stage_folder(last))
    error = f"{progress.history[progress.best_step or 0]['error']:.4g}"
    if 0 in progress.history:
        error += f", from {progress.history[0]['error']:.4g} when stage {last.name} began"
    world.say(f"Wrote {place.folder / MODEL}. Its held-out error: {error}.")
    return True


def _given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
