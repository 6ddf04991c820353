"""The unit of `amount` for each move and preset. The page shows it beside the widget."""

from ...camvig_core.camera.moves import MOVES
from ...camvig_core.shots.presets import PRESETS

_UNITS = {
    "travel": "depths",
    "turn": "degrees",
    "orbit": "degrees",
    "zoom": "ratio",
    "dolly_zoom": "ratio",
}
MOVE_UNITS = {name: _UNITS[move.kind] for name, move in MOVES.items()}
PRESET_UNITS = {name: MOVE_UNITS[next(iter(preset.moves))] for name, preset in PRESETS.items()}
