"""Iron out the ripples in solved nearness, which would make walls wobble and faces warp.

Between cliffs the surface bends like a stiff plate. Along a straight line in space nearness is
linear in the picture, so the photo's straight edges act as rods in that plate.
"""

import math

import cv2
import numpy as np
import torch
from scipy import linalg, sparse
from torch import Tensor

from ...raster import centres, dilate, erode, quantise, resize, sample, shape_of, shrunk
from ..depth_edges import step_height

NODES = 96
PLATE = 50.0
ROD = 8e3
"""Stiffnesses. The fourth root of each is the number of nodes over which it smooths."""
SHORTEST_ROD = 6
TEAR = 0.12
"""Cliffs that come out lower than this are closed again."""
MENDED = 0.25
"""A straight edge that crosses a cliff lower than this shows that the cliff is not real."""


def stiffen(nearness: Tensor, photo: Tensor) -> Tensor:
    """(H, W) nearness with the same tall cliffs, smooth between them. The photo is (H, W, 3)."""
    shape = shrunk(shape_of(nearness), NODES)
    if min(shape) < 4:
        return nearness
    if shape[1] > shape[0]:  # short rows keep the system's band narrow
        return stiffen(nearness.T.contiguous(), photo.transpose(0, 1).contiguous()).T.contiguous()
    points = centres(shape, nearness.device)
    nodes = sample(nearness, points, "nearest")
    given = nodes.cpu().double().numpy()
    rods = _rods(photo, given)
    # From node to node a steep slope looks like a cliff; from pixel to pixel it does not.
    sheer = dilate(step_height(nearness, 1), math.ceil(len(nearness) / shape[0] / 2))
    halfway = (points[:, 1:] + points[:, :-1]) / 2, (points[:, :, 1:] + points[:, :, :-1]) / 2
    cliffs = [
        step & (sample(sheer, between) > TEAR / 2).cpu().numpy()
        for step, between in zip(_steps(given, TEAR / 2), halfway, strict=True)
    ]
    draft = _solve(given, cliffs, rods)
    cliffs = [was & stays for was, stays in zip(cliffs, _steps(draft, TEAR), strict=True)]
    solved = torch.from_numpy(_solve(given, cliffs, rods).clip(given.min(), given.max())).float()
    solved = solved.to(nodes.device)
    beside = resize(torch.from_numpy(_beside(cliffs)).to(nodes), shape_of(nearness)) > 0
    return torch.where(beside, _by_side(solved, nodes, nearness), resize(solved, shape_of(beside)))


def _beside(cliffs: list[np.ndarray]) -> np.ndarray:
    """The nodes that have a cliff on any side."""
    down, right = np.pad(cliffs[0], ((1, 1), (0, 0))), np.pad(cliffs[1], ((0, 0), (1, 1)))
    return down[1:] | down[:-1] | right[:, 1:] | right[:, :-1]


def _steps(values: np.ndarray, height: float) -> list[np.ndarray]:
    """Whether each node steps by that much to the one below it, and to the one on its right."""
    pairs = (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])
    return [np.abs(a - b) > height * np.clip(np.minimum(a, b), 0.8, None) for a, b in pairs]


def _rows(nodes: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_array:
    """One equation for each row of (n, k) node numbers."""
    starts = np.arange(len(nodes) + 1) * nodes.shape[1]
    entries = np.broadcast_to(weights, nodes.shape).ravel()
    return sparse.csr_array((entries, nodes.ravel(), starts), (len(nodes), count))


def _rods(photo: Tensor, given: np.ndarray) -> sparse.csr_array:
    """Second differences along both sides of each straight edge; an outline has two depths."""
    height, width = given.shape
    grey = cv2.cvtColor(quantise(photo).cpu().numpy(), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    ends = (ends + 0.5) * [width / grey.shape[1], height / grey.shape[0]] - 0.5
    triples = [np.zeros((0, 3, 2))]
    for start, end in ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) >= SHORTEST_ROD]:
        length = np.linalg.norm(end - start)
        along = (end - start) / length
        line = start + along * (np.arange(int(length))[:, None, None] + [[-0.5], [0.5], [1.5]])
        triples += [line + side * np.array([along[1], -along[0]]) for side in (-1.2, 0, 1.2)]
    points = np.concatenate(triples)
    points = points[((points >= 0) & (points < [width - 1, height - 1])).all((1, 2))]
    corner, (x, y) = points.astype(int) @ [1, width], np.moveaxis(points % 1, -1, 0)
    nodes = (corner[..., None] + [0, 1, width, width + 1]).reshape(-1, 12)
    shares = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], -1)
    weights = (shares * [[1], [-2], [1]]).reshape(-1, 12)
    values = given.ravel()[nodes]
    whole = values.max(1) - values.min(1) < MENDED * np.clip(values.min(1), 0.8, None)
    return _rows(nodes[whole], weights[whole], given.size)


def _solve(given: np.ndarray, cliffs: list[np.ndarray], rods: sparse.csr_array) -> np.ndarray:
    down, right = cliffs
    width, number = given.shape[1], np.arange(given.size).reshape(given.shape)
    twisted = down[:, 1:] | down[:, :-1] | right[1:] | right[:-1]
    bends = [
        (number[:-2][~(down[1:] | down[:-1])], [0, width, 2 * width], [1, -2, 1]),
        (number[:, :-2][~(right[:, 1:] | right[:, :-1])], [0, 1, 2], [1, -2, 1]),
        (number[:-1, :-1][~twisted], [0, 1, width, width + 1], [1.4, -1.4, -1.4, 1.4]),
    ]
    plate = sparse.vstack(
        [
            _rows(first[:, None] + rest, np.array(taps, float), given.size)
            for first, rest, taps in bends
        ]
    )
    upper = sparse.triu(PLATE * plate.T @ plate + ROD * rods.T @ rods, format="coo")
    band = np.zeros((3 * width + 4, given.size), order="F")
    band[upper.row - upper.col - 1, upper.col] = upper.data
    # The solved values sag towards the other side next to a cliff, so they count for less there.
    trust = np.where(_beside(cliffs), 0.1, 1.0).ravel()
    band[-1] += trust
    return linalg.solveh_banded(band, trust * given.ravel(), overwrite_ab=True).reshape(given.shape)


def _by_side(solved: Tensor, nodes: Tensor, nearness: Tensor) -> Tensor:
    """Each pixel interpolates between the nodes around it that are on its own side of any cliff."""
    shape, (rows, columns) = shape_of(nearness), shape_of(nodes)
    y, x = (
        ((torch.arange(side, device=nodes.device) + 0.5) * count / side - 0.5).clamp(0, count - 1)
        for side, count in zip(shape, (rows, columns), strict=True)
    )
    tolerance = resize(dilate(nodes, 1) - erode(nodes, 1), shape).clamp(min=TEAR) / 4
    total, weight = 1e-7 * nearness, torch.full_like(nearness, 1e-7)
    for row in (y.floor(), y.floor() + 1):
        for column in (x.floor(), x.floor() + 1):
            at = row.long().clamp(max=rows - 1), column.long().clamp(max=columns - 1)
            before, after = (part[at[0]].index_select(1, at[1]) for part in (nodes, solved))
            share = (1.001 - (y - row).abs())[:, None] * (1.001 - (x - column).abs())
            share *= torch.exp(-((before - nearness) / tolerance).square())
            total += share * after
            weight += share
    return total / weight
