"""Brings a transformer stored by CamViG 0.2.0 or 0.3.0 up to date as it is read."""

import re
from collections.abc import Mapping
from typing import Any

_FORMER_DEFAULTS = {"camera": ["prefix", "steering"], "photo": ["prefix", "aligned"], "modes": 1}
_RENAMED = {
    "marks": "special_tokens",
    "cell_places": "spatial_embedding",
    "frame_places": "temporal_embedding",
    "span_embedding": "film",
    "last_token": "previous_token",
    "camera_embedding": "camera_prefix.linear",
    "camera_places": "camera_prefix.positional_embedding",
    "camera_gains": "camera_prefix.positional_scale",
}
_FORMER_NAME = re.compile(rf"(?<=\btransformer\.)({'|'.join(_RENAMED)})\b")


def migrate_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return an old transformer config with the defaults that it relied on written out."""
    return _FORMER_DEFAULTS | dict(stored)


def migrate_name(name: str) -> str:
    """Return today's name for a stored weight. Names that are up to date pass unchanged."""
    return _FORMER_NAME.sub(lambda found: _RENAMED[found[0]], name)
