"""A command's files: finding its inputs, and keeping its outputs off them."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import CamViGError
from ..video_file import check_place
from ..video_reading import numbers_in_order

INPUT_OPTIONS = (
    "photo",
    "path",
    "depth",
    "subject_mask",
    "motion_mask",
    "overlay",
    "checkpoint",
    "depth_model",
)
_PICTURES = ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .png .ppm .tga .tif .tiff .webp"


def inputs_of(options: argparse.Namespace) -> list[str | Path | None]:
    return [getattr(options, name, None) for name in INPUT_OPTIONS]


def pictures_in(folder: Path) -> list[Path]:
    """Those that are not hidden, with room2 before room10."""
    try:
        files = [each for each in folder.iterdir() if each.suffix.lower() in _PICTURES.split()]
    except OSError as error:
        raise CamViGError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    shown = sorted(file for file in files if not file.name.startswith(".") and not file.is_dir())
    return sorted(shown, key=numbers_in_order)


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


def check_writable(file: Path) -> None:
    with writing(file):
        check_place(file, as_folder=False)


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None
