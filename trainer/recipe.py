"""A recipe: the TOML file that says what to train, on which data, in which stages."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint
from camvig_core.models.migration import split_tokenizer, upgraded_config
from camvig_core.models.model import PRESETS, ModelConfig
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.model import TransformerConfig

from .data.sources import SOURCES, Source
from .run.loop import LoopSettings
from .stages import codec, depth, magvit, surroundings, transformer
from .tables import flattened, inside, keys_of, refuse_unknown, typed, updated
from .task import Task

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
SHIPPED = Path(__file__).parent / "recipes"
MOST_BYTES = 1_000_000
MOST_CHANNELS = 65_536
STAGES: dict[str, tuple[Callable[..., Task], Any]] = {
    "codec": (codec.CodecTask, codec.Settings),
    "anchored": (depth.DepthTask, depth.Settings),
    "magvit": (magvit.MagvitTask, magvit.Settings),
    "surroundings": (surroundings.SurroundingsTask, surroundings.Settings),
    "transformer": (transformer.TransformerTask, transformer.Settings),
}
_KEYS = ("version", "preset", "start_from", "afresh", "seed", "model", "data", "stage")
_GROWABLE = {"outputs", "depth_grid", "widening", "backbone", "cells", "mosaic"}
"""Keys of the model that may change under trained weights. Layers that are new start at random."""
_PATH_KEYS = ("path", "config", "cameras", "furniture")

Table = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    kind: str
    loop: LoopSettings
    settings: Any
    task: Callable[..., Task]

    @property
    def divisible(self) -> bool:
        """The codec's EMA codebooks need the whole batch, and it is too small to gain from more."""
        return self.kind != "codec"


@dataclass(frozen=True)
class Recipe:
    model: ModelConfig
    start_from: Path | None
    afresh: tuple[str, ...]
    """The parts of the model that start from random weights."""
    seed: int
    data: tuple[tuple[str, Source], ...]
    """Each source, after its kind."""
    stages: tuple[Stage, ...]


def read_recipe(
    name: str | Path, start_from: str | None = None, bundled: Path = checkpoint.BUNDLED
) -> Recipe:
    """A file, or the name of a shipped recipe. `start_from` replaces its own, or its preset."""
    file, table = read_tables(name)
    if start_from:
        table.pop("preset", None)
        table["start_from"] = start_from
    with inside(file):
        return parse_recipe(table, file.parent, bundled)


def read_tables(name: str | Path) -> tuple[Path, Table]:
    shipped = {file.name: file for file in sorted(SHIPPED.glob("*.toml"))}
    file = Path(name)
    if not file.is_file():
        file = shipped.get(f"{name}".removesuffix(".toml") + ".toml", file)
    if not file.is_file():
        names = ", ".join(file.stem for file in shipped.values())
        raise CamViGError(f"There is no recipe {name}. Give a .toml file, or one of {names}.")
    if file.stat().st_size > MOST_BYTES:
        raise CamViGError(f"{file} is over {MOST_BYTES // 10**6} MB, too large for a recipe.")
    try:
        return file, tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CamViGError(f"{file} is not UTF-8 TOML: {error}") from None


def parse_recipe(table: Table, home: Path, bundled: Path = checkpoint.BUNDLED) -> Recipe:
    """Relative paths start from `home`, and `bundled` is the file that "bundled" means."""
    if (version := typed("version", table.get("version", VERSION), int)) > VERSION:
        raise CamViGError(f"version {version} is newer than {VERSION}: update CamViG")
    refuse_unknown(table, _KEYS)
    if not 0 <= (seed := typed("seed", table.get("seed", 0), int)) < 2**32:
        raise CamViGError(f"seed must be from 0 to 2^32 - 1, not {seed}")
    model, start_from, afresh = _origin(table, home, bundled)
    data, stages = [], []
    for number, source in enumerate(_tables(table, "data"), 1):
        with inside(f"[[data]] {number}"):
            data.append(_source(source, model, home))
    for number, stage in enumerate(_tables(table, "stage"), 1):
        with inside(f"[[stage]] {number}"):
            stages.append(_stage(stage, model, seed + number))
            if stages[-1].name.lower() in [earlier.name.lower() for earlier in stages[:-1]]:
                raise CamViGError(f"the name {stages[-1].name!r} is taken; give it another")
            if not data and stages[-1].kind != "codec":
                raise CamViGError("it needs at least one [[data]] table")
    if not stages:
        raise CamViGError("it needs at least one [[stage]] table")
    return Recipe(model, start_from, afresh, seed, tuple(data), tuple(stages))


def _origin(
    table: Table, home: Path, bundled: Path
) -> tuple[ModelConfig, Path | None, tuple[str, ...]]:
    if ("preset" in table) == ("start_from" in table):
        raise CamViGError(f"give either preset ({' or '.join(PRESETS)}) or start_from")
    parts, changes = keys_of(ModelConfig), typed("model", table.get("model", {}), dict)
    if "preset" in table:
        refuse_unknown([typed("preset", table["preset"], str)], PRESETS, "preset")
        start_from, base = None, PRESETS[table["preset"]]()
        afresh = tuple(part for part in parts if getattr(base, part))
        base = updated(base, upgraded_config({}, base.tokenizer_kind))
    else:
        name = typed("start_from", table["start_from"], str)
        start_from = bundled if name == "bundled" else _located(name, home)
        base = checkpoint.load(start_from).config
        afresh = typed("afresh", table.get("afresh", []), tuple[str, ...])
        refuse_unknown(afresh, parts, "part")
        if "transformer" in afresh:
            base = replace(base, transformer=_trainable(base.transformer, _tables(table, "stage")))
    if base.depth:
        changes = split_tokenizer(typed("tokenizer", changes.get("tokenizer", {}), dict)) | {
            key: value for key, value in changes.items() if key != "tokenizer"
        }
        afresh += ("depth",) * ("tokenizer" in afresh and "depth" not in afresh)
    with inside("[model]"):
        model = updated(base, changes)
        _check_sizes(model)
    for part in (part for part in parts if getattr(base, part)):
        ours, theirs = (flattened(getattr(each, part)) for each in (model, base))
        if part not in afresh and any(ours[k] != theirs[k] for k in ours.keys() - _GROWABLE):
            raise CamViGError(f'[model.{part}] does not fit its weights: add afresh = ["{part}"]')
    if _inputs(model) != _inputs(base) and "transformer" not in afresh:
        raise CamViGError(
            "the transformer reads the cell_features, the cells, the mosaic and any backbone's "
            'features, which these keys change: add "transformer" to afresh'
        )
    backbones = {each.depth and each.depth.backbone for each in (model, base)}
    refitted = any(stage.get("kind") == "anchored" for stage in _tables(table, "stage"))
    if len(backbones) > 1 and start_from and not refitted:
        raise CamViGError('another backbone needs a stage of kind = "anchored"')
    return model, start_from, afresh


def _trainable(config: TransformerConfig, stages: list[Table]) -> TransformerConfig:
    """Without the parts that these stages would leave at their random start."""
    guesses = any(stage.get("kind") == "surroundings" for stage in stages)
    lives = any(stage.get("living_share") for stage in stages)
    trained = {"surroundings": guesses, "features": lives}
    photo = tuple(way for way in config.photo if trained.get(way, True))
    return replace(config, photo=photo, modes=config.modes if lives else 1)


def _inputs(model: ModelConfig) -> tuple[object, ...]:
    if isinstance(tokenizer := model.tokenizer, MagvitConfig):
        return ()
    features = model.feature_width * ("features" in model.transformer.photo)
    return model.cell_width, features, tokenizer.cells, tokenizer.mosaic


def _check_sizes(model: ModelConfig) -> None:
    for key, value in flattened(model).items():
        least = 0 if key.endswith(("groups", "nearby", "smoothing", "widening")) else 1
        most = checkpoint.MOST_LAYERS if key.endswith(("layers", "blocks")) else MOST_CHANNELS
        for size in value if isinstance(value, list) else [value]:
            if isinstance(size, int) and not least <= size <= most:
                raise CamViGError(f"{key} must be from {least} to {most}, not {size}")


def _source(table: Table, model: ModelConfig, home: Path) -> tuple[str, Source]:
    kind, keys = _kind(table, SOURCES)
    needs = {
        "whole": isinstance(model.tokenizer, MagvitConfig),
        "moves": "seven" if model.codec.signal == "sinusoid" else "any",
    }
    defaults: Any = SOURCES[kind]()
    defaults = replace(defaults, **{k: v for k, v in needs.items() if k in keys_of(defaults)})
    for key in _PATH_KEYS:
        if isinstance(keys.get(key), str) and keys[key]:
            keys[key] = str(_located(keys[key], home))
    source = updated(defaults, keys)
    if needs["whole"] and not source.whole:
        raise CamViGError("the paper's tokenizer needs whole = true")
    if needs["moves"] == "seven" and getattr(source, "moves", "seven") != "seven":
        raise CamViGError('sinusoids can name only moves = "seven"; or set the codec\'s signal')
    return kind, source


def _stage(table: Table, model: ModelConfig, seed: int) -> Stage:
    kind, keys = _kind(table, STAGES)
    if kind == ("anchored" if isinstance(model.tokenizer, MagvitConfig) else "magvit"):
        raise CamViGError(f"this model has no {kind} tokenizer to train")
    task, settings = STAGES[kind]
    refuse_unknown(keys, ["name", *keys_of(LoopSettings), *keys_of(settings)])
    name = typed("name", keys.pop("name", kind), str)
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise CamViGError(f"the name {name!r} becomes a folder: use letters, digits, - and _")
    own = {key: keys.pop(key) for key in keys_of(settings) if key in keys}
    return Stage(name, kind, updated(LoopSettings(seed=seed), keys), updated(settings(), own), task)


def _tables(table: Table, key: str) -> list[Table]:
    tables = table.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise CamViGError(f"write each {key} as a [[{key}]] table, with two brackets")
    return tables


def _kind(table: Table, kinds: dict[str, Any]) -> tuple[str, Table]:
    keys = dict(table)
    kind = typed("kind", keys.pop("kind", ""), str)
    refuse_unknown([kind], kinds, "kind")
    return kind, keys


def _located(name: str, home: Path) -> Path:
    try:
        return (home / Path(name).expanduser()).resolve()
    except (ValueError, RuntimeError):
        raise CamViGError(f"{name!r} is not a path") from None
