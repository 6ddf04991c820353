"""Forward-warps a photo by a flow, at the native clip's size. It knows nothing of cameras."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ...image.raster import pixel_centres, push_pull, push_pull_rows


@dataclass(frozen=True)
class Warped:
    pixels: Tensor
    """(T, 3, S, S). What is revealed is the smooth continuation of the photo or its background."""
    revealed: Tensor
    """(T, 1, S, S) 1 where no pixel of the photo shows."""
    origins: Tensor
    """(T, 2, S, S) where each revealed pixel lies on the photo's plane."""

    def __getitem__(self, frames: slice) -> "Warped":
        return Warped(*(each[frames] for each in vars(self).values()))


def warp(photo: Tensor, flow: Tensor, order: Tensor) -> Warped:
    """Warp a (3, S, S) photo by a (T, S, S, 2) flow, and fill the holes smoothly.

    Where pixels collide, the one with the higher (S, S) `order` is in front.
    """
    count, size = flow.shape[:2]
    centres = pixel_centres(size, size, flow.device)
    source = _front_sources(centres + flow, order)
    source_flow = flow.flatten(1, 2).gather(
        1, source.clamp(min=0).flatten(1)[..., None].expand(-1, -1, 2)
    )
    origin = centres - source_flow.view_as(flow)
    # One step of inversion places the origin between pixels, except across an outline.
    refined = centres - _sampled(flow.permute(0, 3, 1, 2), origin, "bilinear").permute(0, 2, 3, 1)
    origin = torch.where(
        (refined - origin).abs().amax(-1, keepdim=True) < 1 / size, refined, origin
    )
    shown = ((source >= 0) & ((origin - 0.5).abs().amax(-1) <= 0.5))[:, None]

    # On the CPU, because MPS has no bicubic grid_sample.
    pixels = _sampled(photo.cpu().expand(count, -1, -1, -1), origin.cpu(), "bicubic")
    pixels = pixels.clamp(0, 1).to(photo.device)
    # Far pixels weigh more in the fill. Those beside an outline count as near.
    weight = (
        (-5 * (F.max_pool2d(order[None], 3, 1, 1) - order.min()).clamp(max=3))
        .exp()
        .flatten()[source][:, None]
    )
    moved = (centres - origin).permute(0, 3, 1, 2)
    values = torch.cat([pixels, pixels * weight, weight, moved], 1).permute(0, 2, 3, 1).cpu()
    filled = torch.stack(list(map(_filled, values, shown[:, 0].cpu())))
    beside, beyond, behind, moved = filled.to(photo.device).permute(0, 3, 1, 2).split(3, 1)
    origins = centres.permute(2, 0, 1) - moved
    across, down = ((origins - 0.5).abs() - 0.5).clamp(min=0).chunk(2, 1)
    fill = beyond.lerp(beside, across / (across + down + 1e-6)).where(_outside(origins), behind)
    return Warped(torch.where(shown, pixels, fill), (~shown).float(), origins)


def grain_outside(photo: Tensor, origins: Tensor) -> Tensor:
    """Return the photo's finest detail, mirrored past its border, so that a margin shows motion."""
    grain = photo - F.avg_pool2d(photo, 5, 1, 2, count_include_pad=False)
    return _outside(origins) * sample_at(grain, 1 - (origins % 2 - 1).abs())


def sample_at(image: Tensor, points: Tensor) -> Tensor:
    """Sample a (C, S, S) image at (T, 2, h, w) points in fractions of it, as (T, C, h, w)."""
    images = image.expand(len(points), -1, -1, -1)
    return _sampled(images, points.permute(0, 2, 3, 1), "bilinear")


def _outside(origins: Tensor) -> Tensor:
    return (origins - 0.5).abs().amax(1, keepdim=True) > 0.5


def _filled(values: Tensor, shown: Tensor) -> Tensor:
    """Fill one frame's (S, S, 9) values beyond the pixels that are shown, by push-pull.

    The result's channels are the colour filled along rows, the colour filled in all directions, the
    background's colour, and the motion.
    """
    beyond, weighted, weight, moved = push_pull(values.contiguous(), shown).split([3, 3, 1, 2], -1)
    beside = push_pull_rows(values[..., :3].contiguous(), shown).clamp(0, 1)
    return torch.dstack([beside, beyond, weighted / weight.clamp(min=1e-12), moved])


def _front_sources(targets: Tensor, order: Tensor) -> Tensor:
    """Return the (T, S, S) flat index of the photo's frontmost pixel at each pixel, or -1."""
    count, size = targets.shape[:2]
    by_rank = order.flatten().argsort(stable=True)
    ranks = by_rank.argsort().float().expand(count, -1)
    # Each pixel covers the 2x2 block about its landing point, so that magnified areas do not crack.
    column, row = (
        ((targets * size + 1.5).floor().clamp(0, size + 2).long()).flatten(1, 2).unbind(-1)
    )
    corners = ranks.new_full((count, (size + 3) ** 2), -1).scatter_reduce(
        1, row * (size + 3) + column, ranks, "amax"
    )
    front = F.max_pool2d(corners.view(count, size + 3, size + 3)[:, 1:-1, 1:-1], 2, 1).long()
    return torch.where(front >= 0, by_rank[front], -1)


def _sampled(images: Tensor, points: Tensor, mode: str) -> Tensor:
    # Replicating by hand, because MPS has no border padding in grid_sample.
    size = images.shape[-1]
    inside = (2 * points - 1).clamp(-1, 1) * (size / (size + 4))
    return F.grid_sample(
        F.pad(images, (2, 2, 2, 2), "replicate"), inside, mode, align_corners=False
    )
