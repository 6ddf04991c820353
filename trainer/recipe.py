"""Reads a recipe: the TOML file that says what to train, on which data, in which stages."""

import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models.inpainter import InpainterConfig
from camvig_core.models.model import ModelConfig

from .data.sources import SOURCES, Source
from .migration import VERSION, migrated
from .origin import BegunWith, Config, origin_of
from .run.loop import LoopSettings
from .stages import codec, depth, inpainter, magvit, surroundings, transformer
from .tables import Table, inside, keys_of, located, refuse_unknown, tables_under, typed, updated
from .task import Task

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SHIPPED = Path(__file__).parent / "recipes"
MOST_BYTES = 1_000_000
STAGES: dict[str, tuple[Callable[..., Task], Any]] = {
    "codec": (codec.CodecTask, codec.Settings),
    "anchored": (depth.DepthTask, depth.Settings),
    "magvit": (magvit.MagvitTask, magvit.Settings),
    "surroundings": (surroundings.SurroundingsTask, surroundings.Settings),
    "transformer": (transformer.TransformerTask, transformer.Settings),
    "inpainter": (inpainter.InpainterTask, inpainter.Settings),
}
"""Each kind of stage: its task, and the dataclass of its own keys."""
_KEYS = ("version", "preset", "start_from", "afresh", "seed", "model", "data", "stage")
_PATH_KEYS = ("path", "config", "cameras", "furniture")


@dataclass(frozen=True)
class Stage:
    name: str
    kind: str
    loop: LoopSettings
    settings: Any
    task: Callable[..., Task]

    @property
    def divisible(self) -> bool:
        """Whether processes can split a batch. The codec's EMA codebooks need all of it."""
        return self.kind != "codec"


@dataclass(frozen=True)
class Recipe:
    model: Config
    preset: str | None
    start_from: Path | None
    afresh: tuple[str, ...]
    """The parts of the model that start from random weights."""
    seed: int
    data: tuple[tuple[str, Source], ...]
    """The kind of each source, and the source."""
    stages: tuple[Stage, ...]
    name: str | None = field(default=None, compare=False)
    """The shipped recipe that it was read from, if any."""

    def resolved(self) -> Table:
        """Return tables that give this recipe again, with every default written out."""
        start = {"start_from": str(self.start_from), "afresh": list(self.afresh)}
        return {
            "version": VERSION,
            **({"preset": self.preset} if self.preset else start),
            "seed": self.seed,
            "model": asdict(self.model),
            "data": [{"kind": kind, **asdict(source)} for kind, source in self.data],  # type: ignore[call-overload]
            "stage": [
                {"name": each.name, "kind": each.kind, **asdict(each.loop), **asdict(each.settings)}
                for each in self.stages
            ],
        }


def read_recipe(name: str | Path) -> Recipe:
    """Read a file, or the shipped recipe with that name."""
    file, tables = read_tables(name)
    with inside(file):
        return parse_recipe(migrated(tables), file.parent)


def read_tables(name: str | Path) -> tuple[Path, Table]:
    """Return a recipe's file and its tables, which are not yet migrated or checked."""
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
    file = shipped.get(shipped_name(name) or "", Path(name))
    if not file.is_file():
        names = ", ".join(shipped)
        raise CamViGError(f"There is no recipe {name}. Give a .toml file, or one of {names}.")
    if file.stat().st_size > MOST_BYTES:
        raise CamViGError(f"{file} is over {MOST_BYTES // 10**6} MB, too large for a recipe.")
    try:
        return file, tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CamViGError(f"{file} is not UTF-8 TOML: {error}") from None


def shipped_name(name: str | Path) -> str | None:
    """Return the name under which to look among the shipped recipes, unless it names a file."""
    return None if Path(name).is_file() else str(name).removesuffix(".toml")


def parse_recipe(tables: Table, home: Path, begun: BegunWith | None = None) -> Recipe:
    """Check tables of today's version and fill in their defaults. Paths start from `home`."""
    refuse_unknown(tables, _KEYS)
    if not 0 <= (seed := typed("seed", tables.get("seed", 0), int)) < 2**32:
        raise CamViGError(f"seed must be from 0 to 2^32 - 1, not {seed}")
    model, start_from, afresh = origin_of(tables, home, begun)
    data, stages = [], []
    for number, source in enumerate(tables_under(tables, "data"), 1):
        with inside(f"[[data]] {number}"):
            data.append(_source(source, model, home))
    for number, stage in enumerate(tables_under(tables, "stage"), 1):
        with inside(f"[[stage]] {number}"):
            stages.append(_stage(stage, model, seed + number))
            if stages[-1].name.lower() in [earlier.name.lower() for earlier in stages[:-1]]:
                raise CamViGError(f"the name {stages[-1].name!r} is taken; give it another")
            if not data and stages[-1].kind != "codec":
                raise CamViGError("it needs at least one [[data]] table")
    if not stages:
        raise CamViGError("it needs at least one [[stage]] table")
    return Recipe(model, tables.get("preset"), start_from, afresh, seed, tuple(data), tuple(stages))


def _source(table: Table, model: Config, home: Path) -> tuple[str, Source]:
    kind, keys = _kind(table, SOURCES)
    needs: Table = {"whole": False, "moves": "any"}
    if isinstance(model, ModelConfig):
        needs["whole"] = model.tokenizer_kind != "anchored"
        needs["moves"] = "seven" if model.codec.signal == "sinusoid" else "any"
    defaults: Any = SOURCES[kind]()
    defaults = replace(defaults, **{k: v for k, v in needs.items() if k in keys_of(defaults)})
    for key in _PATH_KEYS:
        if isinstance(keys.get(key), str) and keys[key]:
            keys[key] = str(located(keys[key], home))
    source = updated(defaults, keys)
    if needs["whole"] and not source.whole:
        raise CamViGError("the paper's tokenizer needs whole = true")
    if needs["moves"] == "seven" and getattr(source, "moves", "seven") != "seven":
        raise CamViGError('sinusoids can name only moves = "seven"; or set the codec\'s signal')
    return kind, source


def _stage(table: Table, model: Config, seed: int) -> Stage:
    kind, keys = _kind(table, STAGES)
    if (kind == "inpainter") != isinstance(model, InpainterConfig):
        raise CamViGError('the inpainter trains in a recipe of its own, with preset = "inpainter"')
    tokenizer = getattr(model, "tokenizer_kind", None)
    if kind in ("anchored", "magvit") and kind != tokenizer:
        raise CamViGError(f"this model has no {kind} tokenizer to train")
    task, settings = STAGES[kind]
    refuse_unknown(keys, ["name", *keys_of(LoopSettings), *keys_of(settings)])
    name = typed("name", keys.pop("name", kind), str)
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise CamViGError(f"the name {name!r} becomes a folder: use letters, digits, - and _")
    own = {key: keys.pop(key) for key in keys_of(settings) if key in keys}
    return Stage(name, kind, updated(LoopSettings(seed=seed), keys), updated(settings(), own), task)


def _kind(table: Table, kinds: dict[str, Any]) -> tuple[str, Table]:
    """Split a table into its checked `kind` and its other keys."""
    keys = dict(table)
    kind = typed("kind", keys.pop("kind", ""), str)
    refuse_unknown([kind], kinds, "kind")
    return kind, keys
