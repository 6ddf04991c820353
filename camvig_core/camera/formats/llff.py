"""LLFF's poses_bounds.npy: camera-to-world, with axes down, right and back."""

from pathlib import Path

import numpy as np

from ...errors import CamViGError
from ..limits import check_frames
from ..poses import made_rigid, naming_photos, refuse_frames, refuse_wild_numbers
from .records import IMAGE_SUFFIXES, Lens, PosedView, image_folder


def read(file: Path, find_images: bool) -> list[PosedView]:
    # We map the file, so that a header that claims terabytes allocates nothing.
    stored = np.lib.format.open_memmap(file, mode="r")
    if stored.ndim != 2 or stored.shape[1] != 17 or stored.dtype.kind not in "fiu":
        raise CamViGError(f"LLFF poses are N x 17 numbers, not {stored.shape} of {stored.dtype}.")
    check_frames(len(stored))
    rows = np.array(stored, float)
    blocks = rows[:, :15].reshape(-1, 3, 5)
    images = _images(file.parent, len(rows)) if find_images else []
    with naming_photos([image.name for image in images] or [""] * len(rows)):
        refuse_wild_numbers(blocks)
        refuse_frames(blocks[:, :, 4].min(1) <= 0, "has a size or focal length of zero or less")
        poses = made_rigid(blocks[:, :, [1, 0, 2, 3]] * [1, 1, -1, 1])
    views = []
    for index, (height, width, focal) in enumerate(blocks[:, :, 4].tolist()):
        image = images[index] if images else None
        lens = Lens(width, height, focal, focal, width / 2, height / 2)
        near, far = rows[index, 15:].tolist()
        name = image.name if image else str(index)
        views.append(PosedView(name, poses[index], lens, image, depth_range=(near, far)))
    return views


def _images(root: Path, count: int) -> list[Path]:
    """Return the pictures in plain string order, which the rows follow. The file has no names."""
    folder = image_folder(root)
    if folder is None:
        return []
    visible = (file for file in folder.iterdir() if not file.name.startswith("."))
    images = sorted((file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES), key=str)
    if len(images) != count:
        raise CamViGError(f"It has {count} poses, but {folder.name} has {len(images)} pictures.")
    return images
