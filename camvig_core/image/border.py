"""Finding a plain border round a photo: letterbox bars, a frame, or a line at its edge."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from .raster import Shape, shape_of

FLATNESS = 10
"""Nearly all of a border's row lies within this many grey levels, of 255, of its outer row."""
CONTRAST = 20
"""A pixel that differs from the border by this many grey levels is part of the picture."""
EDGE_SHARE = 0.6
"""The picture begins along at least this share of a border's edge at once. A subject before a
plain backdrop begins at a point."""
WIDEST_LINE, WIDEST_FRAME, WIDEST_BAR = 0.012, 0.12, 0.36
"""As shares of the photo's side. A 9:16 picture in a 16:9 frame has bars of 0.34."""
BLACK, WHITE = 40, 235
"""Lines and bars are darker than the first grey level, or brighter than the second."""
SMALLEST_SIDE = 64
_SAMPLES = 256  # pixels that are read along each row


@dataclass(frozen=True)
class Border:
    """The widths of a border, in pixels of the photo. It is false if there is none."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    def __bool__(self) -> bool:
        return any((self.left, self.top, self.right, self.bottom))

    def scaled(self, before: Shape, after: Shape) -> "Border":
        """Return the border of the same photo, resized from one shape to another."""
        scales = np.tile(np.divide(after, before)[::-1], 2)
        return Border(*map(int, np.ceil(scales * list(vars(self).values()))))

    def inside(self, picture: Tensor) -> Tensor:
        """Return a view of the part of an (H, W, ...) picture that the border surrounds."""
        height, width = shape_of(picture)
        return picture[self.top : height - self.bottom, self.left : width - self.right]

    def mirrored_over(self, picture: Tensor) -> Tensor:
        """Return the picture at the same size, with its inside mirrored out over the border."""
        if not self:
            return picture
        inner = self.inside(picture).numpy()
        widths = [(self.top, self.bottom), (self.left, self.right), (0, 0)]
        return torch.from_numpy(np.pad(inner, widths[: inner.ndim], "symmetric"))

    def box(self, shape: Shape) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom of what it surrounds, in fractions of a photo."""
        (height, width), (left, top, right, bottom) = shape, vars(self).values()
        return left / width, top / height, 1 - right / width, 1 - bottom / height

    def drawn(self, photo: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
        """Return the photo's middle, cut and scaled to `shape`, and a mask of 255 on its border.

        The border thus has one place in a video's frames, whatever their zoom and lens shift.
        """
        mask = torch.full(shape_of(photo), 255, dtype=torch.uint8)
        self.inside(mask).zero_()
        step = np.divide(shape_of(photo), shape).min()
        rows, columns = (
            ((torch.arange(count) + 0.5 - count / 2) * step + side / 2).long().clamp(0, side - 1)
            for count, side in zip(shape, shape_of(photo), strict=True)
        )
        return photo[rows[:, None], columns], mask[rows[:, None], columns]


def border_of(photo: Tensor) -> Border:
    """Return the plain border of an (H, W, 3) uint8 photo.

    A border is flat and ends in a straight edge. So may a clear sky, or the backdrop of a box. To
    tell them apart, a border must also be a thin line, a pair of bars, or a frame on all sides.
    """
    grey = torch.from_numpy(cv2.cvtColor(photo.contiguous().numpy(), cv2.COLOR_RGB2GRAY))
    border = Border()
    for _ in range(2):  # a print often has a line inside its frame
        widths = _widths(border.inside(grey).numpy())
        if not widths.any():
            break
        border = Border(*map(int, widths + list(vars(border).values())))
    return border


def _widths(grey: np.ndarray) -> np.ndarray:
    """Return the left, top, right and bottom widths of one border of one colour."""
    if min(grey.shape) < SMALLEST_SIDE:
        return np.zeros(4, int)
    sides = [grey.T, grey, grey.T[::-1], grey[::-1]]
    sides = [rows[: len(rows) // 2, :: max(1, rows.shape[1] // _SAMPLES)] for rows in sides]
    levels = np.array([np.median(rows[0]) for rows in sides], np.float32)
    contrasts = [abs(rows - level) for rows, level in zip(sides, levels, strict=True)]
    flat = np.array([((each < FLATNESS).mean(1) > 0.95).cumprod().sum() for each in contrasts])
    shares = flat / np.tile(grey.shape[::-1], 2)
    # Each edge is judged between the flat runs of the two sides that meet it.
    ends = [shares[[1, 3]], shares[[0, 2]]] * 2
    edged = np.array(list(map(_has_edge, contrasts, flat, ends)))

    opposite, beside = [2, 3, 0, 1], np.array([each.max() for each in ends])
    neutral = (levels < BLACK) | (levels > WHITE)
    lines = edged & neutral & (shares <= WIDEST_LINE)
    # A dark picture may fade into one bar, which is then as wide as the bar across from it.
    paired = np.where(edged, flat, np.minimum(flat, flat[opposite]))
    even = (2 * flat > paired[opposite]) | (edged & edged[opposite])
    alike = (abs(levels - levels[opposite]) < FLATNESS) & even
    bars = edged & alike & neutral & (shares <= WIDEST_BAR) & (beside <= WIDEST_LINE)
    bars = (bars | bars[opposite]) & alike & alike[opposite]
    # An instant print has one wide side.
    narrow = (shares <= WIDEST_FRAME).sum() >= 4 - (edged.all() and shares.max() <= WIDEST_BAR)
    framed = edged.sum() >= 3 and np.ptp(levels) < FLATNESS and narrow
    widths = flat if framed else np.where(bars, paired, flat * lines)
    return widths + (widths > 0)  # the next row is usually a blend of border and picture


def _has_edge(contrast: np.ndarray, flat_rows: int, ends: np.ndarray) -> bool:
    """Say whether the picture begins right after the flat rows, all along them."""
    length = contrast.shape[1]
    beyond = contrast[
        flat_rows : flat_rows + 3, int(ends[0] * length) : int((1 - ends[1]) * length)
    ]
    return bool(flat_rows and beyond.size and (beyond.max(0) > CONTRAST).mean() > EDGE_SHARE)
