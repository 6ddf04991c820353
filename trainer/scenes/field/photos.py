"""Reads and checks a capture's photos and masks, and finds the ray through each pixel."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from camvig_core.camera.formats import Lens, PosedView, read_views
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pixel_centres

FEWEST_PHOTOS = 4
OUTLIER_DISTANCE = 100
"""A camera is refused if it is this many times as far from the centre as the median one is."""
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_QUARTER_TURNS = {3: 2, 4: 2, 5: 1, 6: 1, 7: 3, 8: 3}
"""By EXIF orientation: the clockwise turns that bring the top of the scene to the top."""


@dataclass(frozen=True)
class PosedPhoto:
    rgba: np.ndarray
    """(H, W, 4) uint8: the colour over white, and its opacity."""
    rays: np.ndarray
    """(H, W, 3) float32 unit directions in the camera's frame, with lens distortion undone."""
    world_from_camera: np.ndarray
    """(4, 4), OpenCV axes."""
    valid: np.ndarray
    """(H, W) false where the photo's mask says to ignore it."""

    @property
    def origin(self) -> np.ndarray:
        return self.world_from_camera[:3, 3]

    def in_world(self, rays: np.ndarray) -> np.ndarray:
        return rays @ self.world_from_camera[:3, :3].T.astype(np.float32)


def read_capture(source: Path) -> list[PosedView]:
    """Read a capture's views, and refuse it if a photo is missing or a pose is implausible."""
    views = read_views(source)
    if len(views) < FEWEST_PHOTOS:
        raise CamViGError(f"{source} has {len(views)} photos; a capture needs {FEWEST_PHOTOS}.")
    poses = np.array([view.world_from_camera for view in views])
    apart = np.linalg.norm(poses[:, :3, 3] - np.median(poses[:, :3, 3], axis=0), axis=1)
    if not np.median(apart):
        raise CamViGError(f"Most photos of {source} are from one spot; the camera must move.")
    handed = np.linalg.det(poses[:, :3, :3]) > 0
    faults = {
        "Missing photo": [view.image is None for view in views],
        "No focal length for": [view.lens is None for view in views],
        "A pose far from all others for": apart > OUTLIER_DISTANCE * np.median(apart),
        "A mirrored pose for": handed != (handed.mean() >= 0.5),
    }
    for fault, wrong in faults.items():
        if names := [view.name for view, bad in zip(views, wrong, strict=True) if bad]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            raise CamViGError(f"{fault} {', '.join(names[:5])}{more} in {source}.")
    return views


def load_photo(view: PosedView, height: int) -> PosedPhoto:
    """Read a view's photo in the orientation of its lens, at most `height` pixels high."""
    lens = view.lens
    assert lens and view.image
    if lens.model not in ("pinhole", "fisheye"):
        raise CamViGError(f"{view.image} has a {lens.model} lens: undistort the capture first.")
    try:
        with Image.open(view.image) as stored:
            stored.draft(None, (2 * height, 2 * height))
            deep = stored.mode.startswith("I")  # 16-bit grey, which `convert` would clip to white
            eight_bit = stored.convert("I").point(lambda grey: grey / 257) if deep else stored
            picture = eight_bit.convert("RGBA")
        # COLMAP poses the pixels as stored. Other tools turn them upright first, as the lens shows.
        if not _suits(lens, picture):
            picture = ImageOps.exif_transpose(picture)
    except _UNREADABLE as error:
        raise CamViGError(f"Cannot read the photo {view.image}: {error}.") from None
    if not _suits(lens, picture):
        shape = f"{lens.width:g}x{lens.height:g}"
        raise CamViGError(f"{view.image} does not have the shape of its lens, {shape}.")
    height = min(height, picture.height)
    size = max(1, round(picture.width * height / picture.height)), height
    picture = picture.resize(size, Image.Resampling.BOX)
    rgba = Image.alpha_composite(Image.new("RGBA", size, "white"), picture)
    rgba.putalpha(picture.getchannel("A"))
    valid = unmasked_share(view, size) > 0.999
    return PosedPhoto(np.array(rgba), pixel_rays(lens, *size), view.world_from_camera, valid)


def unmasked_share(view: PosedView, size: tuple[int, int]) -> np.ndarray:
    """Return the share of each pixel that the view's mask keeps, at this width and height.

    Black or transparent pixels are ignored. In instant-ngp's masks it is the others that are.
    """
    if not (view.mask_file and view.lens):
        return np.ones(size[::-1], np.float32)
    try:
        with Image.open(view.mask_file) as stored:
            if stored.mode.startswith("I"):
                levels = np.array(stored)
            else:
                rgba = np.array(stored.convert("RGBA"))
                levels = rgba[..., :3].max(2) * (rgba[..., 3] > 127)
            marked = levels > (127 if stored.format == "JPEG" else 0)  # a JPEG's black is noisy
    except _UNREADABLE as error:
        raise CamViGError(f"Cannot read the mask {view.mask_file}: {error}.") from None
    kept = Image.fromarray(marked != view.mask_file.name.startswith("dynamic_mask_"))
    if not _suits(view.lens, kept):  # it was drawn on the photo in its other orientation
        turns, posed_as_stored = _orientation(view)
        kept = kept.rotate(90 * (turns if posed_as_stored else -turns), expand=True)
    if not _suits(view.lens, kept):
        raise CamViGError(f"The mask {view.mask_file} does not have the shape of its photo.")
    return np.array(kept.convert("F").resize(size, Image.Resampling.BOX)) / 255


def turns_to_upright(view: PosedView) -> int:
    """Return how many clockwise quarter turns make the posed picture upright.

    A phone stores every photo as its sensor saw it, and says in EXIF which way is up.
    """
    turns, posed_as_stored = _orientation(view)
    return turns if posed_as_stored else 0


def _orientation(view: PosedView) -> tuple[int, bool]:
    """Return the quarter turns that the photo's EXIF asks for, and if the pose ignores them."""
    if view.image and view.lens:
        # A scene of splats needs no photos, and a damaged tag says nothing.
        with suppress(*_UNREADABLE), Image.open(view.image) as stored:
            tag = stored.getexif().get(ExifTags.Base.Orientation, 1)
            return _QUARTER_TURNS.get(tag, 0), _suits(view.lens, stored)
    return 0, True


@lru_cache(4)
def pixel_rays(lens: Lens, width: int, height: int) -> np.ndarray:
    """Return (height, width, 3) unit directions through the centres of the pixels."""
    pixels = pixel_centres(height, width).double().numpy().reshape(-1, 1, 2) * (width, height)
    matrix, distortion = lens.matrix(width, height), np.array(lens.distortion or (0.0,) * 4)
    if lens.model == "fisheye":
        slopes = cv2.fisheye.undistortPoints(pixels, matrix, distortion)
    else:
        slopes = cv2.undistortPoints(pixels, matrix, distortion)
    rays = np.dstack([slopes.reshape(height, width, 2), np.ones((height, width))])
    return (rays / np.linalg.norm(rays, axis=2, keepdims=True)).astype(np.float32)


def _suits(lens: Lens, picture: Image.Image) -> bool:
    """Return whether the picture has the aspect ratio that the lens was calibrated for."""
    stretch = picture.width * lens.height / (picture.height * lens.width)
    return abs(stretch - 1) < 0.01 + 2 / min(picture.size)  # shrinking rounds each side
