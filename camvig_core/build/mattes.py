"""The front layer's alpha: a soft matte along each tear that follows the photo's colours."""

import math
from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from ..image.raster import blur, dilate, erode, pool, ramp, resize, sample, scaled, shape_of
from .depth_edges import DepthEdges

FRINGE, INSET = 4.5, 3.0
"""A matte reaches this many disparity pixels outside a tear, for hair, and this many inside it."""
GUARD = 2
"""The layer is clear for this many disparity pixels on each side of a tear, so that no sample
mixes the two sides."""
CLEARED = FRINGE + 2 * GUARD + 2
"""The farthest from a tear that the front layer may be clear."""
DOUBT = 0.03
"""Two sides whose colours differ by the root of this tell as much as the depth edge does."""
SURPRISE = 3, 8
"""A colour outside a tear starts to count as hair, and counts fully, when its squared distance from
the far side's mean is this many variances. Any less, and chips of a busy background travel too."""
FAINTEST = 10
"""A matte that is fainter than this, of 255, is dropped."""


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
        """Matte an (H, W, 3) uint8 picture, whose colours count where (h, w) `known` is true."""
        size, distance = shape_of(picture), edges.distance
        band, outside = (distance > -FRINGE) & (distance < INSET), distance < 0
        matte = _matte(picture, known, distance, band)
        shown = (pool(matte, shape_of(distance)) > 0) | (distance.abs() < 1)
        carried = dilate(shown, GUARD) & outside & (distance > -CLEARED)
        # Closing the gaps removes slivers of the far side, which would float between two outlines.
        cleared = erode(dilate(dilate(carried, GUARD) & outside, 2 * GUARD), 2 * GUARD) & outside
        alpha = matte.where(resize((cleared | band).byte() * 255, size) > 127, 255)
        # Lenses and JPEG smear an outline a little further than any matte shows.
        rim = resize(dilate(shown, 1).byte() * 255, size)
        return cls(alpha, rim, edges.near.where(carried, disparity))


def _matte(picture: Tensor, known: Tensor, distance: Tensor, band: Tensor) -> Tensor:
    """Return (H, W) uint8: the near side's share of each pixel in the band, and 0 elsewhere."""
    size = shape_of(picture)
    y, x = (resize(band.byte() * 255, size) > 127).nonzero().T
    points = torch.stack([(x + 0.5) / size[1], (y + 0.5) / size[0]])
    # Blurring hides the disparity's pixels. Far from a tear the distance jumps, so not there.
    stepped, blurred = (
        sample(distance, points, "nearest"),
        blur(distance.clamp(-FRINGE, INSET), 1.0),
    )
    inside = sample(blurred, points).where(stepped.abs() < 2.1, stepped)
    prior = ramp(inside, -0.8, 0.4)
    found = _near_share(picture[y, x] / 255, _side_colours(picture, known, distance, points), prior)
    found = (found * ramp(inside, -FRINGE, 2 - FRINGE)).maximum(ramp(inside, 0, 2))
    share = 255 * prior.lerp(found, sample(known.float(), points))
    matte, rooted = torch.zeros(2, *size, dtype=torch.uint8)
    matte[y, x] = share.round().byte() * (share > FAINTEST)
    # Hair grows from its owner, so the matte may only thin outwards, and has no flecks.
    rooted[y, x] = matte[y, x] * (inside > -1)
    for _ in range(math.ceil(FRINGE * size[0] / len(distance))):
        cv2.min(dilate(rooted, 1).numpy(), matte.numpy(), rooted.numpy())
    return rooted


def _side_colours(picture: Tensor, known: Tensor, distance: Tensor, points: Tensor) -> list[Tensor]:
    """Return the (n, 4) mean colour and variance round the points, on the near and far sides."""
    half, small = (scaled(shape_of(distance), share) for share in (1 / 2, 1 / 4))
    colours = pool(picture, half) / 255
    moments = torch.dstack([colours, colours.square() @ colours.new_ones(3)])
    # Pixels close to the tear may be mixed, so they count only where there are no others.
    near = (distance > 0) * (distance < 2 * INSET) * (0.05 + ramp(distance, 1, INSET))
    far = (distance < 0) * (distance > -2 * FRINGE) * (0.02 + ramp(-distance, 2, FRINGE))
    sides = []
    for weight in (pool(near * known, half), pool(far * known, half)):
        sums, total = (blur(pool(x, small), 1.0) for x in (moments * weight[..., None], weight))
        means = sums / (total[..., None] + 1e-9)
        means[..., 3] = (means[..., 3] - means[..., :3].square().sum(-1)).clamp(min=0)
        sides.append(sample(means, points))
    return sides


def _near_share(colours: Tensor, sides: list[Tensor], prior: Tensor) -> Tensor:
    """Return how far each of (n, 3) colours lies from the far side's towards the near side's.

    Where the two sides are alike, or vary much, the depth edge's own `prior` decides.
    """
    near, far = sides
    towards, offset = near[:, :3] - far[:, :3], colours - far[:, :3]
    doubt = DOUBT + 2 * (near[:, 3] + far[:, 3])
    mixture = ((offset * towards).sum(1) + doubt * prior) / (towards.square().sum(1) + doubt)
    surprise = offset.square().sum(1) / (far[:, 3] + 0.002)
    return ramp(mixture, 0.08, 0.75) * ramp(surprise, *SURPRISE).maximum(prior)
