"""Reading photos of any format as upright sRGB tensors, and choosing a video's size for one."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ..errors import CamViGError
from ..image.hdr import HLG, PQ, srgb_from_hdr
from .atomic import replacing
from .outputs import writing
from .photo_tags import colour_codes, refuse_other_kinds, refuse_raw_name

MAX_PHOTO_PIXELS = 150_000_000
DEFAULT_LONG_SIDE = 1280
LOWEST_VALUE, HIGHEST_VALUE = -0.5, 2
"""Upscalers and decoders overshoot 0..1 a little; 0..255 or -1..1 is another convention."""
_LIMIT = f"the limit of {MAX_PHOTO_PIXELS // 10**6} megapixels"
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")
_JPEG_END = b"\xff\xd9"


def read_photo(file: str | Path, alpha: bool = False) -> Tensor:
    """Read a photo as (H, W, 3) sRGB in 0..1, or as (H, W, 4) with `alpha`."""
    with opened("photo", file) as image:
        return to_tensor(image, alpha)


def to_tensor(photo: Image.Image | Tensor, alpha: bool = False, compact: bool = False) -> Tensor:
    """Return a photo as upright (H, W, 3) float32 in 0..1, with any transparency laid over white.

    With `alpha`, the result is (H, W, 4) and keeps the transparency. A given tensor is (H, W) or
    (H, W, 1 to 4), and either uint8 or floats in 0..1. With `compact`, a photo stays uint8 if it
    needs no other change, which takes a quarter of the memory.
    """
    if isinstance(photo, Image.Image):
        check_pixels(*photo.size)
        refuse_other_kinds(photo)
        photo = _srgb_pixels(photo)
    elif not isinstance(photo, Tensor):
        raise CamViGError(f"A photo is a PIL image or a tensor, not {type(photo).__name__}.")
    if photo.ndim == 2:
        photo = photo[..., None]
    if photo.ndim != 3 or not 1 <= photo.shape[2] <= 4:
        raise CamViGError(f"A photo's shape is (height, width, 3), not {tuple(photo.shape)}.")
    check_pixels(photo.shape[1], photo.shape[0])
    if compact and photo.dtype == torch.uint8 and photo.shape[2] == 3 + alpha:
        return photo.contiguous()
    pixels = photo.float().div_(255) if photo.dtype == torch.uint8 else _unit_range(photo.float())
    transparent = pixels.shape[2] in (2, 4)
    if alpha:
        opacity = pixels[..., -1:] if transparent else torch.ones_like(pixels[..., :1])
        return torch.dstack(
            [pixels[..., : pixels.shape[2] - transparent].expand(-1, -1, 3), opacity]
        )
    if transparent:
        pixels = 1 - (1 - pixels[..., :-1]) * pixels[..., -1:]
    return pixels.expand(-1, -1, 3).contiguous()


def to_bytes(pixels: Tensor) -> np.ndarray:
    """Return a picture as a uint8 array. It may be given as uint8, or as floats in 0..1."""
    if pixels.dtype != torch.uint8:
        pixels = (pixels.clamp(0, 1) * 255).round().byte()
    return pixels.cpu().contiguous().numpy()


def write_picture(file: str | Path, pixels: Tensor) -> None:
    """Write (H, W) or (H, W, 3) pixels in the format that the file's ending names."""
    with writing(file, ValueError), replacing(file) as draft:
        Image.fromarray(to_bytes(pixels)).save(draft)


def default_size(width: float, height: float) -> tuple[int, int]:
    """Return a photo's size, shrunk to at most 1280 and made even so that every player takes it."""
    scale = min(1.0, DEFAULT_LONG_SIDE / max(width, height))
    return _even(width * scale), _even(height * scale)


def largest_part(width: int, height: int, aspect: float | None) -> tuple[float, float]:
    """Return the width and height of the largest crop that has the given aspect."""
    return (min(width, height * aspect), min(height, width / aspect)) if aspect else (width, height)


def video_size(
    photo_width: int,
    photo_height: int,
    width: int = 0,
    height: int = 0,
    aspect: float | None = None,
) -> tuple[int, int]:
    """Return a video's size. A side that is left at 0 follows from `aspect`, or the photo's."""
    if not width and not height:
        return default_size(*largest_part(photo_width, photo_height, aspect))
    aspect = aspect or photo_width / photo_height
    return width or _even(height * aspect), height or _even(width / aspect)


def oriented(pixels: Tensor, orientation: int) -> Tensor:
    """Turn an (H, W, ...) picture upright, given its EXIF orientation."""
    mirrored_axes = [(), (1,), (0, 1), (0,)][(orientation - 1) % 4]
    return (pixels.transpose(0, 1) if orientation > 4 else pixels).flip(mirrored_axes).contiguous()


@contextmanager
def opened(kind: str, file: str | Path) -> Iterator[Image.Image]:
    """Open a picture without decoding it. `kind` says what it is for, in any refusal."""
    refuse_raw_name(file)
    with reading(kind, file), Path(file).open("rb") as handle:
        heic = handle.read(12)[4:] in _HEIC_BRANDS
        handle.seek(0)
        if heic:
            # We do not register pi-heif's plugin, because that would change Pillow for everyone.
            with importing_decoder(file):
                from pi_heif import HeifImageFile
        image = HeifImageFile(handle) if heic else Image.open(handle)
        check_pixels(*image.size)
        refuse_other_kinds(image, file)
        yield image


def upright(image: Image.Image) -> Image.Image:
    """Decode a picture, and turn it as its EXIF says."""
    undecoded = getattr(image, "tile", None) and getattr(image, "fp", None)
    if undecoded and image.format == "TIFF":
        # Given a file's name, Pillow maps a turned TIFF into memory with its sides swapped.
        page, image = image.tell(), Image.open(undecoded)
        image.seek(page)
    try:
        image.load()
    except OSError:
        if not (undecoded and image.format == "JPEG" and (ended := _with_end_marker(undecoded))):
            raise
        image = ended
    return ImageOps.exif_transpose(image)


@contextmanager
def importing_decoder(file: str | Path) -> Iterator[None]:
    """Wrap the import of a decoder that our package depends on, but ComfyUI does not install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CamViGError(f"To read {file}, run `pip install {error.name}`.") from None


@contextmanager
def reading(kind: str, file: str | Path) -> Iterator[None]:
    """Turn the errors that a missing or damaged file raises into a refusal."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of big photos and odd EXIF
            yield
    except CamViGError:
        raise
    except UnidentifiedImageError:
        raise CamViGError(
            f"The {kind} {file} is not in a format that can be read; save it as PNG or JPEG."
        ) from None
    except Image.DecompressionBombError:
        raise CamViGError(f"The {kind} {file} is over {_LIMIT}; scale it down.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's, for a damaged file
        reason = getattr(error, "strerror", None) or error
        raise CamViGError(f"Cannot read the {kind} {file}: {reason}.") from None


def check_pixels(width: int, height: int) -> None:
    if width * height == 0:
        raise CamViGError(f"A picture of {width}x{height} has no pixels.")
    if width * height > MAX_PHOTO_PIXELS:
        raise CamViGError(f"A picture of {width}x{height} is over {_LIMIT}; scale it down.")


def _with_end_marker(jpeg: IO[bytes]) -> Image.Image | None:
    """Decode a JPEG that lacks only its end marker. Return None if part of its picture is lost.

    The file is completed with two different fillers. If both give one picture, neither shows.
    """
    jpeg.seek(0)
    data = jpeg.read()
    one, other = (
        Image.open(io.BytesIO(data + 64 * filler + _JPEG_END)) for filler in (b"\x00", b"\xaa")
    )
    return one if one.tobytes() == other.tobytes() else None


def _even(side: float) -> int:
    return max(2, round(side) // 2 * 2)


def _unit_range(pixels: Tensor) -> Tensor:
    low, high = torch.aminmax(pixels)
    if not LOWEST_VALUE <= low <= high <= HIGHEST_VALUE:
        raise CamViGError(f"A photo's values lie in 0..1, not {low:g}..{high:g}.")
    return pixels if low >= 0 and high <= 1 else pixels.clamp(0, 1)


def _srgb_pixels(image: Image.Image) -> Tensor:
    """Return upright (H, W, 3 or 4) uint8 sRGB, or (H, W) floats for greys of over 8 bits."""
    (transfer, primaries), image = colour_codes(image), upright(image)
    if image.mode in DEEP_MODES:
        grey = torch.from_numpy(np.array(image, dtype=np.float32))
        return grey if image.mode == "F" else grey / 65535
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if transfer in (PQ, HLG):
        pixels = np.array(image.convert(mode))
        pixels[..., :3] = srgb_from_hdr(pixels[..., :3], transfer, primaries)
        return torch.from_numpy(pixels)
    if image.mode == "LAB":
        return _converted(image, ImageCms.createProfile("LAB"), mode)
    if image.mode in (mode, "CMYK") and (profile := image.info.get("icc_profile")):
        # Viewers show a photo whose profile is broken as if it had none, and so do we.
        with suppress(ImageCms.PyCMSError):
            return _converted(image, io.BytesIO(profile), mode)
    return torch.from_numpy(np.array(image.convert(mode)))


def _converted(image: Image.Image, profile: Any, mode: str) -> Tensor:
    srgb = ImageCms.createProfile("sRGB")
    transform = ImageCms.buildTransform(profile, srgb, image.mode, mode)
    return torch.from_numpy(np.array(ImageCms.applyTransform(image, transform)))
