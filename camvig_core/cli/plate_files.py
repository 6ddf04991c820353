"""Writing a scene's plates to a folder, to be painted in any program, and reading them back."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CamViGError
from ..image.raster import resize, shape_of
from ..io.atomic import move_all, scratch_in
from ..io.outputs import check_writable, writing
from ..io.photo import opened, to_bytes, to_tensor, upright
from ..scene.plates import Plate
from .files import pictures_in


def check_plate_folder(folder: Path) -> None:
    check_writable(folder, as_folder=True)
    if folder.is_dir() and (pictures := pictures_in(folder)):
        raise CamViGError(
            f"The folder {folder} holds pictures, such as {pictures[0].name}, which may have been "
            "painted; name a new one."
        )


def write_plates(folder: Path, plates: list[Plate]) -> None:
    """Write all of the plates and their masks, or none, so that a failed run can be repeated."""
    with writing(folder), scratch_in(folder, "plates") as scratch:
        for plate in plates:
            for name, pixels in (plate.name, plate.image), (f"{plate.name}_mask", plate.mask):
                Image.fromarray(to_bytes(pixels)).save(scratch / f"{name}.png")
        check_plate_folder(folder)  # it may have gained a picture while the scene was built
        move_all([(draft, folder / draft.name) for draft in scratch.iterdir()])


def read_plates(folder: Path, plates: list[Plate]) -> list[Tensor]:
    """Return each plate's painted picture, or the plate itself if the folder has none for it."""
    files, images = pictures_in(folder), []
    for plate in plates:
        found = {file: _read(file, plate) for file in files if file.stem.lower() == plate.name}
        # A program may save its work beside the plate, in another format.
        painted = {
            file.name: image
            for file, image in found.items()
            if not np.array_equal(to_bytes(image), to_bytes(plate.image))
        }
        if len(painted) > 1:
            raise CamViGError(f"{folder} has both {' and '.join(painted)} painted: keep one.")
        images.append(next(iter(painted.values()), plate.image))
    if all(image is plate.image for image, plate in zip(images, plates, strict=True)):
        names = " or ".join(f"{plate.name}.png" for plate in plates)
        raise CamViGError(f"No plate in {folder} has been painted: save your work as {names}.")
    return images


def _read(file: Path, plate: Plate) -> Tensor:
    """Read a painted picture. Where it is transparent, the plate shows through."""
    with opened("plate", file) as image:
        image = upright(image)
        over_white = to_tensor(image)
        clear = 1 - torch.from_numpy(np.array(image.convert("RGBA"))[..., 3:]) / 255
    return over_white - clear * (1 - resize(plate.image, shape_of(over_white)))
