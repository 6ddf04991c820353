"""What each stage of a run was begun with, so that a changed recipe cannot resume it unnoticed."""

from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models.checkpoint import BUNDLED

from ..data.cache import content_digest, contents_of, described
from ..recipe import SHIPPED, Recipe
from ..stored import read_record, write_record
from ..tables import flattened

FREE = ("accumulate", "checkpoint_activations", "shard", "workers", "compile")
FREE += ("save_minutes", "validate_every")
"""Keys that say how the work is done, not what is learnt."""
ADJUSTABLE = ("steps", "learning_rate", "cooldown", "clip_norm", "precision")
"""Keys that may change until a later stage has begun."""


class Ledger:
    def __init__(self, recipe: Recipe, stages_folder: Path) -> None:
        self._folder = stages_folder
        self.contents = contents_of(recipe.data)
        self._entries: dict[str, dict[str, Any]] = {}
        lineage = flattened(recipe.model, "model.") | {"seed": recipe.seed}
        start = recipe.start_from and _named(recipe.start_from)
        lineage |= {"start_from": start, "afresh": sorted(recipe.afresh)}
        for number, (kind, source) in enumerate(recipe.data, 1):
            keys = {"kind": kind, **described(source), "contents": self.contents[number - 1]}
            lineage |= {f"data.{number}.{key}": value for key, value in keys.items()}
        for stage in recipe.stages:
            keys = {"kind": stage.kind} | flattened(stage.loop) | flattened(stage.settings)
            lineage = lineage | {f"{stage.name}.{k}": v for k, v in keys.items() if k not in FREE}
            self._entries[stage.name] = lineage

    def check(self, accept_changes: bool) -> list[str]:
        """The changes under which stages will resume. Raises at one that is not allowed."""
        notes = []
        for name, now in self._entries.items():
            if not (self._folder / name / "progress.json").exists():
                continue
            then = read_record(self._folder / name / "begun.json") or {}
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


def bundled_for(stages_folder: Path) -> Path:
    """The bundled weights that a run began from, perhaps an earlier release's; else today's."""
    starts = [record.get("start_from") for record in _begun(stages_folder)]
    shipped = BUNDLED.parent.glob("*.safetensors") if any(starts) else ()
    return next((file for file in shipped if _named(file) in starts), BUNDLED)


def edition_for(recipe: str, stages_folder: Path) -> str:
    """A shipped recipe's name, or that of 0.2.0's edition of it if the run began with that. Those
    editions have steering, and today's have none."""
    earlier = recipe.removesuffix(".toml") + "-0.2.0.toml"
    if Path(recipe).is_file() or earlier not in (file.name for file in SHIPPED.iterdir()):
        return recipe
    ways = (record.get("model.transformer.camera") for record in _begun(stages_folder))
    return earlier if any(way != ["prefix"] for way in ways) else recipe


def _begun(stages_folder: Path) -> list[dict[str, Any]]:
    files = (file.with_name("begun.json") for file in stages_folder.glob("*/progress.json"))
    return [read_record(file) or {} for file in files]


def _named(weights: Path) -> str:
    return f"weights {content_digest([weights])}"


def _changed(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Defaults are recorded too, so a table gains or loses a key only when CamViG is updated."""
    tables = {key.rpartition(".")[0] for key in then.keys() & now.keys()}
    return [
        key
        for key in now | then
        if now.get(key) != then.get(key)
        and ((key in now and key in then) or key.rpartition(".")[0] not in tables)
    ]
