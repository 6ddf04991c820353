"""Refines the coarse grid of moving tokens into a region that follows the photo's outlines.

The tokens decide what moves. Colour and depth only decide where that ends.
"""

import cv2
import torch
from torch import Tensor

from ...image.raster import (
    blur,
    centres,
    components,
    dilate,
    erode,
    pool,
    ramp,
    resize,
    sample,
    shape_of,
    shape_within,
    weighted_blur,
)

SIDE = 160
"""Regions are maps with the area of a square of this side."""
SAMPLES = (48, 48)
"""The grid of labelled pixels from which the others are classified."""
BANDWIDTHS = {"position": 0.2, "lightness": 9.0, "chroma": 3.5, "grain": 0.45, "disparity": 0.08}
"""A sample that differs from a pixel by this much in one feature has an eighth of the weight."""
BOUNDARY_WEIGHT = 0.15
"""The weight of a token on the boundary of the moving ones, which may cover both kinds of pixel."""
EDGE_LEVELS, EDGE_GRAINS = 12.0, 4.0
"""A sharp edge is stronger than this many grey levels plus this many times the region's grain."""
NARROW, NEARER = 0.2, 0.08
"""A spire or a mast is under this share of the picture wide, and this much nearer than its sky."""
_PIXELS_AT_ONCE = 1024


def moving_region(picture: Tensor, disparity: Tensor, tokens: Tensor) -> Tensor:
    """Return (h, w) in 0..1: where a uint8 picture moves, given the boolean grid of moving tokens.

    The region reaches at most one token beyond those that move.
    """
    shape, detail = shape_within(shape_of(picture), SIDE), _detail(picture)
    log_disparity = (resize(disparity, shape) + 0.5).log()  # the offset steadies the sky's noise
    # The median keeps an outline alone from counting as grain.
    grain = torch.from_numpy(cv2.medianBlur((pool(detail, shape) + 3).log().numpy(), 5))
    others = grain / BANDWIDTHS["grain"], log_disparity / BANDWIDTHS["disparity"]
    features = torch.dstack([colour_features(picture, centres(shape)), *others])
    weights = torch.where(dilate(tokens, 1) == erode(tokens, 1), 1, BOUNDARY_WEIGHT)
    chance = classified(features, features, tokens.float(), weights)

    # Twigs and masts can have the sky's colour. They are told by their sharp edges, which join on
    # to something still, as a cloud's never do, or by being nearer than all round them.
    usual = resize(weighted_blur(grain, chance.square(), 0.08 * SIDE).exp(), shape_of(detail))
    edges = pool((detail > EDGE_LEVELS + EDGE_GRAINS * usual).float(), shape) > 0.15
    spires = _top_hat(log_disparity) > NEARER
    solid = spires | _joined_to(erode(dilate(edges, 2), 2), spires | (chance < 0.3))
    region = ramp(blur(chance, 1.0), 0.3, 0.8) * ~solid
    return region * ramp(resize(dilate(tokens, 1).float(), shape), 0.3, 1)


def colour_features(colour: Tensor, points: Tensor) -> Tensor:
    """Return (h, w, 5) Lab colour and position, in bandwidths, of a uint8 picture.

    `points` is (2, h, w), and says where the picture lies over the photo.
    """
    small = pool(colour, shape_of(points[0])) / 255
    lab = torch.from_numpy(cv2.cvtColor(small.numpy(), cv2.COLOR_RGB2Lab))
    lab /= torch.tensor([BANDWIDTHS[name] for name in ("lightness", "chroma", "chroma")])
    return torch.dstack([lab, points.clamp(0, 1).movedim(0, -1) / BANDWIDTHS["position"]])


def classified(queries: Tensor, features: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Return the chance that pixels with these (..., c) features move, by kernel regression.

    It learns from a picture's (h, w, c) `features`, and maps of its 0..1 labels and their weights.
    """
    features, labels, weights = (
        sample(each, centres(SAMPLES), "nearest").flatten(0, 1)
        for each in (features, labels, weights)
    )
    votes = torch.stack([weights * labels, weights], 1)
    sums = torch.cat(
        [
            torch.cdist(some, features).square_().add_(1).reciprocal_().pow_(3) @ votes
            for some in queries.reshape(-1, queries.shape[-1]).split(_PIXELS_AT_ONCE)
        ]
    )
    return (sums[:, 0] / sums[:, 1].clamp(min=1e-30)).view(queries.shape[:-1])


def _detail(picture: Tensor) -> Tensor:
    """Return the strength of a picture's fine detail, in grey levels."""
    small = resize(picture, shape_within(shape_of(picture), 2.5 * SIDE)).numpy()
    return torch.from_numpy(cv2.Laplacian(small, cv2.CV_32F)).abs().amax(2)


def _joined_to(marked: Tensor, seeds: Tensor) -> Tensor:
    """Return the connected parts of a boolean map that contain a seed."""
    parts = components(marked)[0]
    return marked & torch.isin(parts, parts[seeds].unique())


def _top_hat(values: Tensor) -> Tensor:
    """Return how far narrow peaks rise above their surroundings. A slope gives 0."""
    reach = round(NARROW * SIDE / 2)
    padded = torch.nn.functional.pad(values[None], (reach,) * 4, "replicate")[0]
    return values - dilate(erode(padded, reach), reach)[reach:-reach, reach:-reach]
