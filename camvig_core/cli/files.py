"""Keeping a command's outputs off its inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import CamViGError


def check_distinct(
    inputs: Sequence[str | Path | None], outputs: Sequence[str | Path | None]
) -> None:
    # Not Path.resolve, which raises on a loop of links that reading or writing would name better.
    taken = [Path(os.path.realpath(file)) for file in inputs if file]
    for output in filter(None, outputs):
        place = Path(os.path.realpath(output))
        if any(file.is_relative_to(place) for file in taken):
            raise CamViGError(f"Writing {output} would replace another of this command's files.")
        taken.append(place)
