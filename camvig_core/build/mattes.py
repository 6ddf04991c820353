"""The front layer's outlines: soft mattes that follow the photo's colours, hair included."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..image.raster import blur, dilate, erode, pool, ramp, resize, sample, scaled, shape_of
from .depth_edges import DepthEdges

FRINGE = 5.5
"""Pixels of disparity beyond a depth edge in which hair is looked for."""
GUARD = 2
"""Transparent pixels on each side of a tear, so that sampling never reaches across it."""
CLEARED = FRINGE + 2 * GUARD + 2
"""The farthest from a depth edge that the front layer may be transparent."""
DOUBT = 0.02
"""Colours on the two sides that differ by about the root of this count as much as the edge."""
FAINTEST = 10
"""Of 255. A fainter matte is dropped."""


@dataclass(frozen=True)
class Mattes:
    alpha: Tensor
    """(H, W) uint8, of the front layer."""
    rim: Tensor
    """(H, W) uint8: 255 along outlines, where the picture has some of the near side's colour."""
    disparity: Tensor
    """(h, w), with each near side carried out past its matte."""

    @classmethod
    def of(cls, picture: Tensor, known: Tensor, disparity: Tensor, edges: DepthEdges) -> "Mattes":
        """Of an (H, W, 3) uint8 picture, whose colours count where (h, w) `known` is true."""
        size, shape, distance = shape_of(picture), shape_of(disparity), edges.distance
        band = (distance > -FRINGE) & (distance < 3)
        y, x = (resize(band.byte() * 255, size) > 127).nonzero().T
        points = torch.stack([(x + 0.5) / size[1], (y + 0.5) / size[0]])
        # Far from the edges the sides meet in a jump of their own, which must not blur into it.
        inside = sample(blur(distance.clamp(-FRINGE, 3), 0.7), points).where(
            sample(distance, points, "nearest").abs() < 2.1, sample(distance, points, "nearest")
        )
        share = ramp(inside, -0.7, 0.3)
        estimate = _share(picture[y, x] / 255, _sides(picture, known, distance, points), share)
        estimate = (estimate * ramp(inside, -FRINGE, 2 - FRINGE)).maximum(ramp(inside, 0, 2))
        share = torch.lerp(share, estimate, sample(known.float(), points))
        matte = torch.zeros(size, dtype=torch.uint8)
        matte[y, x] = (255 * share).round().byte() * (255 * share > FAINTEST)

        outside = distance < 0
        shown = (pool(matte, shape) > 0) | (distance.abs() < 1)
        carried = dilate(shown, GUARD) & outside & (distance > -CLEARED)
        cleared = dilate(carried, GUARD) & outside | band & ~outside
        # A sliver of the far side between two outlines would float free.
        cleared |= erode(dilate(cleared & outside, 2 * GUARD), 2 * GUARD) & outside
        alpha = matte.where(resize(cleared.byte() * 255, size) > 127, 255)
        # Lenses and JPEG smear an outline a little further than any matte shows.
        rim = resize(dilate(shown, 1).byte() * 255, size)
        return cls(alpha, rim, edges.near.where(carried, disparity))


def _sides(picture: Tensor, known: Tensor, distance: Tensor, points: Tensor) -> list[Tensor]:
    """(n, 4) mean colour and variance about the points, on the near side and on the far side."""
    half, small = (scaled(shape_of(distance), share) for share in (1 / 2, 1 / 4))
    colours = pool(picture, half) / 255
    powers = torch.dstack([colours, colours.square() @ colours.new_ones(3)])
    near = (distance > 0) * (distance < 6) * (0.05 + ramp(distance, 1, 3))
    far = (distance < 0) * (distance > -2 * FRINGE) * (0.02 + ramp(-distance, 2, FRINGE))
    sides = []
    for weight in (pool(near * known, half), pool(far * known, half)):
        sums, total = (blur(pool(x, small), 1.0) for x in (powers * weight[..., None], weight))
        means = sums / (total[..., None] + 1e-9)
        means[..., 3] = (means[..., 3] - means[..., :3].square().sum(-1)).clamp(min=0)
        sides.append(sample(means, points))
    return sides


def _share(colours: Tensor, sides: list[Tensor], prior: Tensor) -> Tensor:
    """(n,) how far each colour lies from the far side's towards the near side's. Where the two
    are alike or vary much, the depth edge's own `prior` decides."""
    near, far = sides
    towards, offset = near[:, :3] - far[:, :3], colours - far[:, :3]
    doubt = DOUBT + 2 * (near[:, 3] + far[:, 3])
    mixture = ((offset * towards).sum(1) + doubt * prior) / (towards.square().sum(1) + doubt)
    surprise = offset.square().sum(1) / (far[:, 3] + 0.002)
    return ramp(mixture, 0.08, 0.75) * ramp(surprise, 1, 4).maximum(prior)
