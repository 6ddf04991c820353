"""Reading masks, as painting programs and segmentation models save them."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import CamViGError
from .photo import DEEP_MODES, opened, oriented, upright

SAME_ASPECT = 0.05
_LABELS = 0.05
"""If all values lie under this share of white, they are class labels and not shades of grey."""
MOST_GREY = 0.5
"""A picture with more of its area between black and white than this is no subject mask."""


def read_mask(
    file: str | Path, photo_aspect: float, photo_orientation: int, kind: str = "subject"
) -> Tensor:
    """Read a mask as (h, w) values in 0..1, turned the way that the photo is shown.

    The mask of a cut-out is its alpha. A motion mask keeps its shades of grey.
    """
    with opened(f"{kind} mask", file) as image:
        image = upright(image)
        if image.mode in DEEP_MODES:
            values, greys = np.array(image), image.mode.startswith("I;16")
        else:
            pixels = np.array(image.convert("RGBA"))
            values = pixels[..., 3] if pixels[..., 3].min() < 128 else pixels[..., :3].max(2)
            greys = image.mode != "P" and (
                pixels[..., 3].min() < 128 or not np.ptp(pixels[..., :3], axis=2).any()
            )
    mask = torch.from_numpy(values.astype(np.float32)).clamp(min=0)
    if kind == "motion" and greys and mask.max() > _LABELS * np.iinfo(values.dtype).max:
        mask /= np.iinfo(values.dtype).max
    else:  # segmentation models write 1, or a dull colour, where we expect white
        mask /= mask.max().clamp(min=1e-9)
    if kind == "subject" and ((mask - 0.5).abs() < 0.4).float().mean() > MOST_GREY:
        raise CamViGError(f"{file} is not a mask: paint the subject white and the rest black.")
    aspect = mask.shape[1] / mask.shape[0]
    fits, fits_turned = (
        abs(math.log(each / photo_aspect)) < SAME_ASPECT for each in (aspect, 1 / aspect)
    )
    if fits or not fits_turned:
        return mask
    if photo_orientation <= 4:
        raise CamViGError(
            f"The {kind} mask {file} has the photo's shape turned by 90°; turn it the way the "
            "photo is shown."
        )
    return oriented(mask, photo_orientation)
