"""Giving a fill the fine texture of the photo beside it.

The inpainter's fills are soft, and softer still when they are enlarged. Each tile of a fill
borrows the finest detail of a nearby tile of the photo that has about its colours.
"""

import cv2
import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ..image.raster import blur, centres, pool, shape_of

TILE, FINEST = 10, 1.0
"""In the inpainter's pixels: the side of a tile, and the blur below which detail is borrowed."""
DISTANCE_WEIGHT = 150.0
"""A tile that is a whole picture away counts as much as one whose colours are this many levels
off. Focus and noise change across a photo, so a near tile is the better source."""
CHOICES = 8
"""A tile borrows from one of this many best sources."""
OUTLIER = 5.0
"""A tile whose detail peaks at this many times its mean holds an edge or a letter, not grain."""
MOST_GAIN = 3.0
"""A fill's detail grows by at most this factor. Where the inpainter paints a plain surface, it is
usually right."""
NOISE = 2.5
"""Even a plain surface may take this many levels of the photo's noise."""
ALIKE = 80.0
"""A pixel takes little detail from one whose brightness is this many levels off."""


def with_grain(picture: Tensor, hole: Tensor, needed: Tensor, enlargement: float) -> Tensor:
    """Return the (H, W, 3) uint8 picture with detail added to the `needed` part of its `hole`.

    Both masks are (H, W) uint8. The fill was painted `enlargement` times smaller.
    """
    (height, width), side = shape_of(picture), round(TILE * enlargement)
    grid = -(-height // side), -(-width // side)

    def tiles(plane: Tensor) -> Tensor:
        padding = 0, grid[1] * side - width, 0, grid[0] * side - height
        padded = F.pad(plane[None], padding, "replicate")[0]
        return rearrange(padded, "(r h) (c w) -> (r c) (h w)", h=side, w=side)

    grey = torch.from_numpy(cv2.cvtColor(picture.numpy(), cv2.COLOR_RGB2GRAY)).float()
    holes, broad = tiles(hole), tiles(blur(grey, FINEST * enlargement))
    fine = tiles(grey).sub_(broad)
    levels, peaks = fine.abs().mean(1, keepdim=True), fine.abs().amax(1, keepdim=True)
    usable = (holes.amax(1) == 0) & (peaks < OUTLIER * levels + 1)[:, 0]
    (targets,), (sources,) = tiles(needed).amax(1).nonzero().T, usable.nonzero().T
    if not len(sources):
        return picture
    places = centres(grid).flatten(1).T * DISTANCE_WEIGHT
    traits = torch.cat([pool(picture, grid).flatten(0, 1).float(), places], 1)
    distances = torch.cdist(traits[targets], traits[sources])
    closest = sources[distances.topk(min(CHOICES, len(sources)), largest=False).indices]
    # The busier half may hold edges. One source for all would repeat in a pattern.
    calmest = closest.gather(1, levels[closest, 0].argsort(1))
    generator = torch.Generator().manual_seed(0)
    draws = torch.randint(-(-closest.shape[1] // 2), targets.shape, generator=generator)
    sources = calmest[torch.arange(len(targets)), draws]

    # Unrelated detail adds in power, so only what the fill lacks is borrowed.
    wanted = levels[sources].minimum(MOST_GAIN * levels[targets] + NOISE)
    gain = (wanted.square() - levels[targets].square()).clamp(min=0).sqrt() / (
        levels[sources] + 1e-3
    )
    alike = ((broad[sources] - broad[targets]) / ALIKE).square_().neg_().exp_()
    added = torch.zeros_like(holes, dtype=torch.int16)
    detail = fine[sources] * gain * alike
    added[targets] = (detail * holes[targets] / 255).round().short()
    added = rearrange(added, "(r c) (h w) -> (r h) (c w)", r=grid[0], h=side)[:height, :width]
    colours = cv2.merge([added.contiguous().numpy()] * 3)
    return torch.from_numpy(cv2.add(picture.numpy(), colours, dtype=cv2.CV_8U))
