"""Records what each stage was begun with, so that a changed recipe cannot resume it unnoticed.

A stage's begun.json holds, under dotted keys, the model, the data and every stage up to it.
"""

from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError

from ..data.cache import contents_of, described
from ..migration import VERSION, migrated
from ..recipe import Recipe
from ..stored import damaged, read_record, write_record
from ..tables import Table, dotted, flattened, nested, typed

FREE = {"accumulate", "checkpoint_activations", "shard", "workers", "compile"}
FREE |= {"save_minutes", "validate_every"}
"""Keys that change how the work is done but not what is learnt, so they are not recorded."""
ADJUSTABLE = ("steps", "learning_rate", "cooldown", "clip_norm", "precision")
"""Keys that may change until a later stage has begun."""
_RECIPE_VERSION = "recipe_version"


class Ledger:
    def __init__(self, recipe: Recipe, start_digest: str | None, stages_folder: Path) -> None:
        self._folder = stages_folder
        self.contents = contents_of(recipe.data)
        self._entries: dict[str, dict[str, Any]] = {}
        entry = flattened(recipe.model, "model.") | {"seed": recipe.seed, _RECIPE_VERSION: VERSION}
        start = start_digest and f"weights {start_digest}"
        entry |= {"start_from": start, "afresh": sorted(recipe.afresh)}
        for number, (kind, source) in enumerate(recipe.data, 1):
            keys = {"kind": kind, **described(source), "contents": self.contents[number - 1]}
            entry |= dotted(keys, f"data.{number}.")
        for stage in recipe.stages:
            keys = {"kind": stage.kind} | flattened(stage.loop) | flattened(stage.settings)
            entry = entry | {f"{stage.name}.{k}": v for k, v in keys.items() if k not in FREE}
            self._entries[stage.name] = entry

    def check(self, accept_changes: bool) -> list[str]:
        """Describe the changes under which stages will resume. Raise at one that is not allowed."""
        notes = []
        for name, now in self._entries.items():
            if not (self._folder / name / "progress.json").exists():
                continue
            then = _read_entry(self._folder / name / "begun.json")
            for key in _changed(then, now):
                change = f"{key} = {then.get(key)!r}, and now it is {now.get(key)!r}"
                if not accept_changes and key not in [f"{name}.{each}" for each in ADJUSTABLE]:
                    raise CamViGError(
                        f"{self._folder / name} was trained with {change}. Delete that folder, "
                        "choose another --out, or pass --accept-changes."
                    )
                notes.append(f"{name} was begun with {change}.")
        return notes

    def enter(self, name: str) -> None:
        write_record(self._folder / name / "begun.json", self._entries[name])


def begun_tables(stages_folder: Path) -> Table | None:
    """Rebuild a run's recipe, as far as its last begun stage. Return None if none has begun.

    Its "start_from" is the digest of the starting weights, or None if they were random.
    """
    files = (file.with_name("begun.json") for file in stages_folder.glob("*/progress.json"))
    entry = max(map(_read_entry, files), key=len, default=None)
    if not entry:
        return None
    stages = _stages_in(entry)
    tables = nested({k: v for k, v in entry.items() if k.rpartition(".")[0] not in stages})
    digests = ("files", "contents")
    sources = tables.get("data", {}).values()
    tables["data"] = [{k: v for k, v in keys.items() if k not in digests} for keys in sources]
    tables["stage"] = [{"name": name, **keys} for name, keys in stages.items()]
    tables["start_from"] = tables["start_from"] and tables["start_from"].removeprefix("weights ")
    tables["version"] = tables.pop(_RECIPE_VERSION)
    return tables


def _read_entry(file: Path) -> dict[str, Any]:
    """Read a begun.json. The keys of an earlier release go through the recipes' migration."""
    if (entry := read_record(file)) is None:
        return {}
    try:
        typed("start_from", entry["start_from"], str | None)
        if not {key.partition(".")[0] for key in entry} >= {"seed", "afresh", "model"}:
            raise damaged(file)
        return entry if _RECIPE_VERSION in entry else _migrated(entry)
    except (AttributeError, KeyError, TypeError, CamViGError):
        raise damaged(file) from None


def _migrated(entry: dict[str, Any]) -> dict[str, Any]:
    of_model = {k: v for k, v in entry.items() if k.startswith("model.") and k.count(".") == 2}
    model = nested(of_model)["model"]
    preset = "paper" if "widths" in model["tokenizer"] else "small"
    today = migrated({"preset": preset, "model": model, "afresh": entry["afresh"]})
    afresh = sorted(part for part in today["afresh"] if part in today["model"])
    rest = {key: value for key, value in entry.items() if key not in of_model}
    return rest | dotted(today["model"], "model.") | {"afresh": afresh, _RECIPE_VERSION: VERSION}


def _stages_in(entry: dict[str, Any]) -> dict[str, Table]:
    """Return the keys of each stage in an entry, by the stage's name, in the recipe's order."""
    pairs = {(*key.split("."),): value for key, value in entry.items() if key.count(".") == 1}
    names = [name for name, key in pairs if key == "kind"]
    return {name: {k: v for (n, k), v in pairs.items() if n == name} for name in names}


def _changed(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """List the keys that differ.

    Defaults are recorded too, so a table gains or loses a key only when CamViG is updated. Such a
    key does not count, but one from a whole new or missing table does.
    """
    tables = {key.rpartition(".")[0] for key in then.keys() & now.keys()}
    return [
        key
        for key in now | then
        if now.get(key) != then.get(key)
        and ((key in now and key in then) or key.rpartition(".")[0] not in tables)
    ]
