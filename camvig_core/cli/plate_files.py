"""A scene's plates as pictures in a folder, to be painted in any program."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import CamViGError
from ..image.raster import resize, shape_of
from ..io.photo import opened, to_bytes, to_tensor, upright, write_picture
from ..scene.plates import Plate
from .files import check_writable, pictures_in


def check_plate_folder(folder: Path) -> None:
    check_writable(folder / "plate.png")
    if folder.is_dir() and (pictures := pictures_in(folder)):
        raise CamViGError(
            f"The folder {folder} holds pictures, such as {pictures[0].name}, which may have been "
            "painted; name a new one."
        )


def write_plates(folder: Path, plates: list[Plate]) -> None:
    check_plate_folder(folder)  # it may have gained one while the scene was built
    for plate in plates:
        write_picture(folder / f"{plate.name}.png", plate.image)
        write_picture(folder / f"{plate.name}_mask.png", plate.mask)


def read_plates(folder: Path, plates: list[Plate]) -> list[Tensor]:
    """A picture for each plate: its own, where the folder has no painted one."""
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
    """The plate shows through where the picture is transparent, as under a painted layer."""
    with opened("plate", file) as image:
        image = upright(image)
        over_white = to_tensor(image)
        clear = 1 - torch.from_numpy(np.array(image.convert("RGBA"))[..., 3:]) / 255
    return over_white - clear * (1 - resize(plate.image, shape_of(over_white)))
