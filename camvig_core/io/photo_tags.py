"""What a photo's metadata says: its orientation, its lens, its colour coding and its kind."""

import math
import re
from numbers import Real
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from ..errors import CamViGError

RAW_SUFFIXES = ".arw .cr2 .cr3 .dng .nef .nrw .orf .pef .raf .rw2 .srw".split()  # noqa: SIM905
WIDEST_PANORAMA = 120
"""Degrees. A panorama that spans fewer looks enough like a photo through a wide lens."""
FULL_FRAME_DIAGONAL = math.hypot(36, 24)
LARGE_SENSORS = (20, 70)
"""Diagonals in mm, from Four Thirds to medium format."""
_MM_IN_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_HEADER_BYTES = 1 << 16
# The primaries and the transfer function, in AVIF's colour box and in PNG's cICP chunk.
_COLOUR_CODES = {"AVIF": rb"colrnclx\0(.)\0(.)", "PNG": rb"\0\0\0\x04cICP(.)(.)"}
_TAG = ExifTags.Base


def orientation_of(image: Image.Image) -> int:
    """Return the EXIF orientation, 1 to 8, that turns what the sensor saw upright."""
    # pi-heif decodes a HEIC upright, and moves its tag to another key.
    tag = image.info.get("original_orientation") or image.getexif().get(_TAG.Orientation)
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def exif_fov(image: Image.Image, aspect: float) -> float | None:
    """Return the lens's horizontal field of view in degrees, or None if the EXIF does not give it.

    `aspect` is the upright photo's width over its height.
    """
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    focal, diagonal = _number(tags, _TAG.FocalLengthIn35mmFilm), FULL_FRAME_DIAGONAL
    if not focal:
        # Canon gives the sensor's pixel density instead. An editor that shrinks the photo leaves
        # that density wrong, and the sensor then comes out too small to be believed.
        pixels = math.hypot(_number(tags, _TAG.ExifImageWidth), _number(tags, _TAG.ExifImageHeight))
        density = _number(tags, _TAG.FocalPlaneXResolution) or math.inf
        diagonal = pixels / density * _MM_IN_UNIT.get(tags.get(_TAG.FocalPlaneResolutionUnit, 2), 0)
        focal = _number(tags, _TAG.FocalLength) * (LARGE_SENSORS[0] < diagonal < LARGE_SENSORS[1])
    # Beyond these focal lengths, the tag is a placeholder such as 0 or 65535.
    if not 8 <= focal * FULL_FRAME_DIAGONAL / (diagonal or 1) <= 2000:
        return None
    width = diagonal * aspect / math.hypot(aspect, 1)
    return round(math.degrees(2 * math.atan(width / 2 / focal)), 1)


def colour_codes(image: Image.Image) -> tuple[int, int]:
    """Return the ITU-T H.273 codes of the transfer function and the primaries; 2 is unknown."""
    # Pillow drops these codes, and forgets its file once it has decoded it. So they are read from
    # the header, and kept in the image under the key that pi-heif uses.
    pattern, file = _COLOUR_CODES.get(image.format or ""), getattr(image, "fp", None)
    if pattern and file:
        position, _ = file.tell(), file.seek(0)
        if found := re.search(pattern, file.read(_HEADER_BYTES), re.DOTALL):
            codes = {"color_primaries": ord(found[1]), "transfer_characteristics": ord(found[2])}
            image.info["nclx_profile"] = codes
        file.seek(position)
    codes = image.info.get("nclx_profile") or {}
    return codes.get("transfer_characteristics", 2), codes.get("color_primaries", 2)


def refuse_raw_name(file: str | Path) -> None:
    if Path(file).suffix.lower() in RAW_SUFFIXES:
        raise CamViGError(f"{file} is a camera's raw file. Develop it, and save it as JPEG or PNG.")


def refuse_other_kinds(image: Image.Image, name: str | Path = "The photo") -> None:
    """Refuse a picture that Pillow would decode without complaint, but not as the user sees it."""
    # Bit 0 marks a smaller copy of another image. Most raw formats are TIFFs that start with one.
    if image.format == "TIFF" and int(_number(image.getexif(), _TAG.NewSubfileType)) & 1:
        raise CamViGError(
            f"{name} starts with a thumbnail, as a camera's raw file does. Develop it, and save "
            "it as JPEG or PNG."
        )
    if (degrees := _panorama_degrees(image)) > WIDEST_PANORAMA:
        raise CamViGError(
            f"{name} is a {degrees:.0f}° panorama or photo sphere, not a view through a lens. "
            "Save one view of it from a panorama viewer."
        )


def _panorama_degrees(image: Image.Image) -> float:
    """Return the width of a picture that has Google's photo sphere metadata, or else 0."""
    xmp = image.info.get("xmp") or b""
    text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    tags = dict(re.findall(r"GPano:(\w+)(?:\s*=\s*[\"']|>)\s*(\w+)", text))
    if tags.get("ProjectionType") not in ("equirectangular", "cylindrical"):
        return 0
    whole, width, height = (
        float(value) if (value := tags.get(f"{name}Pixels", "")).isdecimal() else 0
        for name in ("FullPanoWidth", "CroppedAreaImageWidth", "CroppedAreaImageHeight")
    )
    degrees, aspect = (360 * width / whole, width / height) if whole * width * height else (360, 2)
    # Editors keep the metadata when they crop. The picture then has another shape.
    return degrees if abs(image.width / image.height / aspect - 1) < 0.02 else 0


def _number(tags: Any, tag: int) -> float:
    """Return a tag's value, or 0 if it is missing or is not a positive number."""
    value = tags.get(tag)
    return float(value) if isinstance(value, Real) and float(value) > 0 else 0.0
