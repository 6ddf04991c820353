"""Finding the files that a command reads, and keeping its outputs off them."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path

from ..camera.formats import files_of_path
from ..errors import CamViGError
from ..video_reading import files_of_video, numbers_in_order

PHOTO_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg"),
    *(".jpg", ".png", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
)


def pictures_in(folder: Path, suffixes: Iterable[str] = PHOTO_SUFFIXES) -> list[Path]:
    """Return a folder's pictures that are not hidden, with room2 before room10."""
    try:
        files = [each for each in folder.iterdir() if each.suffix.lower() in suffixes]
    except OSError as error:
        raise CamViGError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    shown = sorted(file for file in files if not file.name.startswith(".") and not file.is_dir())
    return sorted(shown, key=numbers_in_order)


def files_by_option(options: argparse.Namespace) -> dict[str, list[Path]]:
    """Return the files that each given option makes the command read, also within a folder."""
    given = {name: value for name in _FILES_OF if (value := getattr(options, name, None))}
    found = {name: _FILES_OF[name](Path(value)) for name, value in given.items()}
    regions = getattr(options, "motion_regions", None) or ()
    return found | {"motion_regions": [Path(file) for file, _ in regions]}


def inputs_of(options: argparse.Namespace) -> list[Path]:
    return [file for files in files_by_option(options).values() for file in files]


def check_distinct(inputs: Iterable[Path], outputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is an input or an earlier output, or a folder that holds one."""
    taken = {place for file in inputs for place in _places(file)}
    for output in filter(None, outputs):
        places = _places(Path(output))
        if places[0] in taken:
            raise CamViGError(f"Writing {output} would replace another of this command's files.")
        taken.update(places)


def _places(file: Path) -> list[object]:
    """Identify a file and each folder above it, however their names are spelled or linked."""
    # Path.resolve would raise on a loop of links, which reading or writing reports better.
    real = Path(os.path.realpath(file))
    return [_identity(each) for each in (real, *real.parents)]


def _identity(file: Path) -> object:
    try:
        found = file.stat()
    except OSError:
        return file
    return (found.st_dev, found.st_ino) if found.st_ino else file  # some network drives give 0


def _itself(file: Path) -> list[Path]:
    return [file]


def _model_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])


_FILES_OF = {
    **dict.fromkeys(("photo", "depth", "subject_mask", "motion_mask", "overlay"), _itself),
    **dict.fromkeys(("checkpoint", "inpainter"), _itself),
    "path": files_of_path,
    "video": files_of_video,
    "reference": files_of_video,
    "repainted": pictures_in,
    "depth_model": _model_files,
    "dino_folder": _model_files,
}
