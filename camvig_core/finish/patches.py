"""Fill part of a picture with patches from the rest of it, working inwards from the seam."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .raster import blur, resize, shape_of, spread
from .relief import CLIFF

PATCH = 10
STRIDE = 4
"""In cells, the pixels of the small picture on which patches are matched."""

GUIDE_WEIGHT = 0.05
DISTANCE_COST = 0.02
DEPTH_COST = 0.01
PULL = 0.6
SHARP = 4

_PAD = PATCH


def fill(
    picture: Tensor,
    known: Tensor,
    wanted: Tensor,
    tint: Tensor,
    nearness: Tensor,
    usable: Tensor,
    goal: Tensor,
) -> Tensor:
    """The (H, W, 3) picture as it would continue into the `wanted` cells from the `known` ones.

    The other arguments are maps of cells, each a whole number of pixels wide. The fill's colour is
    the smooth continuation plus `tint`. Its texture comes from `usable` cells whose `nearness` is
    close to `goal`, the fill's own, and never much nearer. Only wanted cells and their rim are valid.
    """
    cell = picture.shape[0] // known.shape[0]
    colours = F.avg_pool2d(picture.movedim(-1, 0), cell).movedim(0, -1)
    # Averaging hides fine texture, and without this channel the smoothest patch would always win.
    grey = picture[..., 1]
    grain = F.avg_pool2d((grey - blur(grey, 1 + cell / 4)).abs()[None], cell)[0]
    features = torch.dstack([colours, 2 * blur(grain, 1.0)])
    guide = spread(features, known)
    guide[..., :3] += tint
    guide = guide.clamp(0, 1)

    matches = _match(features, guide, known, wanted, nearness, usable, goal)
    if matches is None:
        return resize(guide[..., :3].contiguous(), shape_of(picture))
    pasted, covered = _paste(picture, *matches, cell)
    reached = F.avg_pool2d(covered[None], cell)[0] > 0.999
    error = guide[..., :3] - F.avg_pool2d(pasted.movedim(-1, 0), cell).movedim(0, -1)
    error = spread(error, reached)
    drift = PULL * blur(error, 5.0)
    seam = torch.where((known & reached)[..., None], error - drift, 0.0)
    correction = drift + spread(seam, torch.where(known & reached, 1.0, 0.01))
    return pasted.add_(resize(correction, shape_of(picture))).clamp_(0, 1)


def _windows(cells: Tensor) -> Tensor:
    """A view of (h, w, ...) cells as (h', w', ..., PATCH, PATCH) patches, one at each corner."""
    return cells.unfold(0, PATCH, 1).unfold(1, PATCH, 1)


def _padded(cells: Tensor) -> Tensor:
    return F.pad(cells.float(), (0, 0) * (cells.ndim - 2) + (_PAD,) * 4)


def _match(
    features: Tensor,
    guide: Tensor,
    known: Tensor,
    wanted: Tensor,
    nearness: Tensor,
    usable: Tensor,
    goal: Tensor,
) -> tuple[Tensor, Tensor] | None:
    """(n, 2) top left cells of the patches to fill, and of their sources. None without sources."""
    if min(known.shape) < PATCH:
        return None
    sources = (_windows(usable.float()).amin((-2, -1)) > 0).nonzero()
    touched = _windows(_padded(wanted))[::STRIDE, ::STRIDE].amax((-2, -1))
    targets = (touched > 0).nonzero() * STRIDE
    if len(sources) < PATCH or not len(targets):
        return None
    patches = _windows(features)[sources[:, 0], sources[:, 1]]
    source_nearness = _windows(nearness).amax((-2, -1))[sources[:, 0], sources[:, 1]]
    target_nearness = _windows(_padded(goal)).amax((-2, -1))[targets[:, 0], targets[:, 1]]

    # Every term of the cost but one is quadratic, so one product compares all pairs.
    def traits(corners: Tensor, near: Tensor) -> Tensor:
        place = corners * (DISTANCE_COST**0.5 / 128)
        return torch.cat([place, DEPTH_COST**0.5 * torch.log(near + 0.3)[:, None]], 1)

    theirs, ours = traits(sources, source_nearness), traits(targets - _PAD, target_nearness)
    energy = patches.square().sum(1).flatten(1)
    library = torch.cat([-2 * patches.flatten(1), energy, -2 * theirs], 1)
    bias = theirs.square().sum(1)

    estimate = _padded(guide)
    weight = _padded(torch.where(known, 1.0, GUIDE_WEIGHT))
    settled = _padded(known)
    steps = torch.arange(PATCH, device=known.device)
    chosen = torch.zeros_like(targets[:, 0])
    pending = torch.ones_like(chosen, dtype=torch.bool)
    rows, columns = targets[:, :1, None] + steps[:, None], targets[:, 1:, None] + steps
    # Patches of one turn never overlap, so each one sees what its neighbours chose.
    phase = (targets[:, 0] // STRIDE % 3) * 3 + targets[:, 1] // STRIDE % 3
    turn = 0
    while pending.any():
        support = _windows(settled)[targets[:, 0], targets[:, 1]].mean((1, 2)) * pending
        ready = pending & (support >= (0.8 * support.max()).clamp(max=0.55))
        now = (ready & (phase == turn * 4 % 9)).nonzero()[:, 0]
        turn += 1
        if not len(now):
            continue
        at = rows[now], columns[now]
        share = weight[at] / weight[at].sum((1, 2), keepdim=True)
        seen = (estimate[at].movedim(-1, 1) * share[:, None]).flatten(1)
        cost = torch.addmm(bias, torch.cat([seen, share.flatten(1), ours[now]], 1), library.T)
        cost += (source_nearness - 1.1 * target_nearness[now, None] - CLIFF).clamp_(0, 0.2)
        chosen[now] = cost.argmin(1)
        pending[now] = False
        fresh = (settled[at] == 0) & (weight[at] > 0)
        fresh[:, [0, -1]] = fresh[:, :, [0, -1]] = False
        estimate[at] = torch.where(
            fresh[..., None], patches[chosen[now]].movedim(1, -1), estimate[at]
        )
        weight[at] = torch.where(fresh, 0.4, weight[at])
        settled[at] = torch.where(fresh, 1.0, settled[at])
    return targets - _PAD, sources[chosen]


def _paste(picture: Tensor, targets: Tensor, sources: Tensor, cell: int) -> tuple[Tensor, Tensor]:
    """The patches at full size, cross-faded, and (H, W) 1 where there are any."""
    size, (height, width) = PATCH * cell, shape_of(picture)
    offsets = (torch.arange(size, device=picture.device) + 0.5 - size / 2) / (STRIDE * cell)
    # Narrow cross-fades: an average of unrelated textures is duller than any of them.
    fade = torch.exp(-SHARP * offsets.abs() ** 3 * 2) + 1e-6
    window = fade[:, None] * fade
    windows = window[..., None].repeat(1, 1, 3)
    total, weight = torch.zeros_like(picture), picture.new_zeros(height, width)
    for (y, x), (v, u) in zip((targets * cell).tolist(), (sources * cell).tolist(), strict=True):
        inside = slice(max(0, -y), min(size, height - y)), slice(max(0, -x), min(size, width - x))
        place = slice(max(0, y), y + size), slice(max(0, x), x + size)
        total[place].addcmul_(picture[v : v + size, u : u + size][inside], windows[inside])
        weight[place] += window[inside]
    covered = weight > 0
    return torch.where(covered[..., None], total / weight[..., None], picture), covered.float()
