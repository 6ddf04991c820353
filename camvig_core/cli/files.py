"""Keeping a command's outputs off its inputs."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import CamViGError


def check_distinct(inputs: list[Path | None], outputs: Sequence[Path | None]) -> None:
    taken = [file.resolve() for file in inputs if file]
    for output in filter(None, outputs):
        if any(file.is_relative_to(output.resolve()) for file in taken):
            raise CamViGError(f"Writing {output} would replace another of this command's files.")
        taken.append(output.resolve())
