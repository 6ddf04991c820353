"""Brings checkpoints of format 1 (CamViG 0.2.0) and format 2 (0.3.0) up to date as they are read.

In those formats the depth network was a part of the anchored tokenizer. It could also predict
edges and an embedding. Nothing reads those now, so their layers are dropped.
"""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from .depth.network import DepthConfig
from .transformer.migration import migrate_config, migrate_name

Table = dict[str, Any]

_FORMER_DEFAULTS: Table = {
    "backbone": "dinov2-small",
    "outputs": ["disparity"],
    "depth_grid": 28,
    "widening": 40,
    "cells": "summary",
    "mosaic": "fixed",
}
_DROPPED_OUTPUTS = ("edges", "embedding")
_DROPPED_LAYERS = ("depth.network.maps.edges.", "depth.network.embed.")
_FORMER_PREFIX = re.compile(r"^tokenizer\.(reader|depth_network)\.")


def upgraded_config(config: Mapping[str, Any], tokenizer: str) -> Table:
    """Return an old model config in today's form, with the defaults that it relied on written out.

    `tokenizer` is the kind of its tokenizer, "anchored" or "magvit".
    """
    parts = {**config, "transformer": migrate_config(config.get("transformer", {}))}
    if tokenizer != "anchored":
        return parts
    return parts | split_tokenizer(_FORMER_DEFAULTS | config.get("tokenizer", {}))


def split_tokenizer(keys: Mapping[str, Any]) -> Table:
    """Divide the keys of an old anchored tokenizer into today's "tokenizer" and "depth" tables."""
    depth = {each.name: keys[each.name] for each in fields(DepthConfig) if each.name in keys}
    if isinstance(depth.get("outputs"), list):
        depth["outputs"] = [name for name in depth["outputs"] if name not in _DROPPED_OUTPUTS]
    return {"tokenizer": {k: v for k, v in keys.items() if k not in depth}, "depth": depth}


def upgraded_name(name: str) -> str | None:
    """Return today's name for a weight of an old checkpoint, or None if its layer is dropped."""
    name = migrate_name(_FORMER_PREFIX.sub("depth.network.", name))
    return None if name.startswith(_DROPPED_LAYERS) else name
