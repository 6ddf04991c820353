"""The records that the readers return, and the search for a capture's pictures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import CamViGError
from ..limits import check_size
from ..reframing import Reframing

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
WIDESCREEN = 16 / 9
FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])
"""`pose @ FLIP_Y_AND_Z` turns an OpenGL camera (y up, looking along -z) into OpenCV's, and back."""


@dataclass(frozen=True)
class Track:
    """The poses and lenses of one camera in a file, in the file's own world."""

    world_from_camera: np.ndarray
    """(frames, 3 or 4, 4), with OpenCV's camera axes."""
    fov: np.ndarray | None = None
    """(frames,) horizontal degrees, if the file has a lens."""
    file_units: bool = True
    settings: tuple[str, ...] = ()
    """Which of the settings `rotation_order` and `camera` had an effect on reading it."""
    reframing: Reframing | None = None


@dataclass(frozen=True)
class Lens:
    """Intrinsics in pixels of a `width` by `height` picture. The first pixel's centre is at 0.5."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """OpenCV's order: k1 k2 p1 p2 [k3 k4 k5 k6], or for a fisheye k1 k2 k3 k4. Empty if none."""
    model: str = "pinhole"
    """`pinhole`, `fisheye` (as `cv2.fisheye`), or the file's name for one that OpenCV lacks."""

    def __post_init__(self) -> None:
        check_size((self.width, self.height))
        numbers = np.array([self.fx, self.fy, self.cx, self.cy, *self.distortion])
        if not np.isfinite(numbers).all() or min(self.fx, self.fy) <= 0:
            raise CamViGError("A lens needs finite numbers and a focal length above zero.")
        if self.model == "pinhole" and not any(self.distortion):
            object.__setattr__(self, "distortion", ())

    def matrix(self, width: int, height: int) -> np.ndarray:
        """Return the (3, 3) intrinsics for a picture of this size, which may be a smaller copy."""
        full = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])
        return np.diag([width / self.width, height / self.height, 1]) @ full


@dataclass(frozen=True)
class PosedView:
    """One photo of a capture."""

    name: str
    world_from_camera: np.ndarray
    """(4, 4), rigid, with OpenCV's camera axes, in the file's world and units."""
    lens: Lens | None
    image: Path | None = None
    """None if the file is missing, or was not looked for."""
    depth_file: Path | None = None
    depth_scale: float = 0.001
    """The world units in one step of `depth_file`, in which 0 means unknown."""
    depth_range: tuple[float, float] | None = None
    """Near and far z-depth."""
    mask_file: Path | None = None
    """A picture that marks the pixels to ignore. A file that the capture names may be missing."""


def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]{1,30})", name.lower())
    return [(int(part), "") if index % 2 else (0, part) for index, part in enumerate(parts)]


def find_image(folder: Path, name: str) -> Path | None:
    """Find a picture by a name that may lack its extension, or have Windows separators."""
    name = name.replace("\\", "/")
    endings = ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))
    return next((file for end in endings if (file := folder / (name + end)).is_file()), None)


def image_folder(root: Path) -> Path | None:
    """Return the folder of a capture's pictures, at the largest size that it has."""
    folders = (root / f"images{scale}" for scale in ("", "_2", "_4", "_8"))
    return next(filter(Path.is_dir, folders), None)


def find_photos(folder: Path, names: Sequence[str]) -> list[Path | None]:
    """Find the photos of a model in `folder`: in its project's images folder, or in the project."""
    roots = [folder, *folder.resolve().parents][:4]
    for home in (*filter(None, map(image_folder, roots)), *roots):
        if any(photos := [find_image(home, name) for name in names]):
            return photos
    return [None] * len(names)
