"""Tips, rims and stray leaves that an outline has cut off go back to their owner.

Colour shows them wherever they stand out, alone, from the grain of what is behind.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ...image.raster import nearest, push_pull
from ..depth_edges import LEAST_JUMP, DepthEdges
from .cells import disc, lengths

WIDEST = 0.025
"""In sides of the picture. Anything wider counts as backdrop."""
TAINTED = 3
"""In pixels. So close to an outline, the far side has some of the near side's colour."""
FAINTEST = 0.02
"""In Lab from 0 to 1: the least contrast that is seen before a plain backdrop."""
GRAIN, BOLD = 4.0, 10.0
"""In the backdrop's own median contrast: what a tip's pixels need, and what its boldest need."""
CRISP = 0.6
"""The share of its contrast that it must gain within a pixel. Clouds and shadows are softer."""
THICKEST = 4
"""In pixels, from its middle. What is thicker may be a window or a sign behind."""
GAP = 3
"""Pixels to each side over which its specks are joined up."""
LARGEST = 0.012
"""Share of the picture. A larger tangle is a thing of its own."""
CREASE = 0.1
"""One that meets an edge of the backdrop with more contrast than this belongs there."""
ROOM, CLUTTER = 14, 0.01
"""Within that many pixels, less than this share of the backdrop may be half as bold."""
SHORT, PLAIN = 0.08, 0.008
"""One that is longer, in sides, may be a joint or a marking unless the grain is below this."""
RIM = 2
"""Pixels of backdrop that go along with it, so that its matte has room."""
_GREY = np.array([0, 0.5, 0.5], np.float32)


@dataclass(frozen=True)
class _FarSide:
    """(H, W) maps of what lies outside the outlines."""

    outside: np.ndarray
    """Pixels from the closest outline; negative on its near side."""
    near: np.ndarray
    """The disparity of that near side."""
    contrast: np.ndarray
    """The photo's difference from the backdrop."""
    grain: np.ndarray
    """The backdrop's own median contrast round about."""
    sharpness: np.ndarray
    """How fast the photo changes."""
    creases: np.ndarray
    """How fast the backdrop does."""

    @classmethod
    def of(cls, edges: DepthEdges, lab: np.ndarray) -> "_FarSide":
        window = 2 * max(2, round(WIDEST * edges.near.numel() ** 0.5)) + 1
        behind = lab.reshape(-1, 3)[nearest(edges.distance < -TAINTED)[1].numpy()]
        backdrop = _median(behind + _GREY, window) - _GREY
        grain = _median(4 * lengths(behind - backdrop), 2 * window + 1) / 4
        changes = (
            lengths(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, disc(radius)))
            for colours, radius in ((lab, 1), (backdrop, 2))
        )
        contrast = lengths(lab - backdrop)
        return cls(-edges.distance.numpy(), edges.near.numpy(), contrast, grain, *changes)

    def __getitem__(self, box: tuple[slice, slice]) -> "_FarSide":
        return _FarSide(*(each[box] for each in vars(self).values()))

    def stands_alone(self, part: np.ndarray, away: np.ndarray, loose: np.ndarray) -> bool:
        """Whether the part, from which each pixel is `away`, is bold, thin and crisp, and neither
        one of many among the `loose` pixels nor joined to anything behind."""
        strength, sharpness = (np.quantile(x[part], 0.75) for x in (self.contrast, self.sharpness))
        rim, around = away <= RIM, self.contrast[loose & (away < ROOM)]
        crease = self.creases[rim & (self.outside > TAINTED)].max(initial=0)
        return bool(
            strength >= BOLD * np.median(self.grain[part])
            and not cv2.erode(part.view(np.uint8), disc(THICKEST)).any()
            and sharpness >= CRISP * strength
            and (around > strength / 2).sum() <= CLUTTER * len(around)
            and crease <= min(CREASE, strength / 2 + FAINTEST)
            and (self.outside[rim] >= -RIM - 1).all()  # or it runs on, to where it is a near side
        )


def with_tips(disparity: np.ndarray, lab: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """(H, W) disparity, in which each tip is as near as its owner. What is `marked` has a known
    outline, and gains none."""
    edges = DepthEdges.of(torch.from_numpy(disparity))
    if not ((edges.distance < -TAINTED).any() and (edges.distance > 0).any()):
        return disparity
    far = _FarSide.of(edges, lab)
    figure = (far.contrast > np.maximum(FAINTEST, GRAIN * far.grain)) & (far.outside > 1.5)
    joined = cv2.dilate(figure.view(np.uint8), disc(GAP)) * (far.outside > 0)
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(joined)
    touching = figure & (far.outside < 2 * GAP + 2)
    numbers = np.unique(parts[touching])
    loose, result = (far.outside > TAINTED) & ~np.isin(parts, numbers), disparity.copy()
    for number in numbers:
        x, y, width, height, _ = boxes[number]
        box = np.s_[max(0, y - ROOM) : y + height + ROOM, max(0, x - ROOM) : x + width + ROOM]
        here, part = far[box], (parts[box] == number) & figure[box]
        root = part & touching[box]
        leaves = min(x, y) == 0 or x + width == parts.shape[1] or y + height == len(parts)
        # A long line may be a joint in the floor, or pass behind one thing or two.
        if max(width, height) > SHORT * disparity.size**0.5 and (
            leaves
            or np.median(here.grain[part]) > PLAIN
            or np.ptp(here.near[root]) > 2 * LEAST_JUMP
        ):
            continue
        away = cv2.distanceTransform((~part).view(np.uint8), cv2.DIST_L2, 3)
        free = 2 <= part.sum() <= LARGEST * disparity.size and not marked[box][away < ROOM].any()
        if free and here.stands_alone(part, away, loose[box]):
            level = push_pull(torch.from_numpy(here.near.copy()), torch.from_numpy(root)).numpy()
            bridge = here.outside + away < here.outside[root].min() + RIM
            taken = ((away <= RIM) | bridge) & (here.outside > 0)
            result[box] = np.where(taken, np.maximum(result[box], level), result[box])
    return result


def _median(values: np.ndarray, window: int) -> np.ndarray:
    """Of values in 0..1, to a 255th."""
    levels = (255 * values + 0.5).clip(0, 255).astype(np.uint8)
    return cv2.medianBlur(levels, window) / np.float32(255)
