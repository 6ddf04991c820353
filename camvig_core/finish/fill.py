"""Paint into a hole: the generated tint sets the colour, the picture's own patches the texture."""

import torch
from torch import Tensor

from ..raster import (
    blur,
    dilate,
    erode,
    pool,
    ramp,
    resize,
    scaled,
    shape_of,
    spread,
    spread_sideways,
)
from .matching import PATCH, STRIDE, Hole, match

PULL = 0.05
"""How far the patches' broad colour is drawn to the smooth continuation. More looks like haze."""
TINT = 0.75
"""The share of the tint that is added. Matching against it brings the rest."""
TEXTURE = 1.5
"""Detail finer than this many cells is the best match's. Coarser shapes are those on which many
matches agree: one match alone would copy an eye or a lamp."""
JOIN = 14
"""Cells from the seam that small patches fill."""
LARGER = 3


def extend(picture: Tensor, known: Tensor, nearness: Tensor, tint: Tensor) -> Tensor:
    """The (H, W, 3) picture, continued from where (H, W) `known` is 1 over all the rest.

    Small patches make the join. Farther out they would turn to mush, so larger ones take over.
    """
    size = shape_of(picture)
    cell = size[0] // tint.shape[0]
    have = pool(known, cell) > 0.999
    if not have.any():  # thinner than a cell
        return spread(picture, known)
    if have.all():
        return picture
    is_narrow = dilate(have.float(), 2 * JOIN).all()
    join = ~have if is_narrow else ~have & (dilate(have.float(), JOIN) > 0)
    filled = fill(picture, Hole(have, join, have, nearness, nearness), tint)
    # Whatever step is left at the seam, pixel by pixel, dies away over the first few cells.
    close = resize(ramp(blur(have.float(), 2.0), 0, 0.4), size)[..., None]
    filled.addcmul_(spread(picture - filled, known - erode(known, 1)), close).clamp_(0, 1)
    picture = torch.lerp(filled, picture, known[..., None])
    if is_narrow:
        return picture

    rows, columns = (-side % LARGER for side in shape_of(have))
    done = (have | join).float()
    wide_done, wide_have, nearness, tint = (
        pool(_continued(cells, rows, columns), LARGER)
        for cells in (done, have.float(), nearness, tint * (1 - done[..., None]))
    )
    hole = Hole(wide_done > 0.999, wide_done <= 0.999, wide_have > 0.999, nearness, nearness)
    filled = fill(_continued(picture, rows * cell, columns * cell), hole, tint, wide=True)
    keep = torch.maximum(resize(blur(erode(done, 3), 1.2), size), known)
    return torch.lerp(filled[: size[0], : size[1]], picture, keep[..., None])


def _continued(image: Tensor, rows: int, columns: int) -> Tensor:
    """With its last row and column repeated that often."""
    image = torch.cat([image, *[image[-1:]] * rows])
    return torch.cat([image, *[image[:, -1:]] * columns], 1)


def fill(picture: Tensor, hole: Hole, tint: Tensor, *, wide: bool = False) -> Tensor:
    """The (H, W, 3) picture as it would continue into the hole. Valid in and around wanted cells.

    The hole's maps and the (h, w, 3) tint have cells that are a whole number of pixels wide. A
    `wide` hole, with large cells, keeps to its rows and copies less of any one patch.
    """
    cell, known = picture.shape[0] // tint.shape[0], hole.known
    features = torch.dstack([pool(picture, cell), _grain(picture, known, cell)])
    tint = _plausible(tint, features[..., :3], known)
    guide = (spread_sideways if wide else spread)(features, known)
    smooth = guide[..., :3].clone()
    guide[..., :3] = (smooth + tint).clamp(0, 1)

    # Fully recoloured patches carry a gradient on ring after ring, to colours the photo never had.
    matches = match(features, guide, hole, recolour=0.5 if wide else 1.0)
    if matches is None:
        return resize(guide[..., :3].contiguous(), shape_of(picture))
    pasted, covered = _paste(picture, matches.targets, matches.sources, cell)
    reached = pool(covered, cell) > 0.999
    colours = pool(pasted, cell)
    error = spread(smooth - colours, reached)
    doubt = (matches.consensus[..., :3] - colours) * reached[..., None]
    drift = blur(doubt, TEXTURE / 2 if wide else TEXTURE)
    drift += PULL * blur(error - drift, 5.0)
    # What the patches get wrong where they overlap real cells fades out from the seam.
    overlap = known & reached
    seam = spread((error - drift) * overlap[..., None], torch.where(overlap, 1.0, 0.01))
    return pasted.add_(resize(drift + seam + TINT * tint, shape_of(picture))).clamp_(0, 1)


def _grain(picture: Tensor, known: Tensor, cell: int) -> Tensor:
    """(h, w) strength of the texture that cells average away. Without it, the smoothest patch
    would always match best."""
    grey = picture[..., 1].contiguous()
    grain = 2.5 * pool((grey - blur(grey, 0.5 + 0.8 * cell)).abs(), cell)
    clear = erode(known.float(), 2) > 0  # of the hole's own edge, which is no texture
    inner = blur(spread(grain, clear), 1.0)
    return torch.where(known, inner, blur(grain, 1.0))


def _plausible(tint: Tensor, colours: Tensor, known: Tensor) -> Tensor:
    """Mostly that part of the tint along which the colours nearby vary too, so that it cannot
    stain a clear sky or colour a black-and-white photo."""
    weight = known.float()[..., None]
    products = (colours[..., None] * colours[..., None, :]).flatten(2)
    small = scaled(shape_of(known), 1 / 4)
    sums = blur(resize(torch.dstack([colours, products, weight]) * weight, small), 2.0)
    means = spread(sums[..., :-1] / sums[..., -1:].clamp(min=1e-6), sums[..., -1].clamp(0, 1))
    mean, square = resize(means, shape_of(known)).split([3, 9], -1)
    covariance = square.unflatten(-1, (3, 3)) - mean[..., None] * mean[..., None, :]
    variance = covariance.diagonal(0, 2, 3).sum(-1, keepdim=True).clamp(min=0)
    along = (covariance * tint[..., None, :]).sum(-1) / (variance + 0.01)
    return torch.lerp(along, tint, 0.15)


def _paste(picture: Tensor, targets: Tensor, sources: Tensor, cell: int) -> tuple[Tensor, Tensor]:
    """The patches at full size, cross-faded, and (H, W) 1 where there are any."""
    size, (height, width) = PATCH * cell, shape_of(picture)
    offsets = (torch.arange(size, device=picture.device) + 0.5 - size / 2) / (STRIDE * cell)
    # Narrow cross-fades: an average of unrelated textures is duller than any of them.
    fade = torch.exp(-5 * offsets.abs() ** 3) + 1e-6
    window = fade[:, None] * fade
    windows = window[..., None].repeat(1, 1, 3)
    total, weight = torch.zeros_like(picture), picture.new_zeros(height, width)
    for (y, x), (v, u) in zip((targets * cell).tolist(), (sources * cell).tolist(), strict=True):
        inside = slice(max(0, -y), min(size, height - y)), slice(max(0, -x), min(size, width - x))
        place = slice(max(0, y), y + size), slice(max(0, x), x + size)
        total[place].addcmul_(picture[v : v + size, u : u + size][inside], windows[inside])
        weight[place].add_(window[inside])
    covered = weight > 0
    return torch.where(covered[..., None], total.div_(weight[..., None]), picture), covered.float()
