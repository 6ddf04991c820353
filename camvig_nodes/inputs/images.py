"""IMAGE inputs as other packs' nodes really give them."""

import torch
from torch import Tensor

from ...camvig_core import CamViGError
from ...camvig_core.image.raster import resize, shape_of
from ...camvig_core.io.photo import to_tensor


def as_batch(name: str, images: Tensor) -> Tensor:
    """(B, H, W, 1 to 4). A lone picture may lack the batch axis, and grey ones the channel axis."""
    if images.ndim == 3:
        images = images[None] if images.shape[2] <= 4 else images[..., None]
    if images.ndim != 4 or images.shape[3] > 4 or not images.numel():
        raise CamViGError(
            f"The {name} input must be one or more images, [batch, height, width, channels], "
            f"not {list(images.shape)}."
        )
    return images


def with_transparency(images: Tensor, transparency: Tensor | None) -> Tensor:
    """A batch with alpha, from ComfyUI's kind of mask: of any size, and 1 where clear."""
    if transparency is None:
        return images
    masks = masks_for("transparency", transparency, len(images))
    pictures = [to_tensor(image.cpu(), alpha=True) for image in images]
    for picture, mask in zip(pictures, masks, strict=True):
        picture[..., 3] = 1 - resize(mask, shape_of(picture)).clamp(0, 1)
    return torch.stack(pictures)


def masks_for(name: str, masks: Tensor, images: int) -> list[Tensor]:
    """An (h, w) mask in 0..1 for each of so many images, from one for all or one each."""
    masks = as_batch(name, masks[None] if masks.ndim == 2 else masks)
    if len(masks) not in (1, images):
        kind = name.removesuffix("_mask")
        raise CamViGError(f"There are {len(masks)} {kind} masks for {images} images.")
    return [mask[..., 0].float().cpu().clamp(0, 1).contiguous() for mask in masks] * (
        images // len(masks)
    )
