"""COLMAP models, text and binary: world-to-camera quaternions, OpenCV axes.

Both kinds are streamed, because the feature points that we skip can run to gigabytes.
"""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import CamViGError, warn
from ..limits import MAX_FRAMES, check_frames
from ..poses import (
    assemble,
    inverted,
    naming_photos,
    refuse_frames,
    refuse_wild_numbers,
    without_false_travel,
)
from .records import Lens, PosedView, find_image, find_photos, natural_order
from .text import LONGEST_ROW, is_number, parse_numbers, read_lines

# The parameters of each camera model that OpenCV also has.
_PARAMETERS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
}
_MODEL_NAMES = dict(zip((0, 1, 2, 3, 4, 5, 6, 8, 9), _PARAMETERS, strict=True))
# The number of parameters of every model, by its id in binary files.
_PARAMETER_COUNTS = (3, 4, 4, 5, 8, 8, 12, 5, 4, 5, 12, 16, 4, 5, 3, 4, 6, 2)
_SEPARATORS = re.compile(r"[,;\s]+")


class _Image(NamedTuple):
    name: str
    camera: float
    pose: Sequence[float]
    """qw qx qy qz tx ty tz."""


def model_files(folder: Path) -> tuple[Path, Path] | None:
    """Return a folder's cameras and images files, or None. Binary files come first."""
    files = {file.name.lower(): file for file in folder.glob("[CcIi]*") if file.is_file()}
    for suffix in ("bin", "txt"):
        cameras, images = files.get(f"cameras.{suffix}"), files.get(f"images.{suffix}")
        if cameras and images:
            return cameras, images
    return None


def numbered_folders(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.glob("[0-9]*")) if entry.name.isdigit()]


def largest_model(folder: Path) -> Path | None:
    """Return the images file of the largest model in the subfolders `0`, `1` and so on.

    COLMAP numbers its models as it finds them, and the first is often a false start.
    """
    files = [images for _, images in filter(None, map(model_files, numbered_folders(folder)))]
    if len(files) < 2:
        return next(iter(files), None)
    counts = {file: sum(1 for _ in _images(file)) for file in files}
    largest = max(files, key=counts.__getitem__)
    warn(
        f"{folder} has {len(files)} COLMAP models. Using {largest.parent.name}, the largest, with "
        f"{counts[largest]} images. For another, name its folder."
    )
    return largest


def read(folder: Path, find_images: bool) -> list[PosedView]:
    files = model_files(folder)
    if files is None:
        raise CamViGError("A COLMAP model needs both its cameras and its images file.")
    binary = files[0].suffix.lower() == ".bin"
    cameras = (_binary_cameras if binary else _text_cameras)(files[0])
    lenses = dict(islice(cameras, MAX_FRAMES))
    images = list(_images(files[1]))
    if not images:
        raise CamViGError("The model lists no images.")
    check_frames(len(images))
    images.sort(key=lambda image: natural_order(image.name))
    with naming_photos([image.name for image in images]):
        refuse_frames(
            np.array([image.camera not in lenses for image in images]), "has no listed lens"
        )

        stored = np.array([image.pose for image in images])
        refuse_wild_numbers(stored)
        lengths = np.linalg.norm(stored[:, :4], axis=1)
        refuse_frames(
            np.abs(lengths - 1) > 0.1, "is not a rigid pose: its quaternion's length is not 1"
        )
    rotations = Rotation.from_quat(stored[:, [1, 2, 3, 0]]).as_matrix()
    poses = without_false_travel(inverted(assemble(rotations, stored[:, 4:])), np.ptp(lengths))

    names = [image.name for image in images]
    photos = find_photos(folder, names) if find_images else [None] * len(names)
    return [
        PosedView(name, pose, lenses[camera], photo, mask_file=photo and _mask(photo, name))
        for (name, camera, _), pose, photo in zip(images, poses, photos, strict=True)
    ]


def _mask(photo: Path, name: str) -> Path | None:
    """Return the mask of images/a.jpg: COLMAP's masks/a.jpg.png, or nerfstudio's masks/a.png."""
    name = name.replace("\\", "/")
    folder = photo.absolute().parents[: name.count("/") + 2][-1] / "masks"
    return find_image(folder, name) or find_image(folder, name.removesuffix(photo.suffix))


def _images(file: Path) -> Iterator[_Image]:
    reader = _binary_images if file.suffix.lower() == ".bin" else _text_images
    return islice(reader(file), MAX_FRAMES + 1)


def _lens(model: str, width: float, height: float, parameters: Sequence[float]) -> Lens:
    if model not in _PARAMETERS:
        return Lens(width, height, width, width, width / 2, height / 2, model=model)
    names = _PARAMETERS[model].split()
    if len(parameters) != len(names):
        raise CamViGError(f"A {model} camera has {len(names)} parameters, not {len(parameters)}.")
    value = dict(zip(names, parameters, strict=True))
    fx, fy = (value["f"],) * 2 if "f" in value else (value["fx"], value["fy"])
    distortion = tuple(parameters[names.index("cy") + 1 :])
    distortion += (0.0,) * (4 - len(distortion))
    kind = "fisheye" if "FISHEYE" in model else "pinhole"
    return Lens(width, height, fx, fy, value["cx"], value["cy"], distortion, kind)


def _text_cameras(file: Path) -> Iterator[tuple[float, Lens]]:
    for number, line in read_lines(file):
        fields = _SEPARATORS.split(line[:LONGEST_ROW].strip(",;"))
        if len(fields) < 5:
            raise CamViGError(f"Line {number} of {file.name} is too short for a camera.")
        camera, width, height, *parameters = parse_numbers([fields[0], *fields[2:]], number)
        yield camera, _lens(fields[1].upper(), width, height, parameters)


def _text_images(file: Path) -> Iterator[_Image]:
    points_may_follow = False
    for number, line in read_lines(file):
        fields = _SEPARATORS.split(line.strip(",;"), maxsplit=9)
        # An image's second line may be empty, and editors drop those, so lines are told apart by
        # shape: points come as x, y and a whole id, and never end in a file name.
        last = _SEPARATORS.split(fields[-1][-64:])[-1]
        triples = len(fields) % 3 == 0 or (len(fields) == 10 and last != fields[-1])
        if points_may_follow and triples and is_number(last) and "." not in fields[2] + last:
            points_may_follow = False
            continue
        if len(fields) < 10:
            raise CamViGError(f"Line {number} of {file.name} is too short for an image.")
        _, *pose, camera = parse_numbers(fields[:9], number)
        yield _Image(fields[9].strip('"')[:LONGEST_ROW], camera, pose)
        points_may_follow = True


def _unpack(stream: BinaryIO, layout: str) -> tuple[Any, ...]:
    data = stream.read(size := struct.calcsize(f"<{layout}"))
    if len(data) < size:
        raise CamViGError(f"{Path(stream.name).name} is cut short, or is not COLMAP's.")
    return struct.unpack(f"<{layout}", data)


def _binary_cameras(file: Path) -> Iterator[tuple[float, Lens]]:
    with file.open("rb") as stream:
        for _ in range(_unpack(stream, "Q")[0]):
            camera, model, width, height = _unpack(stream, "IIQQ")
            if model >= len(_PARAMETER_COUNTS):
                raise CamViGError(f"{file.name} has an unknown camera model, number {model}.")
            parameters = _unpack(stream, f"{_PARAMETER_COUNTS[model]}d")
            name = _MODEL_NAMES.get(model, f"COLMAP model {model}")
            yield camera, _lens(name, width, height, parameters)


def _binary_images(file: Path) -> Iterator[_Image]:
    length = file.stat().st_size
    with file.open("rb") as stream:
        for _ in range(_unpack(stream, "Q")[0]):
            *pose, camera = _unpack(stream, "I7dI")[1:]
            start = stream.tell()
            name, end, _rest = stream.read(LONGEST_ROW).partition(b"\0")
            stream.seek(start + len(name) + 1)
            point_bytes = 24 * _unpack(stream, "Q")[0]
            if not end or stream.tell() + point_bytes > length:
                raise CamViGError(f"{file.name} is cut short, or is not COLMAP's.")
            stream.seek(point_bytes, os.SEEK_CUR)
            yield _Image(name.decode(errors="replace"), camera, pose)
