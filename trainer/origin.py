"""Works out the model that a recipe trains, and the weights that it starts from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.models import checkpoint, inpainter
from camvig_core.models.inpainter import InpainterConfig
from camvig_core.models.model import PRESETS, ModelConfig
from camvig_core.models.tokenizers.anchored import AnchoredConfig
from camvig_core.models.transformer.model import TransformerConfig

from .tables import (
    Table,
    flattened,
    inside,
    keys_of,
    located,
    refuse_unknown,
    tables_under,
    typed,
    updated,
)

Config = ModelConfig | InpainterConfig
MOST_CHANNELS = 65_536
_PRESETS: dict[str, Any] = PRESETS | {"inpainter": InpainterConfig}
_GROWABLE = {"outputs", "depth_grid", "widening", "upsampling", "backbone", "cells", "mosaic"}
"""Keys of the model that may change under trained weights. Layers that are new start at random."""


@dataclass(frozen=True)
class BegunWith:
    """The starting weights of a run that is being resumed."""

    file: Path
    """Where the run keeps them. The file is missing if the run is from an earlier release."""
    model: Table
    """The run's whole [model] table, which stands in for a missing file's config."""


def origin_of(
    recipe: Table, home: Path, begun: BegunWith | None
) -> tuple[Config, Path | None, tuple[str, ...]]:
    """Return the model's config, its starting weights if any, and the parts that start afresh."""
    if ("preset" in recipe) == ("start_from" in recipe):
        raise CamViGError(f"give either preset ({', '.join(_PRESETS)}) or start_from")
    stages, start_from = tables_under(recipe, "stage"), None
    kinds = [stage.get("kind") for stage in stages]
    if "preset" in recipe:
        refuse_unknown([typed("preset", recipe["preset"], str)], _PRESETS, "preset")
        base = _PRESETS[recipe["preset"]]()
    else:
        name = typed("start_from", recipe["start_from"], str)
        start_from, base = _start(name, home, begun, "inpainter" in kinds)
    changes = typed("model", recipe.get("model", {}), dict)
    if isinstance(base, InpainterConfig):
        model = _changed(base, changes)
        if start_from and (model != base or recipe.get("afresh")):
            raise CamViGError("a trained inpainter cannot change: use its preset to start anew")
        return model, start_from, ()

    afresh = typed("afresh", recipe.get("afresh", []), tuple[str, ...])
    refuse_unknown(afresh, keys_of(base), "part")
    parts = [part for part in keys_of(base) if getattr(base, part)]
    afresh = tuple(part for part in parts if part in afresh or not start_from)
    if "transformer" in afresh:
        base = replace(base, transformer=_trainable(base.transformer, stages))
    model = _changed(base, changes)
    source = getattr(model.tokenizer, "source", "")
    if source and "tokenizer" in afresh and (file := located(source, home)).is_file():
        model = replace(model, tokenizer=replace(model.tokenizer, source=str(file)))
    if start_from:
        _check_fit(model, base, afresh, "anchored" in kinds)
    return model, start_from, afresh


def _start(
    name: str, home: Path, begun: BegunWith | None, is_inpainter: bool
) -> tuple[Path, Config]:
    """Return the file that `start_from` names, and its config.

    For a resumed run, "bundled" or a file that has gone means the run's own copy.
    """
    weights: Any = inpainter if is_inpainter else checkpoint
    file = weights.BUNDLED.resolve() if name == "bundled" else located(name, home)
    if begun and (name == "bundled" or not file.exists()):
        file = begun.file
        if not file.exists():
            return file, updated(_PRESETS[preset_of(begun.model)](), begun.model)
    return file, weights.load(file).config


def preset_of(model: Table) -> str:
    """Return the preset that has the keys of a whole [model] table."""
    for name, make in PRESETS.items():
        if "tokenizer" in model and model["tokenizer"].keys() <= {*keys_of(make().tokenizer)}:
            return name
    return "inpainter"


def _changed(base: Any, changes: Table) -> Any:
    """Apply the [model] table to a config, and refuse sizes that no machine could build."""
    with inside("[model]"):
        model = updated(base, changes)
        for key, value in flattened(model).items():
            least = 0 if key.endswith(("groups", "nearby", "smoothing", "widening")) else 1
            most = checkpoint.MOST_LAYERS if key.endswith(("layers", "blocks")) else MOST_CHANNELS
            for size in value if isinstance(value, list) else [value]:
                if isinstance(size, int) and not least <= size <= most:
                    raise CamViGError(f"{key} must be from {least} to {most}, not {size}")
    return model


def _trainable(config: TransformerConfig, stages: list[Table]) -> TransformerConfig:
    """Drop the inputs of a new transformer that these stages would leave untrained."""
    has_surroundings = any(stage.get("kind") == "surroundings" for stage in stages)
    has_living = any(stage.get("living_share") for stage in stages)
    trained = {"surroundings": has_surroundings, "features": has_living}
    photo = tuple(name for name in config.photo if trained.get(name, True))
    return replace(config, photo=photo, modes=config.modes if has_living else 1)


def _check_fit(
    model: ModelConfig, base: ModelConfig, afresh: tuple[str, ...], trains_depth: bool
) -> None:
    """Refuse changes to `base` that its trained weights could not follow."""
    for part in keys_of(base):
        if part not in afresh and getattr(base, part):
            ours, theirs = (flattened(getattr(each, part)) for each in (model, base))
            if any(ours[key] != theirs[key] for key in ours.keys() - _GROWABLE):
                raise CamViGError(
                    f'[model.{part}] does not fit its weights: add afresh = ["{part}"]'
                )
    if _transformer_inputs(model) != _transformer_inputs(base) and "transformer" not in afresh:
        raise CamViGError(
            "the transformer reads the cell_features, the cells, the mosaic and any backbone's "
            'features, which these keys change: add "transformer" to afresh'
        )
    backbones = {each.depth and each.depth.backbone for each in (model, base)}
    if len(backbones) > 1 and not trains_depth:
        raise CamViGError('another backbone needs a stage of kind = "anchored"')


def _transformer_inputs(model: ModelConfig) -> tuple[object, ...]:
    if not isinstance(tokenizer := model.tokenizer, AnchoredConfig):
        return ()
    features = model.feature_width * ("features" in model.transformer.photo)
    return model.cell_width, features, tokenizer.cells, tokenizer.mosaic
