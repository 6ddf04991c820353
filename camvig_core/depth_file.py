"""Reading depth maps at their full precision, from pictures, EXR, HEIC and NumPy files."""

import zipfile
import zlib
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import torch
from PIL import Image, UnidentifiedImageError
from torch import Tensor

from .errors import CamViGError
from .io.photo import (
    DEEP_MODES,
    check_pixels,
    importing_decoder,
    opened,
    oriented,
    reading,
    upright,
)
from .io.photo_tags import orientation_of

SUFFIXES = (".png", ".tif", ".tiff", ".exr", ".npy", ".npz", ".jpg", ".jpeg", ".webp", ".heic")


def read_depth(file: str | Path) -> Tensor:
    """Return a depth map's (h, w) values as they are stored, turned as its own EXIF says."""
    readers = {".npy": _array, ".npz": _array, ".exr": _exr, ".tif": _tiff, ".tiff": _tiff}
    with reading("depth map", file):
        return to_depth(readers.get(Path(file).suffix.lower(), _picture)(Path(file)))


def to_depth(values: Tensor) -> Tensor:
    """Return (h, w) values from (h, w), or from a picture that is grey or has only red."""
    _check_shape(tuple(values.shape))
    if values.ndim == 2:
        return values
    colours = values[..., : 3 if values.shape[2] >= 3 else 1]
    finite = colours.nan_to_num(0, 0, 0)
    # Game engines write depth to the red channel. Lossy formats leak a little into the others.
    if finite[..., 1:].abs().sum() <= 0.1 * finite[..., 0].abs().sum():
        return colours[..., 0].contiguous()
    # A false-colour map's brightness is not its depth. The margin is for JPEG noise.
    if (finite.amax(2) - finite.amin(2)).mean() > 0.05 * finite.abs().max():
        raise CamViGError("The depth map is in colour; give the greyscale version.")
    return colours.amax(2)  # a mean would round a value that marks the sky


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 and not (len(shape) == 3 and 1 <= shape[2] <= 4):
        raise CamViGError(f"A depth map's shape is (height, width), not {shape}.")
    check_pixels(shape[1], shape[0])


def _picture(file: Path) -> Tensor:
    with opened("depth map", file) as image:
        if image.format == "HEIF":
            if not (embedded := image.info.get("depth_images")):
                raise CamViGError(f"{file} holds no depth map. Phones add one in portrait mode.")
            return _floats(np.asarray(embedded[0]))
        if image.mode == "RGB" and (
            image.format == "MPO" or "GDepth" in str(image.info.get("xmp"))
        ):
            raise CamViGError(f"{file} is a photo. A depth map within one is read only from HEIC.")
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
        pass  # Pillow reads float TIFFs only if they have one channel
    return _by_opencv(file)  # OpenCV applies a TIFF's orientation itself


def _by_pillow(image: Image.Image) -> Tensor:
    image = upright(image)
    return _floats(np.asarray(image if image.mode in DEEP_MODES else image.convert("RGB")))


def _by_opencv(file: Path) -> Tensor:
    # We decode from bytes, because on Windows OpenCV cannot open a name that is not ASCII.
    data = np.fromfile(file, np.uint8)
    values = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if values is None:
        raise ValueError("it is damaged, or stores its values in an unusual way")
    return _floats(values[..., 2::-1] if values.ndim == 3 else values)  # OpenCV's order is BGR


def _array(file: Path) -> Tensor:
    with file.open("rb") as stream:
        if stream.read(2) != b"PK":
            return _stored_array(stream)
    try:
        with zipfile.ZipFile(file) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            with archive.open(members[_depth_among(list(members), "arrays")]) as member:
                return _stored_array(member)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(error) from None


def _stored_array(stream: IO[bytes]) -> Tensor:
    """Read one array in NumPy's format. Its header is checked first, since it may be huge."""
    npy = np.lib.format
    stream.seek(0)
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds values of type {dtype}, not numbers")
    _check_shape(tuple(side for side in shape if side != 1))
    stream.seek(0)
    return _floats(npy.read_array(stream).squeeze())


def _exr(file: Path) -> Tensor:
    with importing_decoder(file):
        import OpenEXR as exr
    file.stat()  # so that a missing file gets the system's own message
    try:
        for part in exr.File(str(file), header_only=True).parts:
            first, last = part.header["dataWindow"]
            check_pixels(*(int(side) for side in last - first + 1))
        parts = exr.File(str(file), separate_channels=True).parts
    except RuntimeError as error:
        raise ValueError(error) from None
    # The colour channels of one layer, such as Depth.R and Depth.G, make one picture.
    pictures: dict[str, list[np.ndarray]] = {}
    channels = {name: each.pixels for part in parts for name, each in part.channels.items()}
    for name in sorted(channels, reverse=True):  # R, G, B
        layer, _, channel = name.rpartition(".")
        if channel != "A":
            key = (layer or "RGB") if channel in ("R", "G", "B") else name
            pictures.setdefault(key, []).append(channels[name])
    if not pictures:
        raise ValueError("it is damaged")
    return _floats(np.dstack(pictures[_depth_among(list(pictures), "layers")]))


def _depth_among(names: list[str], kind: str) -> str:
    """Choose the only name, or else the one that renderers and depth models give to depth."""
    for likely in (
        names,
        [name for name in names if name.lower() in ("depth", "z")],
        [name for name in names if "depth" in name.lower().split(".")],  # ViewLayer.Depth.Z
        [name for name in names if name.lower().endswith("depth")],  # FinalImageWorldDepth
    ):
        if len(likely) == 1:
            return likely[0]
    raise ValueError(f"of its {kind} ({', '.join(names)}), exactly one must be called depth or Z")


def _floats(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float32))
