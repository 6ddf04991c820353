"""Brings recipes of version 1, which CamViG 0.2.0 and 0.3.0 read, up to date as they are read.

In version 1 the depth network's keys were the tokenizer's, and the presets had other defaults.
"""

from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models.migration import split_tokenizer, upgraded_config

from .tables import Table, typed

VERSION = 2
_FORMER_PRESETS = {"small": "anchored", "paper": "magvit"}
"""The kind of tokenizer in each."""


def migrated(recipe: Table) -> Table:
    """Return a recipe's tables in today's form. A recipe with no `version` is of version 1."""
    version = typed("version", recipe.get("version", 1), int)
    if version > VERSION:
        raise CamViGError(f"version {version} is newer than {VERSION}: update CamViG")
    if version == VERSION:
        return recipe
    model: dict[str, Any] = typed("model", recipe.get("model", {}), dict[str, dict])
    tokenizer = _FORMER_PRESETS.get(str(recipe.get("preset")))
    if tokenizer:
        upgraded = upgraded_config(model, tokenizer)
    elif "start_from" in recipe and "tokenizer" in model:
        upgraded = model | split_tokenizer(model["tokenizer"])
    else:
        upgraded = model
    if "depth" in model:  # today's table, in a recipe that leaves out its version
        upgraded["depth"] = upgraded["depth"] | model["depth"]
    recipe = recipe | {"version": VERSION, "model": {k: v for k, v in upgraded.items() if v}}
    afresh = typed("afresh", recipe.get("afresh", []), list[str])
    return recipe | {"afresh": [*afresh, "depth"]} if "tokenizer" in afresh else recipe
