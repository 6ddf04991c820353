"""The disparity of what a photo shows: the estimate in whole pieces, or as the user has it."""

from torch import Tensor

from ..depth_estimate import DepthEstimate
from ..image.raster import quantise, resize, shape_of, shrunk
from ..io.photo import to_tensor
from ..render.layers import MOST_DISPARITY
from ..scene.depth_map import disparity_from
from ..scene.settings import BuildSettings
from .pieces import in_pieces
from .transparency import as_one_thing, set_apart
from .unfilled import DISPARITY_SIDE


def shape_from(
    estimate: DepthEstimate, picture: Tensor, settings: BuildSettings
) -> tuple[Tensor, Tensor | None]:
    """(h, w) disparity of an RGB or RGBA uint8 picture, and its subject in 0..1 if one is known."""
    if picture.shape[2] == 4:
        on_white, alpha = quantise(to_tensor(picture)), picture[..., 3].contiguous()
        disparity, subject = shape_from(estimate, on_white, as_one_thing(settings, alpha))
        return set_apart(disparity, alpha), subject
    shape = shrunk(shape_of(picture), DISPARITY_SIDE)
    mask = settings.subject_mask
    mask = None if mask is None else resize(mask.detach().cpu().float().contiguous(), shape)
    if settings.depth is None:
        disparity = in_pieces(estimate, resize(picture, shape) / 255, mask)
    else:
        disparity = disparity_from(settings.depth, estimate.disparity, shape)
        if mask is not None:
            own = DepthEstimate(disparity)
            disparity = in_pieces(own, resize(picture, shape) / 255, mask, exact=True)
    disparity = (1 + settings.depth_strength * (disparity - 1)).clamp(0, MOST_DISPARITY)
    return disparity, estimate.subject if mask is None else mask
