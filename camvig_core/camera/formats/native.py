"""Our own JSON: poses, lenses and units, just as a path holds them."""

import json
from typing import Any

import numpy as np

from ...errors import CamViGError
from ..limits import check_choice
from ..reframing import Reframing
from .records import Track
from .text import number_at, stack_matrices

NAME = "camvig-camera-path"
VERSION = 2
"""Version 2 added the reframing. A path that has none is still written as version 1."""


def parse(document: dict[str, Any]) -> Track:
    if (version := float(document["version"])) not in (1, VERSION):
        raise CamViGError(
            f"It is a version {version:g} path, and this CamViG reads versions "
            f"1 and {VERSION}. Update CamViG."
        )
    check_choice("unit", units := str(document["units"]).strip().lower(), ("photo", "file"))
    frames = document["frames"]
    poses = stack_matrices([frame["camera_to_world"] for frame in frames])
    fov = np.array([number_at(frame, "fov") for frame in frames])
    reframing = None
    if version > 1:
        shift = np.array([frame.get("shift", (0, 0)) for frame in frames], float)
        middle, aspect = document.get("photo_frame", 0), document.get("aspect")
        reframing = Reframing(float(document["photo_fov"]), shift, middle, aspect)
    return Track(poses, fov, units == "file", reframing=reframing)


def dump(track: Track) -> str:
    """Return the JSON with one frame a line, so that it can be edited and compared."""
    head = {"format": NAME, "version": 1, "units": "file" if track.file_units else "photo"}
    columns = {"camera_to_world": _short(track.world_from_camera[:, :3]), "fov": _short(track.fov)}
    if own := track.reframing:
        head |= {"version": VERSION, "photo_frame": own.photo_frame}
        head |= {"photo_fov": _short(own.photo_fov), "aspect": own.aspect}
        columns["shift"] = _short(own.shift)
    rows = zip(*columns.values(), strict=True)
    frames = ",\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
    return f'{json.dumps(head)[:-1]}, "frames": [\n{frames}\n]}}\n'


def _short(values: Any) -> Any:
    """Return the values with the fewest digits that still give the same float32."""
    return (np.asarray(values, np.float32).astype(str).astype(float) + 0.0).tolist()
