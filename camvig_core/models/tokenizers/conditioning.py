"""What the transformer and the anchored decoder are told about a photo's depth."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID
from ...depth_estimate import limit_range
from ...image.raster import pool, resize
from ..depth.dino import last_block
from ..depth.model import DepthModel
from .base import Anchor

DISPARITY_WIDTH = 3
"""The length of each vector from `disparity_cells`."""


def conditioned(anchor: Anchor, photo: Tensor, depth: DepthModel, cells: str) -> Anchor:
    """Add the depth of an (H, W, 3) photo to its anchor. `cells` is as in `AnchoredConfig`."""
    features = depth.features(photo, depth.config.depth_grid)
    prediction = depth.predict(photo, features)
    if cells == "summary":  # a summary cannot be resampled, so it needs a pass of its own
        anchor = conditioned_on_token_grid(anchor, depth.features(photo, GRID), depth, cells)
    else:
        disparity = limit_range(depth.widened(prediction)[0, 0])
        anchor = replace(anchor, cells=disparity_cells(disparity), features=cell_features(features))
    return replace(anchor, guide=prediction.disparity[0, 0], depth=depth.estimate(prediction))


def conditioned_on_token_grid(
    anchor: Anchor, features: Tensor, depth: DepthModel, cells: str
) -> Anchor:
    """Add depth to an anchor, from its photo's (16, 16, c) DINOv2 features."""
    prediction = depth.predict(anchor.pixels, features)
    guide = prediction.disparity[0, 0]
    if cells == "summary":
        vectors = depth.network.centred(prediction.summary[0])
    else:
        vectors = disparity_cells(guide)
    return replace(anchor, cells=vectors, guide=guide, features=cell_features(features))


def disparity_cells(disparity: Tensor, median: float | None = None) -> Tensor:
    """Return (256, 3): each token's mean disparity, and two signs for its place in the mosaic.

    The median is subtracted, because camera travel is measured in median depths.
    """
    cells = pool(disparity.cpu().contiguous(), (GRID, GRID)) - (median or float(disparity.median()))
    rows = (-1.0) ** torch.arange(GRID)[:, None].expand(-1, GRID)
    return torch.stack([cells, rows, rows * rows.T], -1).view(-1, 3).to(disparity.device)


def cell_features(features: Tensor) -> Tensor:
    """Resample the last block of (h, w, c) DINOv2 features to one vector for each of 256 tokens.

    Averaging shortens the vectors, more so from a finer grid, so they are normalised again.
    """
    cells = resize(last_block(features).cpu().contiguous(), (GRID, GRID)).flatten(0, 1)
    return F.layer_norm(cells, cells.shape[1:]).to(features.device)
