"""From a soft estimate to stiff pieces: grow cells, merge them, choose the cuts, fit planes."""

import cv2
import numpy as np
from torch import Tensor

from ...depth_estimate import DepthEstimate
from ...raster import blur, resize, shape_of
from ..depth_edges import step_height
from .cells import Borders, Cells, grow_cells
from .merging import merge, unlikeness
from .planes import cell_moments, find_rods, solve_planes
from .seams import close_seams

BLUR = 0.01
"""In sides of the picture: how far to each side an estimate smears a depth edge."""
DOUBT = 0.03
"""Within a step of this height, the estimate counts for half."""
EDGE_STEP = 0.1
"""The step that a sure edge stands for."""
LEAST_CUT = 0.02
UNLIKE = 0.4
"""The cosine distance between the features of things that have nothing in common."""
STIFFNESS = 0.002
RIGID = 0.2
"""The subject's stiffness. Its fourth root is the distance over which a piece is flat."""
HINGE = 0.001
"""How firmly pieces that touch are joined. Within a piece it is 1."""
COLOUR_TURNS = (5.0, 15.0, 15.0)
"""Radians to a unit of Lab, when colour must stand in for features."""


def cut(estimate: DepthEstimate, photo: Tensor, things: np.ndarray) -> np.ndarray:
    """(H, W) disparity. Each of the (H, W) `things` above 0 is known to be one rigid piece."""
    shape = shape_of(photo)
    soft = resize(estimate.disparity.cpu().float(), shape).clamp(min=0)
    radius = max(1, round(BLUR * soft.numel() ** 0.5))
    steps = (step_height(soft, radius) / soft.clamp(min=0.7)).numpy()
    trust = 0.01 + 1 / (1 + (steps / DOUBT) ** 2)
    if estimate.edges is not None:
        edges = resize(estimate.edges.cpu().float(), shape)
        steps = 0.5 * steps + EDGE_STEP * cv2.dilate(edges.numpy(), np.ones((radius | 1,) * 2))
    lab = cv2.cvtColor(blur(photo.contiguous(), 0.6).numpy(), cv2.COLOR_RGB2Lab) / np.float32(255)
    lab[..., 0] *= 2.55

    cells = grow_cells(lab, soft.numpy(), things)
    borders = Borders(cells)
    steps, moments = borders.means(steps), cell_moments(cells, soft.numpy(), trust)
    features, marked = _features(estimate, cells, lab), cells.means(things).round().astype(int)
    areas = cells.areas / soft.numel()
    pieces = merge(borders, steps, areas, features, moments, marked)

    first, second = pieces[borders.cells]
    pooled = np.zeros((pieces.max() + 1, features.shape[1]))
    np.add.at(pooled, pieces, features * areas[:, None])
    unlike = unlikeness(pooled[first], pooled[second]) / UNLIKE
    known = marked[borders.cells].any(0)
    cuts = (first != second) & (known | (steps * unlike**2 > LEAST_CUT))
    joins = np.where(first == second, 1.0, HINGE * ~cuts)
    rigid = marked > 0
    if estimate.subject is not None:
        subject = cells.pooled(estimate.subject.cpu().float().numpy()[..., None])[:, 0]
        rigid |= (np.bincount(pieces, (subject - 0.5) * areas) > 0)[pieces]
    stiffness = (first == second) * np.where(rigid[borders.cells[0]], RIGID, STIFFNESS)
    planes = solve_planes(cells, borders, moments, joins, stiffness, find_rods(lab[..., 0]))
    return cv2.medianBlur(close_seams(planes, borders, cuts), 5)


def _features(estimate: DepthEstimate, cells: Cells, lab: np.ndarray) -> np.ndarray:
    """(cells, c) unit vectors. Where the estimate has none, colour stands in."""
    if estimate.features is None:
        angles = cells.pooled(lab) * COLOUR_TURNS
        return np.column_stack([np.cos(angles), np.sin(angles)]) / 3**0.5
    return cells.pooled(estimate.features.cpu().float().numpy())
