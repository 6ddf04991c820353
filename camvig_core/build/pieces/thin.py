"""Thin parts before a plain backdrop, such as legs, spires and stalks, go with their owner.

The depth network cannot see what is much thinner than its cells, but colour shows it plainly.
"""

import cv2
import numpy as np
import torch

from ...image.raster import nearest, push_pull
from ..depth_edges import LEAST_JUMP
from .cells import disc, lengths

CALM = 0.012
"""A backdrop changes by less than this a pixel, in Lab from 0 to 1."""
BACKDROP = 0.01
"""The least share of the picture that one covers."""
MARGIN = 4
"""In pixels. So close to an outline, even a backdrop is not calm."""
CONTRAST = 0.07
"""What differs less from the backdrop may be a soft shadow on it."""
WIDEST = 0.04
"""In sides of the picture. The estimate is left to judge anything wider."""
KNOT, LARGEST = 0.003, 0.015
"""Shares of the picture. A thick place under the first is still of the thin part, and a tangle over
the second is a thing of its own."""
CLEAR = 0.75
"""The share of a part's surroundings that must be backdrop."""
CREASE = 0.05
"""A line whose two sides differ by more is where two surfaces meet, and no part of anything."""
RIM = 2
"""Pixels of backdrop that go along with it, so that its matte has room."""
SEEN = 0.2
"""A line that leaves the picture may pass behind its owner, unless the estimate has this share of
it in front."""


def with_thin_parts(disparity: np.ndarray, lab: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """(H, W) disparity, in which each thin part is as near as the thing that it is joined to.
    What is `marked` has a known outline, and neither gains a part nor loses one."""
    side = disparity.size**0.5
    backdrop = _backdrops(disparity, lab)
    if not backdrop.any():
        return disparity
    maps = torch.from_numpy(np.dstack([lab, disparity]))
    distance, closest = nearest(torch.from_numpy(backdrop))
    behind = maps.flatten(0, 1)[closest].numpy()
    # A body may have the backdrop's colour in places, as a glass tower has the sky's.
    inside = distance.numpy() > MARGIN + WIDEST * side / 4
    figure = (inside | (lengths(lab - behind[..., :3]) > CONTRAST)).astype(np.uint8)
    clear = (figure == 0) & (distance.numpy() <= MARGIN)
    body = _larger_than(KNOT, cv2.morphologyEx(figure, cv2.MORPH_OPEN, disc(WIDEST * side / 2)))
    thin = cv2.morphologyEx(figure, cv2.MORPH_CLOSE, disc(1)) * ~(body | marked)
    lead = (disparity - behind[..., 3]) / behind[..., 3].clip(1)
    unlike = lengths(cv2.morphologyEx(behind[..., :3], cv2.MORPH_GRADIENT, disc(2)))

    count, parts, boxes, _ = cv2.connectedComponentsWithStats(thin)
    result, pad = disparity.copy(), RIM + 4
    for number in range(1, count):
        x, y, width, height, area = boxes[number]
        if not 4 <= area <= LARGEST * disparity.size:
            continue
        box = np.s_[max(0, y - pad) : y + height + pad, max(0, x - pad) : x + width + pad]
        part = (parts[box] == number).astype(np.uint8)
        rim, around = (cv2.dilate(part, disc(radius)) > 0 for radius in (RIM, pad - 1))
        owner, free = around & body[box], around & ~rim & ~body[box]
        if not (owner.any() and free.any()) or clear[box][free].mean() < CLEAR:
            continue
        if marked[box][around].any() or np.quantile(unlike[box][part > 0], 0.75) > CREASE:
            continue
        leaves = min(x, y) == 0 or x + width == parts.shape[1] or y + height == len(parts)
        if leaves and (lead[box][part > 0] > LEAST_JUMP).mean() < SEEN:
            continue
        # Whatever also ends on something far is a line in the background.
        ends, places = cv2.connectedComponents(owner.astype(np.uint8))
        levels = [np.quantile(disparity[box][places == end], 0.75) for end in range(1, ends)]
        far = np.median(behind[box][..., 3][rim])
        if min(levels) - far > max(LEAST_JUMP * max(far, 1), 2 * np.ptp(levels)):
            held = torch.from_numpy(np.array([0, *levels], np.float32)[places.astype(int)])
            level = push_pull(held, torch.from_numpy(owner)).numpy()
            result[box] = np.where(rim, np.maximum(result[box], level), result[box])
    return result


def _backdrops(disparity: np.ndarray, lab: np.ndarray) -> np.ndarray:
    """(H, W) bool: the insides of large, calm regions that lie behind more than they hide."""
    change = cv2.morphologyEx(cv2.blur(lab, (3, 3)), cv2.MORPH_GRADIENT, disc(1))
    calm = (lengths(change) < 2 * CALM).astype(np.uint8)
    large = _larger_than(BACKDROP, cv2.erode(calm, disc(1)))
    regions, around = cv2.connectedComponents(large.astype(np.uint8))[1], disc(MARGIN + 2)
    behind = cv2.dilate(disparity, around) - disparity > LEAST_JUMP
    ahead = disparity - cv2.erode(disparity, around) > LEAST_JUMP
    votes = np.bincount(regions.ravel(), behind.ravel() - 1.0 * ahead.ravel())
    return large & (votes > 0)[regions.astype(int)]


def _larger_than(share: float, mask: np.ndarray) -> np.ndarray:
    """(H, W) bool: those regions of the uint8 mask that cover over that share of the picture."""
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask)
    return (stats[:, cv2.CC_STAT_AREA] > share * mask.size)[regions.astype(int)] & (regions > 0)
