"""From a soft estimate to stiff pieces: grow cells, merge them, choose the cuts, fit planes."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...depth_estimate import DepthEstimate
from ...image.raster import blur, dilate, resize, shape_of, step_height
from .cells import Borders, Cells, grow_cells
from .crumbs import without_crumbs
from .limbs import limbs_of
from .merging import merge
from .planes import DOWN, cell_moments, drawn, find_rods, pulled, solve_planes
from .rises import outlines_between, rises_of
from .seams import close_seams, tears
from .stiffness import stiffness_of
from .thin import with_thin_parts
from .tips import with_tips
from .upright import standing

BLUR = 0.01
"""In sides of the picture: how far to each side an estimate smears a depth edge."""
DOUBT = 0.03
"""Within a step of this height, the estimate counts for half."""
EDGE_STEP = 0.15
OWN_STEP = 0.2
"""Where there are edges, a sure one stands for that step, and disparity's own count this much."""
MERCY = 0.5
"""The share of a step that is overlooked within the subject."""
LEAST_CUT = 0.025
LEAST_INNER_CUT = 0.1
"""The steps that may tear: between pieces, and within one that is not the subject."""
HINGE = 0.004
LIFT = 0.015
"""Joins between pieces: where there is no tear, and where one is held open."""
LEVELLING = 2e-4
UPRIGHT = 1e-3
"""A piece whose points vary by less than this, in sides squared, hardly tilts."""
LIMP = 0.02
"""The share of its trust that a limb keeps, so that its owner sets its level."""
SMALL_THING = 0.004
"""Share of the picture. Smaller pieces stand upright, or they would shear with their ground."""
STEEPEST = 3.0
"""Disparity to a side. Whatever lies on a steeper slope shears, so such slopes are eased."""
EASING = 2.0
GIVING = 0.02
"""How firmly they are held to that slope, and the share of their trust that they keep."""
MOST_LEAN = 0.4
RIGHTING = 0.1
"""What stands upright is held to that slope down the picture, this firmly."""
COLOUR_TURNS = (5.0, 15.0, 15.0)
"""Radians to a unit of Lab, when colour must stand in for features."""


def cut(
    estimate: DepthEstimate, photo: Tensor, things: np.ndarray, exact: bool = False
) -> np.ndarray:
    """(H, W) disparity. Each of the (H, W) `things` above 0 is known to be one rigid piece.
    An `exact` estimate is the user's, and the photo's colours do not overrule it."""
    soft = resize(estimate.disparity.cpu().float(), shape_of(photo)).clamp(min=0)
    radius, edges = max(1, round(BLUR * soft.numel() ** 0.5)), torch.zeros_like(soft)
    steps = (step_height(soft, radius) / soft.clamp(min=0.7)).numpy()
    trust = 0.01 + 1 / (1 + (steps / DOUBT) ** 2)
    if estimate.edges is not None:
        edges = resize(estimate.edges.cpu().float(), shape_of(soft))
        steps *= OWN_STEP
    nearby = dilate(edges, radius // 2).numpy()
    lab = cv2.cvtColor(blur(photo.contiguous(), 0.6).numpy(), cv2.COLOR_RGB2Lab) / np.float32(255)
    lab[..., 0] *= 2.55

    cells = grow_cells(lab, soft.numpy(), things)
    borders, areas = Borders(cells), cells.areas / soft.numel()
    steps = borders.means(steps + EDGE_STEP * nearby)
    moments = cell_moments(cells, soft.numpy(), trust)
    marked, subject = cells.means(things).round().astype(int), np.zeros(len(areas))
    if estimate.subject is not None:
        subject = cells.pooled(estimate.subject.cpu().float().numpy()[..., None])[:, 0]
    features = _features(estimate, cells, lab)
    dividing = steps * (1 - MERCY * subject[borders.cells].min(0))
    pieces = merge(borders, dividing, areas, np.column_stack([features, subject]), moments, marked)

    first, second = pieces[borders.cells]
    whole = (marked > 0) | (np.bincount(pieces, (subject - 0.5) * areas) > 0)[pieces]
    cuts = np.where(
        first == second,
        ~whole[borders.cells[0]] & (steps > LEAST_INNER_CUT),
        marked[borders.cells].any(0) | (steps > LEAST_CUT),
    )
    levels = moments[:, 0, 3] / moments[:, 0, 0]
    limbs = limbs_of(levels, pieces, areas, borders, (marked == 0) & (not exact))
    cuts = cuts & ~limbs.necks | limbs.outlines
    within = (first == second) & ~cuts
    inner_joins, stiffness = stiffness_of(pieces, moments, whole, marked > 0)[:, borders.cells[0]]
    levelling = np.where(np.bincount(pieces, areas) < SMALL_THING, UPRIGHT, LEVELLING)[pieces]
    moments[limbs.cells] *= LIMP
    levelling[limbs.cells] = 1
    moments, rods = pulled(moments, 0.0, levelling), find_rods(lab[..., 0])

    def solved(moments: np.ndarray, cuts: np.ndarray, rises: np.ndarray) -> np.ndarray:
        joins = np.where(within, inner_joins, np.where(cuts, LIFT * (rises != 0), HINGE))
        return solve_planes(cells, borders, moments, joins, within * stiffness, rods, cuts * rises)

    draft = solved(moments, cuts, np.zeros(len(cuts)))
    rough = drawn(draft, cells)
    outlines = outlines_between(pieces, borders, nearby, features, subject)
    rises = rises_of(rough, pieces, borders, cuts & outlines)
    cuts = tears(rough, borders, cuts, rises != 0)
    excess = (np.linalg.norm(draft[:, 1:], axis=1) / STEEPEST).clip(1)
    # A slope that is eased gives way, and does not drag what it is joined to.
    moments[excess > 1] *= GIVING
    moments = pulled(moments, draft[:, 1:] / excess[:, None], EASING * (excess > 1))
    if not exact:
        upright = cells.means(standing(lab, soft.numpy()) * trust) ** 2
        moments = pulled(
            moments, MOST_LEAN, RIGHTING * upright * (draft[:, DOWN] > MOST_LEAN), (DOWN,)
        )
    planes = solved(moments, cuts, rises)
    disparity = cv2.medianBlur(close_seams(drawn(planes, cells), borders, cuts), 5)
    if exact:
        return disparity
    disparity = without_crumbs(with_thin_parts(disparity, lab, things > 0), things > 0)
    return with_tips(disparity, lab, things > 0)


def _features(estimate: DepthEstimate, cells: Cells, lab: np.ndarray) -> np.ndarray:
    """(cells, c) unit vectors. Where the estimate has none, colour stands in."""
    if estimate.features is None:
        angles = cells.pooled(lab) * COLOUR_TURNS
        return np.column_stack([np.cos(angles), np.sin(angles)]) / 3**0.5
    return cells.pooled(estimate.features.cpu().float().numpy())
