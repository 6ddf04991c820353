"""Reading camera files. Each format has a module, and this one chooses between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ...errors import CamViGError, warn
from ..limits import check_choice
from ..poses import fov_of
from . import cameractrl, chan, colmap, llff, native, nerfstudio, recammaster, splatting, transforms
from .records import WIDESCREEN, Lens, PosedView, Track
from .rigs import rig_cameras
from .text import read_json, read_table

__all__ = ["SAVE_FORMATS", "SUFFIXES", "Lens", "PosedView", "Track", "read_track", "read_views"]

SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".chan", ".npy", ".bin")
"""Endings of the files that may hold a path."""
SAVE_FORMATS = {"camvig": ".json", "cameractrl": ".txt", "nerfstudio": ".json", "chan": ".chan"}

_IN_A_FOLDER = ("transforms.json", "transforms_train.json")
_COLMAP_FOLDERS = ("sparse", "colmap/sparse")
_IN_A_FOLDER_LAST = (
    "poses_bounds.npy",
    "camera_path.json",
    "camera_extrinsics.json",
    "cameras.json",
)
_COLMAP_STEMS = ("cameras", "images", "points3d")
# The errors that a reader raises when a document has the wrong structure.
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    IndexError,
    RecursionError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def read_views(source: str | Path) -> list[PosedView]:
    """Read the posed photos of a transforms.json, COLMAP, LLFF or 3DGS capture."""
    with blaming(source):
        content = _read(Path(source), find_images=True)
        if isinstance(content, Track):
            raise CamViGError("It is a camera path, which names no photos.")
        return content


def read_track(
    source: str | Path, rotation_order: str | None, camera: str | int | None, aspect: float | None
) -> Track:
    """Read one camera's poses from any format, without opening the pictures that the file names."""
    content = _read(Path(source), False, rotation_order, camera, aspect)
    if isinstance(content, Track):
        return content
    settings: tuple[str, ...] = ()
    if cameras := rig_cameras(content):
        name, settings = str(camera or next(iter(cameras))).strip().lower(), ("camera",)
        check_choice("camera", name, cameras)
        content = cameras[name]
        if not camera:
            warn(
                f"{Path(source).absolute().name} is from a rig of {len(cameras)} cameras "
                f"({', '.join(cameras)}). Using {name}. For another, set the camera to its name."
            )
    poses = np.stack([view.world_from_camera for view in content])
    lenses = [view.lens for view in content if view.lens]
    if others := {lens.model for lens in lenses} - {"pinhole"}:
        warn(f"{Path(source).name} has a {min(others)} lens. Only its poses are used.")
    if others or len(lenses) < len(content):
        return Track(poses, settings=settings)
    return Track(poses, fov_of([lens.fx / lens.width for lens in lenses]), settings=settings)


def files_of_path(source: Path) -> list[Path]:
    """Return every file that reading a camera file, or a capture's folder, may open."""
    if not source.is_dir():
        model = colmap.model_files(source.parent) if source.stem.lower() in _COLMAP_STEMS else None
        return [source, *(model or ())]
    files = [source / name for name in (*_IN_A_FOLDER, *_IN_A_FOLDER_LAST)]
    for home in source, *(source / name for name in _COLMAP_FOLDERS):
        for folder in home, *colmap.numbered_folders(home):
            files += colmap.model_files(folder) or ()
    return list(filter(Path.is_file, files))


def format_for(file: str | Path) -> str:
    for name, suffix in SAVE_FORMATS.items():
        if Path(file).suffix.lower() == suffix:
            return name
    raise CamViGError(f"Cannot tell the format of {Path(file).name}. Use .json, .txt or .chan.")


@contextmanager
def blaming(source: str | Path) -> Iterator[None]:
    """Turn any error in reading `source` into a refusal of one line that names it."""
    remedies: tuple[str, ...] = ()
    try:
        with np.errstate(all="ignore"):  # NaN and infinity are refused later, by frame
            yield
        return
    except CamViGError as error:
        why, remedies = error.cause, error.remedies
    except OSError as error:
        why = f"{error.strerror or error}."
    except KeyError as error:
        why = f"It lacks the key {error}."
    except _MALFORMED as error:
        why = f"It is not laid out as its format requires ({error!s:.100})."
    name = Path(source).name or source
    raise CamViGError(" ".join(f"Cannot read {name}: {why}".split())[:400], *remedies)


def _read(
    source: Path,
    find_images: bool,
    rotation_order: str | None = None,
    camera: str | int | None = None,
    aspect: float | None = None,
) -> Track | list[PosedView]:
    if source.is_dir():
        source = _file_in(source)
    if not source.is_file():
        raise CamViGError("There is no such file or folder.")
    suffix = source.suffix.lower()
    if suffix in (".bin", ".txt") and source.stem.lower() in _COLMAP_STEMS:
        # cameras.txt is also a natural name for a CameraCtrl file.
        alone = source.name.lower() == "cameras.txt" and not colmap.model_files(source.parent)
        if not alone:
            return colmap.read(source.parent, find_images)
    if suffix == ".bin":  # ComfyUI names a second upload "images (1).bin"
        raise CamViGError("A COLMAP model is images.bin and cameras.bin, so named, in one folder.")
    if suffix == ".npy":
        return llff.read(source, find_images)
    with source.open("rb") as stream:
        opening = stream.read(256).lstrip(b"\xef\xbb\xbf \t\r\n")
    if suffix == ".json" or opening.startswith((b"{", b"[[")):
        return _parse_json(read_json(source), source.parent if find_images else None, camera)
    header, rows = read_table(source)
    if rows.shape[1] == cameractrl.COLUMNS:
        return cameractrl.parse(rows, aspect, header)
    # Other trajectory files have eight columns too, so a .chan is known by its name.
    if rows.shape[1] in chan.COLUMNS and ".chan" in source.name.lower():
        return chan.parse(rows, rotation_order, aspect or WIDESCREEN, header)
    raise CamViGError(
        f"Its rows have {rows.shape[1]} numbers. A CameraCtrl camera has 19, and one in a file "
        "named .chan has 7 or 8."
    )


def _candidates(folder: Path) -> Iterator[Path | None]:
    """Yield a capture's camera files, best first. This is lazy, because it may read a model."""
    yield from (folder / name for name in _IN_A_FOLDER)
    yield from (colmap.model_files(folder) or ())[1:]
    yield colmap.largest_model(folder)
    for name in _COLMAP_FOLDERS:
        yield colmap.largest_model(folder / name)
        yield from (colmap.model_files(folder / name) or ())[1:]
    yield from (folder / name for name in _IN_A_FOLDER_LAST)


def _file_in(folder: Path) -> Path:
    for file in _candidates(folder):
        if file and file.is_file():
            return file
    raise CamViGError(
        "The folder has no transforms.json, COLMAP model, poses_bounds.npy or cameras.json."
    )


def _parse_json(
    document: Any, folder: Path | None, camera: str | int | None
) -> Track | list[PosedView]:
    if isinstance(document, list) and document:
        if isinstance(document[0], dict):
            return (splatting if "position" in document[0] else transforms).parse(document, folder)
        return cameractrl.parse_motionctrl(document)
    if isinstance(document, dict):
        if document.get("format") == native.NAME:
            return native.parse(document)
        if "camera_path" in document:
            return nerfstudio.parse(document)
        if "frames" in document:
            return transforms.parse(document, folder)
        if recammaster.frame_keys(document):
            return recammaster.parse(document, camera)
    raise CamViGError(
        "It is not a CamViG, nerfstudio, transforms.json, 3DGS, MotionCtrl or ReCamMaster file."
    )
