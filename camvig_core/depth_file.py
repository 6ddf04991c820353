"""Depth maps on disk, with every bit that they store: pictures, EXR, and NumPy arrays."""

import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, UnidentifiedImageError
from torch import Tensor

from .errors import CamViGError
from .io.photo import (
    DEEP_MODES,
    check_pixels,
    decoder,
    opened,
    orientation_of,
    oriented,
    reading,
    upright,
)

SUFFIXES = (".png", ".tif", ".tiff", ".exr", ".npy", ".npz", ".jpg", ".jpeg", ".webp")


def read_depth(file: str | Path) -> Tensor:
    """(h, w) values as stored, turned as the file's own EXIF says."""
    readers = {".npy": _array, ".npz": _array, ".exr": _exr, ".tif": _tiff, ".tiff": _tiff}
    with reading("depth map", file):
        return to_depth(readers.get(Path(file).suffix.lower(), _picture)(Path(file)))


def to_depth(values: Tensor) -> Tensor:
    """(h, w) from (h, w) or a grey (h, w, channels) picture."""
    if values.ndim == 3 and 1 <= values.shape[2] <= 4:
        colours = values[..., : 3 if values.shape[2] >= 3 else 1]
        finite = colours.nan_to_num(0, 0, 0)
        # A false-colour map's brightness is not its depth. The margin is for JPEG noise.
        if (finite.amax(2) - finite.amin(2)).mean() > 0.05 * finite.abs().max():
            raise CamViGError("The depth map is in colour; give the greyscale version.")
        values = colours.amax(2)  # a mean would round a value that marks the sky
    if values.ndim != 2:
        raise CamViGError(f"A depth map's shape is (height, width), not {tuple(values.shape)}.")
    return values


def _picture(file: Path) -> Tensor:
    with opened("depth map", file) as image:
        # Pillow keeps only the top 8 bits of 16-bit colour, and of 16-bit grey with alpha.
        if image.format == "PNG" and image.mode in ("RGB", "RGBA", "LA"):
            return oriented(_by_opencv(file), orientation_of(image))
        return _by_pillow(image)


def _tiff(file: Path) -> Tensor:
    try:
        with Image.open(file) as image:
            check_pixels(*image.size)
            if image.mode not in ("RGB", "RGBA"):
                return _by_pillow(image)
    except UnidentifiedImageError:
        pass  # Pillow knows no floats but single grey ones
    return _by_opencv(file)  # which turns a TIFF itself


def _by_pillow(image: Image.Image) -> Tensor:
    image = upright(image)
    return _floats(np.asarray(image if image.mode in DEEP_MODES else image.convert("RGB")))


def _by_opencv(file: Path) -> Tensor:
    # From bytes, because on Windows OpenCV cannot open a name that is not ASCII.
    data = np.fromfile(file, np.uint8)
    values = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if values is None:
        raise ValueError("it is damaged, or stores its values in an unusual way")
    return _floats(values)


def _array(file: Path) -> Tensor:
    try:
        stored = np.load(file, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return _floats(stored.squeeze())
        with stored:
            return _floats(stored[_depth_among(stored.files, "arrays")].squeeze())
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(error) from None


def _exr(file: Path) -> Tensor:
    exr = decoder("OpenEXR", file)
    file.stat()  # for the system's words on a missing file
    try:
        for part in exr.File(str(file), header_only=True).parts:
            first, last = part.header["dataWindow"]
            check_pixels(*(int(side) for side in last - first + 1))
        parts = exr.File(str(file), separate_channels=True).parts
    except RuntimeError as error:
        raise ValueError(error) from None
    channels = {name: each.pixels for part in parts for name, each in part.channels.items()}
    channels.pop("A", None)
    if not channels:
        raise ValueError("it is damaged")
    if set(channels) == set("RGB"):
        return _floats(np.dstack(list(channels.values())))
    return _floats(channels[_depth_among(list(channels), "channels")])


def _depth_among(names: list[str], kind: str) -> str:
    """The only one, or the one named as renderers and depth estimators name it."""
    for likely in (
        names,
        [name for name in names if name.lower() in ("depth", "z")],
        [name for name in names if "depth" in name.lower().split(".")],  # ViewLayer.Depth.Z
    ):
        if len(likely) == 1:
            return likely[0]
    raise ValueError(f"of its {kind} ({', '.join(names)}), exactly one must be called depth or Z")


def _floats(values: np.ndarray) -> Tensor:
    if values.ndim >= 2:
        check_pixels(values.shape[1], values.shape[0])
    return torch.from_numpy(np.array(values, dtype=np.float32))
