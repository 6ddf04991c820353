"""A run's own copies of its recipe and its starting weights.

With them it resumes whatever a later release does to the shipped recipes and the bundled weights.
Runs of 0.2.0 and 0.3.0 have no such copies, so their recipe is rebuilt from their stages' records.
"""

import filecmp
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing
from camvig_core.models.checkpoint import BUNDLED
from camvig_core.models.model import ModelConfig
from camvig_core.models.tokenizers.open_magvit2.source import OpenMagvit2Config, find_file, pinned
from camvig_core.models.tokenizers.open_magvit2.weights import read_network

from ..data.cache import content_digest
from ..origin import BegunWith, preset_of
from ..recipe import Recipe, read_tables, shipped_name
from ..stored import damaged, read_record, write_record
from ..tables import Table
from .folder import RECIPE, START
from .ledger import FREE, begun_tables

RELEASED_WEIGHTS = {"d02f58138f05": "a374df2", "beb36af91fc2": "92acd34"}
"""The commits of 0.2.0 and 0.3.0, by the digest of the weights that each bundled."""
_RETIRED_STAGES = Path(__file__).with_name("retired-stages.json")


@dataclass(frozen=True)
class Kept:
    """What a run's folder says of how the run began. It says nothing until a stage has begun."""

    folder: Path
    begun: Table | None

    @classmethod
    def read(cls, folder: Path) -> "Kept":
        return cls(folder, begun_tables(folder / "stages"))

    @property
    def start(self) -> BegunWith | None:
        if not (self.begun and (digest := self.begun["start_from"])):
            return None
        file = self.folder / START
        if not file.exists() and content_digest([BUNDLED]) == digest:
            file = BUNDLED
        return BegunWith(file, self.begun["model"])

    def tables(self, recipe: str) -> tuple[Path, Table]:
        """Like `read_tables`, but a shipped recipe's name means the one that the run began with."""
        name, file = shipped_name(recipe), self.folder / RECIPE
        if not (name and self.begun):
            return read_tables(recipe)
        if (record := read_record(file)) is None:
            return self._rebuilt(name, self.begun)
        if record.get("name") != name:
            return read_tables(recipe)
        if not isinstance(record.get("recipe"), dict):
            raise damaged(file)
        return file, record["recipe"]

    def with_pinned_tokenizer(self, recipe: Recipe) -> Recipe:
        """Download a released tokenizer, and fill in its revision and hash.

        A resumed run stays on its own revision, even if the repository has a newer one.
        """
        if not (isinstance(model := recipe.model, ModelConfig) and "tokenizer" in recipe.afresh):
            return recipe
        if not isinstance(tokenizer := model.tokenizer, OpenMagvit2Config):
            return recipe
        then = self.begun["model"].get("tokenizer", {}) if self.begun else {}
        if then.get("source") == tokenizer.source and not tokenizer.revision:
            tokenizer = replace(tokenizer, revision=then["revision"])
        tokenizer = pinned(tokenizer)
        if not self.begun:  # refuse a wrong file now, and not after hours of making clips
            read_network(find_file(tokenizer))
        return replace(recipe, model=replace(model, tokenizer=tokenizer))

    def start_digest(self, recipe: Recipe) -> str | None:
        """Return the digest of the starting weights, or the recorded one if their file is gone."""
        if recipe.start_from and not recipe.start_from.exists() and self.begun:
            return self.begun["start_from"]
        return content_digest([recipe.start_from]) if recipe.start_from else None

    def require_start(self, recipe: Recipe) -> None:
        """Refuse to go on without the starting weights, and say how to get them."""
        if not recipe.start_from or recipe.start_from.exists():
            return
        file, commit = (
            recipe.start_from.resolve(),
            RELEASED_WEIGHTS.get(self.start_digest(recipe) or ""),
        )
        if not commit:
            raise CamViGError(f"This run needs the weights it began from: copy them to {file}.")
        raise CamViGError(
            "This run began from bundled weights that no longer ship. To resume it, run this in "
            f"a clone of CamViG: git show {commit}:camvig_core/weights/camvig-small.safetensors > "
            f"{shlex.quote(str(file))}"
        )

    def write(self, recipe: Recipe) -> None:
        """Store the recipe with every default written out, and a copy of its starting weights."""
        tables, source, copy = recipe.resolved(), recipe.start_from, self.folder / START
        if source:
            tables["start_from"] = START
        write_record(self.folder / RECIPE, {"name": recipe.name, "recipe": tables})
        if source and source.exists() and not (copy.exists() and filecmp.cmp(source, copy)):
            with replacing(copy) as draft:
                shutil.copyfile(source, draft)

    def _rebuilt(self, name: str, begun: Table) -> tuple[Path, Table]:
        """Rebuild an earlier release's recipe from the stages that have begun.

        The stages after those are today's, or else the retired recipe's.
        """
        listed = (read_record(_RETIRED_STAGES) or {}).get(name) or read_tables(name)[1]["stage"]
        names = [stage.get("name", stage["kind"]) for stage in listed]
        # `mixtures` trains its last stage under names such as camera-70.
        stages = [each | {"name": re.sub(r"-\d+$", "", each["name"])} for each in begun["stage"]]
        if not stages or not {stage["name"] for stage in stages} <= {*names}:
            return read_tables(name)  # another recipe, which the run will refuse
        for stage in stages:
            stage |= {k: v for k, v in listed[names.index(stage["name"])].items() if k in FREE}
        stages += listed[names.index(stages[-1]["name"]) + 1 :]
        tables = begun | {"stage": stages, "start_from": START}
        if not begun["start_from"]:
            del tables["start_from"]
            tables["preset"] = preset_of(begun["model"])
        return self.folder / RECIPE, tables
