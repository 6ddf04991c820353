"""Giving a fill the fine texture of the photo beside it.

The inpainter's fills are soft, and softer still when they are enlarged. Each tile of a fill
borrows the finest detail of a nearby tile of the photo that has about its colours.
"""

from collections.abc import Callable

import cv2
import torch
from torch import Tensor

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
_BATCH = 256
"""Tiles that take their detail at a time, which bounds the memory."""


def with_grain(picture: Tensor, hole: Tensor, needed: Tensor, enlargement: float) -> Tensor:
    """Return the (H, W, 3) uint8 picture with detail added to the `needed` part of its `hole`.

    Both masks are (H, W) uint8. The fill was painted `enlargement` times smaller.
    """
    (height, width), side = shape_of(picture), round(TILE * enlargement)
    grid = -(-height // side), -(-width // side)

    def padded(image: Tensor) -> Tensor:
        below, right = grid[0] * side - height, grid[1] * side - width
        copy = cv2.copyMakeBorder(image.numpy(), 0, below, 0, right, cv2.BORDER_REPLICATE)
        return torch.from_numpy(copy)

    def tiles(image: Tensor) -> Tensor:
        """View a padded image as (rows, columns, side, side, ...), without copying it."""
        return image.view(grid[0], side, grid[1], side, *image.shape[2:]).transpose(1, 2)

    def reduced(reduce: Callable[[Tensor, int], Tensor], image: Tensor) -> Tensor:
        """Return one number for each tile. Reducing its rows first is the faster order."""
        return reduce(reduce(tiles(image), 2), 2).flatten()

    result, holes = padded(picture), padded(hole)
    fine = torch.from_numpy(cv2.cvtColor(result.numpy(), cv2.COLOR_RGB2GRAY)).float()
    fine -= (broad := blur(fine, FINEST * enlargement))
    levels, peaks = (reduced(each, fine.abs()) for each in (torch.mean, torch.amax))
    usable = (reduced(torch.amax, holes) == 0) & (peaks < OUTLIER * levels + 1)
    (targets,), (sources,) = reduced(torch.amax, padded(needed)).nonzero().T, usable.nonzero().T
    if not len(sources):
        return picture
    places = centres(grid).flatten(1).T * DISTANCE_WEIGHT
    traits = torch.cat([pool(picture, grid).flatten(0, 1).float(), places], 1)
    distances = torch.cdist(traits[targets], traits[sources])
    closest = sources[distances.topk(min(CHOICES, len(sources)), largest=False).indices]
    # The busier half may hold edges. One source for all would repeat in a pattern.
    calmest = closest.gather(1, levels[closest].argsort(1))
    generator = torch.Generator().manual_seed(0)
    draws = torch.randint(-(-closest.shape[1] // 2), targets.shape, generator=generator)
    sources = calmest[torch.arange(len(targets)), draws]

    # Unrelated detail adds in power, so only what the fill lacks is borrowed.
    wanted = levels[sources].minimum(MOST_GAIN * levels[targets] + NOISE)
    gain = (wanted.square() - levels[targets].square()).clamp(min=0).sqrt() / (
        levels[sources] + 1e-3
    )
    for target, source, gains in zip(
        *(x.split(_BATCH) for x in (targets, sources, gain)), strict=True
    ):
        here, there = ((x // grid[1], x % grid[1]) for x in (target, source))
        alike = ((tiles(broad)[there] - tiles(broad)[here]) / ALIKE).square_().neg_().exp_()
        detail = tiles(fine)[there] * gains[:, None, None] * alike * tiles(holes)[here] / 255
        added = torch.stack([detail.round_().short()] * 3, -1)
        tiles(result)[here] = added.add_(tiles(result)[here]).clamp_(0, 255).byte()
    return result[:height, :width].contiguous()
