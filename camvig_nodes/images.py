"""IMAGE inputs as other packs' nodes really give them."""

from torch import Tensor

from ..camvig_core import CamViGError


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
