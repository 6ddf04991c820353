"""Plates gives a scene's fills as pictures with masks, for other nodes to paint."""

import math

from torch import Tensor

from ...camvig_core import CamViGError, Scene
from ...camvig_core.camera.limits import check_range
from ...camvig_core.image.raster import resize, shape_of
from ...camvig_core.scene.plates import SAME_ASPECT, Plate
from ..inputs.declarations import SCENE_INPUT, Inputs, number, text

PLATE = text("", "One plate's name, such as margin or background. Empty: all of them.")
_STEP = 16
"""Sides are multiples of this. A VAE crops to multiples of 8 or 16, which shifts the paint."""
_LEAST_STEPS = math.ceil(0.5 / SAME_ASPECT) + 1
"""The fewest steps along a side. With fewer, Repaint would take the rounded shape for a crop."""
_MOST_MEGAPIXELS = 16


def named(plates: list[Plate], name: str) -> list[int]:
    """Return the indices of the plates that the `plate` widget asks for."""
    name = name.strip().lower()
    found = [index for index, plate in enumerate(plates) if name in ("", plate.name)]
    if not found:
        names = ", ".join(plate.name for plate in plates) or "none"
        raise CamViGError(f"This scene has no plate {name!r}. It has {names}.")
    return found


class CamViGPlates:
    DESCRIPTION = "Takes out what a scene has invented, as pictures and masks to inpaint."
    RETURN_TYPES = ("IMAGE", "MASK", "STRING")
    RETURN_NAMES = ("images", "masks", "names")
    OUTPUT_IS_LIST = (True,) * 3
    OUTPUT_TOOLTIPS = (
        "A list: the nodes that follow run once for each.",
        "1 where it is to be painted.",
        "Such as margin or background.",
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        area = number(
            0, 0, _MOST_MEGAPIXELS, 0.01, "The size that suits the painter; 0: their own."
        )
        return {"required": {"scene": SCENE_INPUT, "megapixels": area, "plate": PLATE}}

    def run(
        self, scene: Scene, megapixels: float, plate: str
    ) -> tuple[list[Tensor], list[Tensor], list[str]]:
        check_range("The plates' size, in megapixels,", megapixels, 0, _MOST_MEGAPIXELS)
        plates, images, masks = scene.plates, [], []
        plates = [plates[index] for index in named(plates, plate)]
        for each in plates:
            shape = _in_steps(*shape_of(each.mask), megapixels)
            images.append(resize(each.image, shape)[None])
            masks.append((resize(each.mask, shape) > 0).float()[None])
        return images, masks, [each.name for each in plates]


def _in_steps(height: int, width: int, megapixels: float) -> tuple[int, int]:
    short, long = sorted((height, width))
    scale = math.sqrt(megapixels * 1e6 / (height * width)) or 1
    steps = max(round(short * scale / _STEP), math.ceil(_LEAST_STEPS * short / long))
    return _STEP * round(steps * height / short), _STEP * round(steps * width / short)
