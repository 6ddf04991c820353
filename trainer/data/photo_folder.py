"""A folder of real photos, with masks and cut-outs where there are any, split by a fixed seed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from camvig_core.errors import CamViGError
from camvig_core.image.raster import scaled
from camvig_core.io.photo import read_photo, to_bytes

SPLIT_SEED = 2026
"""It is fixed, so that no run ever trains on what another has set aside."""
ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
CROWD = 255
LONGEST_SIDE = 768
SMALLEST_CUTOUT = 6000
"""In pixels. Anything smaller is a blur once it is pasted."""


@dataclass(frozen=True)
class Cutout:
    pixels: np.ndarray
    """(h, w, 4) uint8, cropped to the thing."""
    cropped: bool = False
    """Whether its photo's lower border cut it off, so that it can only rise from that border."""


@dataclass(frozen=True)
class PhotoFolder:
    """A user's folder of photos, split into those to train on, hold out and set aside.

    Photos lie in `photos/`, or else in the folder itself. `masks/NAME.png` numbers the things in
    photo NAME, and `cutouts/` holds PNGs with alpha.
    """

    root: Path
    set_aside: int
    held_out: int

    def photos(self, held_out: bool) -> list[Path]:
        """Return one split's photos, in a fixed shuffled order. None is set aside."""
        rest = self._shuffled[self.set_aside :]
        count = min(self.held_out, max(1, len(rest) // 5))
        return rest[:count] if held_out else rest[count:]

    def files(self) -> list[Path]:
        beside = _pictures(self.root / "masks") + _pictures(self.root / "cutouts")
        return sorted(self._shuffled) + beside

    def check(self) -> None:
        if not self.root.is_dir():
            raise CamViGError(f"There is no folder {self.root}.")
        if len(self._shuffled) < self.set_aside + 2:
            raise CamViGError(
                f"{self.root} has {len(self._shuffled)} photos, and needs {self.set_aside + 2}: "
                "one to train on and one to hold out, beyond any set aside."
            )
        for file in [*self.photos(True), *self.photos(False)]:
            size = _opened(file).size
            if (mask := self._mask_of(file)).is_file() and _opened(mask).size != size:
                raise CamViGError(f"{mask} is not the size of its photo, {file.name}.")
        for file in _pictures(self.root / "cutouts"):
            if not _opened(file).has_transparency_data:
                raise CamViGError(f"{file} has no transparency, so it is no cut-out.")

    def read(self, file: Path) -> tuple[np.ndarray, np.ndarray]:
        """Return a photo's (H, W, 3) uint8 colours and its (H, W) mask, which is 0 off things."""
        photo = to_bytes(read_photo(file))
        things = np.zeros(photo.shape[:2], np.uint8)
        if (mask := self._mask_of(file)).is_file():
            things = _numbered(mask)
        scale = min(1.0, LONGEST_SIDE / max(things.shape))
        size = scaled((len(things), len(things.T)), scale)[::-1]
        return (
            cv2.resize(photo, size, interpolation=cv2.INTER_AREA),
            cv2.resize(things, size, interpolation=cv2.INTER_NEAREST_EXACT),
        )

    def cutouts(self, held_out: bool) -> list[Cutout]:
        """Return one split's cut-outs: the given ones, and the large things that have masks.

        A given one that is named NAME_... belongs to photo NAME's split. The others are trained on.
        """
        own = {file.stem for file in self.photos(held_out)}
        stems = {file.stem for file in self._shuffled}
        found = []
        for file in _pictures(self.root / "cutouts"):
            words = file.stem.split("_")
            origins = stems & {"_".join(words[: n + 1]) for n in range(len(words))}
            if origins <= own and (origins or not held_out):
                pixels = np.asarray(_opened(file).convert("RGBA"))
                if pixels[..., 3].max() > 127:
                    found.append(Cutout(_cropped(pixels)))
        for file in self.photos(held_out):
            if self._mask_of(file).is_file():
                found += _cut_out(*self.read(file))
        return found

    def _mask_of(self, file: Path) -> Path:
        return self.root / "masks" / f"{file.stem}.png"

    @cached_property
    def _shuffled(self) -> list[Path]:
        files = _pictures(self.root / "photos") or _pictures(self.root)
        return [files[n] for n in np.random.default_rng(SPLIT_SEED).permutation(len(files))]


def _pictures(folder: Path) -> list[Path]:
    files = (f for f in folder.glob("[!.]*") if f.suffix.lower() in ENDINGS)
    return sorted(files, key=lambda file: file.name)


def _opened(file: Path) -> Image.Image:
    try:
        return ImageOps.exif_transpose(Image.open(file))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CamViGError(f"Cannot read {file} as a picture.") from error


def _numbered(file: Path) -> np.ndarray:
    """Read a mask of any mode as (H, W) uint8, with one number for each thing."""
    image = _opened(file)
    if image.mode not in ("L", "P"):
        colours = np.asarray(image.convert("RGBA")).astype(np.int32)
        codes = np.asarray(image) if image.mode[0] == "I" else colours[..., :3] @ [1, 256, 65536]
        codes = codes * (colours[..., 3] > 127)
        numbers = np.searchsorted(np.union1d(codes, [0]), codes)
        return np.where(numbers < CROWD, numbers, 0).astype(np.uint8)
    things = np.asarray(image)
    # A plain black and white mask is one thing, and not a crowd.
    return np.where(things == CROWD, not (things % CROWD).any(), things).astype(np.uint8)


def _cut_out(photo: np.ndarray, things: np.ndarray) -> list[Cutout]:
    found = []
    for number in np.flatnonzero(np.bincount(things.ravel())[1:CROWD] >= SMALLEST_CUTOUT) + 1:
        mask = (things == number).astype(np.uint8)
        whole = cv2.connectedComponents(mask)[0] == 2
        if whole and not (mask[:3].any() or mask[:, :3].any() or mask[:, -3:].any()):
            # Drawn masks tend to take in a rim of background.
            alpha = 255 * cv2.erode(mask, np.ones((3, 3), np.uint8))
            if alpha.any():
                found.append(Cutout(_cropped(np.dstack([photo, alpha])), bool(mask[-10:].any())))
    return found


def _cropped(pixels: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((pixels[..., 3] > 127).astype(np.uint8))
    return pixels[y : y + height, x : x + width].copy()
