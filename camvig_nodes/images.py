"""IMAGE inputs as other packs' nodes really give them."""

from itertools import cycle

import torch
from torch import Tensor

from ..camvig_core import CamViGError
from ..camvig_core.photo import to_tensor
from ..camvig_core.raster import resize, shape_of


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
    masks = as_batch("transparency", transparency[None] if transparency.ndim == 2 else transparency)
    if len(masks) not in (1, len(images)):
        raise CamViGError(f"There are {len(masks)} transparency masks for {len(images)} images.")
    pictures = [to_tensor(image.cpu(), alpha=True) for image in images]
    for picture, mask in zip(pictures, cycle(masks)):
        clear = resize(mask[..., 0].float().cpu().contiguous(), shape_of(picture))
        picture[..., 3] = 1 - clear.clamp(0, 1)
    return torch.stack(pictures)
