"""Normalises IMAGE and MASK inputs, which other packs give in many shapes."""

import torch
from torch import Tensor

from ...camvig_core import CamViGError
from ...camvig_core.image.raster import resize, shape_of
from ...camvig_core.io.photo import to_tensor


def as_batch(name: str, images: Tensor) -> Tensor:
    """Return (B, H, W, 1 to 4) pictures. The input may lack its batch axis or its channel axis."""
    if images.ndim == 3:
        images = images[None] if images.shape[2] <= 4 else images[..., None]
    if images.ndim != 4 or images.shape[3] > 4 or not images.numel():
        raise CamViGError(
            f"The {name} input must be one or more images, [batch, height, width, channels], "
            f"not {list(images.shape)}."
        )
    return images


def with_transparency(images: Tensor, transparency: Tensor | None) -> Tensor:
    """Add an alpha channel from one of ComfyUI's masks, which has any size and is 1 where clear."""
    if transparency is None:
        return images
    masks = masks_for("transparency", transparency, len(images))
    pictures = [to_tensor(image.cpu(), alpha=True) for image in images]
    for picture, mask in zip(pictures, masks, strict=True):
        picture[..., 3] = 1 - resize(mask, shape_of(picture)).clamp(0, 1)
    return torch.stack(pictures)


def masks_for(name: str, masks: Tensor, images: int) -> list[Tensor]:
    """Return an (h, w) mask in 0..1 for each of so many images, given one for all or one each."""
    each = as_masks(name, masks)
    if len(each) not in (1, images):
        kind = name.removesuffix("_mask")
        raise CamViGError(f"There are {len(each)} {kind} masks for {images} images.")
    return each * (images // len(each))


def as_masks(name: str, masks: Tensor) -> list[Tensor]:
    """Split a MASK input into (h, w) masks. Resampling can leave them a little outside 0..1."""
    masks = as_batch(name, masks[None] if masks.ndim == 2 else masks)
    return [mask[..., 0].float().cpu().clamp(0, 1).contiguous() for mask in masks]
