"""A capture's photos, checked, with the ray through each of their pixels."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from camvig_core.camera.formats import Lens, PosedView, read_views
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pixel_centres

FEWEST_PHOTOS = 4
STRAY = 100  # times the cameras' typical distance from their middle


@dataclass(frozen=True)
class PosedPhoto:
    rgba: np.ndarray
    """(H, W, 4) uint8: the colour over white, and its opacity."""
    rays: np.ndarray
    """(H, W, 3) float32 unit directions in the camera's frame, with lens distortion undone."""
    world_from_camera: np.ndarray
    """(4, 4), OpenCV axes."""

    @property
    def origin(self) -> np.ndarray:
        return self.world_from_camera[:3, 3]

    def in_world(self, rays: np.ndarray) -> np.ndarray:
        return rays @ self.world_from_camera[:3, :3].T.astype(np.float32)


def read_capture(source: Path) -> list[PosedView]:
    """The views of a capture whose photos all exist and whose poses are plausible."""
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
        "A pose far from all others for": apart > STRAY * np.median(apart),
        "A mirrored pose for": handed != (handed.mean() >= 0.5),
    }
    for fault, wrong in faults.items():
        if names := [view.name for view, bad in zip(views, wrong, strict=True) if bad]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            raise CamViGError(f"{fault} {', '.join(names[:5])}{more} in {source}.")
    return views


def load_photo(view: PosedView, height: int) -> PosedPhoto:
    """The view's photo, shrunk if it is over `height` pixels high."""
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
        # COLMAP poses the pixels as stored. Some tools turn them upright first: their lens tells.
        if not _suits(lens, picture):
            picture = ImageOps.exif_transpose(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CamViGError(f"Cannot read the photo {view.image}: {error}.") from None
    if not _suits(lens, picture):
        shape = f"{lens.width:g}x{lens.height:g}"
        raise CamViGError(f"{view.image} does not have the shape of its lens, {shape}.")
    height = min(height, picture.height)
    size = max(1, round(picture.width * height / picture.height)), height
    picture = picture.resize(size, Image.Resampling.BOX)
    rgba = Image.alpha_composite(Image.new("RGBA", size, "white"), picture)
    rgba.putalpha(picture.getchannel("A"))
    return PosedPhoto(np.array(rgba), pixel_rays(lens, *size), view.world_from_camera)


@lru_cache(4)
def pixel_rays(lens: Lens, width: int, height: int) -> np.ndarray:
    """(height, width, 3) unit directions through the centres of the pixels."""
    pixels = pixel_centres(height, width).double().numpy().reshape(-1, 1, 2) * (width, height)
    matrix, distortion = lens.matrix(width, height), np.array(lens.distortion or (0.0,) * 4)
    if lens.model == "fisheye":
        slopes = cv2.fisheye.undistortPoints(pixels, matrix, distortion)
    else:
        slopes = cv2.undistortPoints(pixels, matrix, distortion)
    rays = np.dstack([slopes.reshape(height, width, 2), np.ones((height, width))])
    return (rays / np.linalg.norm(rays, axis=2, keepdims=True)).astype(np.float32)


def _suits(lens: Lens, picture: Image.Image) -> bool:
    stretch = picture.width * lens.height / (picture.height * lens.width)
    return abs(stretch - 1) < 0.01 + 2 / min(picture.size)  # shrinking rounds each side
