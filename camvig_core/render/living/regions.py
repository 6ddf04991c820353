"""From the cells that move to the pixels that do. Colours and depth only settle the outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve
from torch import Tensor

from ...image.raster import (
    centres,
    dilate,
    erode,
    mean_about,
    pool,
    ramp,
    resize,
    sample,
    shape_of,
    shrunk,
)

SIDE = 160
"""Regions are found on the area of this square."""
VOTERS = (48, 48)
APART = {"place": 0.2, "light": 9.0, "hue": 3.5, "grain": 0.45, "disparity": 0.08}
"""Pixels that differ by this much in one way have an eighth of the say about each other."""
ON_OUTLINE = 0.15
"""The say of a cell that has a neighbour of the other kind, and so may hold both."""
COHESION = 30.0
"""How much more a pixel goes by its neighbours than by the vote, where no edge parts them."""
CRISP, STARK = (12.0, 4.0), 3.0
"""An edge of over so many levels, plus so many times the grain about it, may be a solid thing's,
and at so many times that it is."""
NARROW, NEARER = 0.2, 0.08
"""So is what is under this share of the picture wide, and this share nearer than its setting."""
CAUTION = 0.7
"""The added say of a still pixel: a patch of sky left behind shows less than a mast carried off."""
_AT_ONCE = 1024


@dataclass(frozen=True)
class Voters:
    """Pixels of the photo, which tell those that look like them whether to move."""

    traits: Tensor
    """(n, c)"""
    says: Tensor
    """(n, 2) for moving, and for holding still."""

    @classmethod
    def of(cls, traits: Tensor, moves: Tensor, say: Tensor) -> "Voters":
        """From (h, w, c) traits, and two maps of any size."""
        traits, moves, say = (sample(x, centres(VOTERS), "nearest") for x in (traits, moves, say))
        return cls(traits.flatten(0, 1), torch.dstack([say * moves, say - say * moves]).view(-1, 2))

    def chance(self, traits: Tensor) -> Tensor:
        """(...) that pixels of these (..., c) traits move."""
        votes = torch.cat(
            [
                torch.cdist(some, self.traits).square_().add_(1).reciprocal_().pow_(3) @ self.says
                for some in traits.reshape(-1, traits.shape[-1]).split(_AT_ONCE)
            ]
        )
        return (votes[:, 0] / votes.sum(1).clamp(min=1e-30)).view(traits.shape[:-1])


def looks_of(colour: Tensor, points: Tensor) -> Tensor:
    """(h, w, 5) traits of a uint8 picture whose pixels lie at (2, h, w) points of the photo."""
    small = pool(colour, shape_of(points[0])) / 255
    lab = torch.from_numpy(cv2.cvtColor(small.numpy(), cv2.COLOR_RGB2Lab))
    lab /= torch.tensor([APART["light"], APART["hue"], APART["hue"]])
    return torch.dstack([lab, points.clamp(0, 1).movedim(0, -1) / APART["place"]])


def moving_region(picture: Tensor, disparity: Tensor, cells: Tensor) -> Tensor:
    """(h, w) in 0..1 over a uint8 picture. It reaches at most a cell beyond the boolean `cells`."""
    shape, detail = shrunk(shape_of(picture), SIDE), _detail(picture)
    looks, depth = looks_of(picture, centres(shape)), (resize(disparity, shape) + 0.5).log()
    # The median, so that an outline alone does not count as grain.
    grain = torch.from_numpy(cv2.medianBlur((pool(detail, shape) + 3).log().numpy(), 5))
    traits = torch.dstack([looks, grain / APART["grain"], depth / APART["disparity"]])
    say = torch.where(dilate(cells, 1) == erode(cells, 1), 1, ON_OUTLINE)
    chance = Voters.of(traits, cells.float(), say).chance(traits)

    usual = resize(mean_about(grain, chance.square(), 0.08 * SIDE).exp(), shape_of(detail))
    crispness = detail / (CRISP[0] + CRISP[1] * usual)
    crisp, stark = (pool((crispness > x).float(), shape) > 0.15 for x in (1, STARK))
    nearer = _stands_out(depth)
    # A cloud may have a crisp edge too, but it joins on to nothing that is still.
    solid = _joined_to(erode(dilate(crisp, 2), 2), stark | nearer | (chance < 0.3))
    free = ~(solid | nearer)
    # Cells on outlines have now been told apart, and the second vote is the cleaner for it.
    moves = ramp(chance, 0.45, 0.8) * free
    chance = Voters.of(traits, moves, 1 + CAUTION * (1 - moves)).chance(traits) * free
    region = _cohering(chance, traits[..., [0, 1, 2, -1]]) * free
    return region * ramp(resize(dilate(cells, 1).float(), shape), 0.3, 1)


def _detail(picture: Tensor) -> Tensor:
    """The strength of the finest detail, in levels."""
    small = resize(picture, shrunk(shape_of(picture), 2.5 * SIDE)).numpy()
    return torch.from_numpy(cv2.Laplacian(small, cv2.CV_32F)).abs().amax(2)


def _joined_to(marked: Tensor, seeds: Tensor) -> Tensor:
    """The marked patches that have a seed in them."""
    patches = torch.from_numpy(cv2.connectedComponents(marked.byte().numpy())[1])
    return marked & torch.isin(patches, patches[seeds])


def _stands_out(depth: Tensor) -> Tensor:
    """Where something narrow is nearer than all about it, as no slope is."""
    reach = round(NARROW * SIDE / 2)
    padded = torch.nn.functional.pad(depth[None], (reach,) * 4, "replicate")[0]
    return depth - dilate(erode(padded, reach), reach)[reach:-reach, reach:-reach] > NEARER


def _cohering(chance: Tensor, traits: Tensor) -> Tensor:
    """Evened out between neighbours that differ no more than is usual about them."""
    numbers = np.arange(count := chance.numel()).reshape(chance.shape)
    links = sparse.csr_array((count, count))
    for axis in (0, 1):
        if chance.shape[axis] > 1:
            step = traits.diff(dim=axis).norm(dim=2)
            usual = torch.from_numpy(cv2.medianBlur(step.numpy(), 5))
            weight = COHESION * (-(step / (0.25 + 1.5 * usual)).square()).exp() / (1 + 4 * usual)
            ends = np.delete(numbers, -1, axis).ravel(), np.delete(numbers, 0, axis).ravel()
            links += sparse.csr_array((weight.flatten().numpy(), ends), shape=(count, count))
    links += links.T
    system = sparse.diags(1 + links.sum(1)) - links
    solved = spsolve(system.tocsc(), chance.flatten().double().numpy(), "MMD_AT_PLUS_A")
    return torch.from_numpy(solved).float().view_as(chance)
