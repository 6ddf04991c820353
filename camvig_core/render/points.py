"""Points on a key view's torn layers, and which of them each cell of a frame sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Box
from .layers import LEAST_JUMP, KeyView, Layer

TOLERANCE = 2 / 3 * LEAST_JUMP
"""Disparities this close are one surface's."""
_LAYER_APART = 128.0
"""More than twice any disparity, so that one number can say both layer and disparity."""
_CRACKING = 1.7
"""A point marks the four cells around it, so points two cells apart would leave cracks."""


def spacing(view: KeyView) -> int:
    """Pixels of disparity from point to point: about 160 points along the picture's side."""
    layout = view.layout
    share = math.prod(layout.picture) / math.prod(layout.shape)
    return max(1, round(math.sqrt(view.layers[0].disparity.numel() * share) / 160))


def clearance(layer: Layer) -> np.ndarray:
    """(h, w) distance in pixels of disparity to the nearest matte or tear."""
    thin = cv2.resize(
        layer.alpha.numpy(), layer.disparity.shape[::-1], interpolation=cv2.INTER_AREA
    )
    return np.minimum(cv2.distanceTransform((thin == 255).view(np.uint8), cv2.DIST_C, 3), 8)


@dataclass(frozen=True)
class Points:
    """Sorted from far to near. Number 0 stands for no point."""

    places: Tensor
    """(4, n) x, y, 1 and disparity, in the key view's picture."""
    planes: Tensor
    """(6, n) x, y, disparity, its slope along each axis, and the layer."""
    levels: Tensor
    floors: Tensor
    """Both (n,). A point whose level is just above another's floor shares its surface."""

    @classmethod
    def on(
        cls, view: KeyView, box: Box, stretch: float, eye: np.ndarray, device: torch.device
    ) -> "Points":
        """Those within `box`, dense enough for viewers at (n, 3) `eye`, in whose frames a flat
        surface at infinity has its points `stretch` cells apart."""
        step, extent = spacing(view), np.reshape(view.layout.box, (2, 2))
        pixel = (extent[1] - extent[0]) / view.layers[0].disparity.shape[::-1]
        sideways = abs(eye[:, :2] - eye[:, 2:] / 2) + abs(eye[:, 2:]) / 2
        speed, advance = float((sideways.max(0) / pixel).max()), float(eye[:, 2].max())
        corners = (np.reshape(box, (2, 2)) - extent[0]) / pixel + [[-2 * step], [2 * step]]
        (left, top), (right, bottom) = corners.clip(0, 2**30).astype(int)
        rows = [np.array([[0], [0], [-_LAYER_APART / 4], [0], [0], [0]])]
        for number, layer in enumerate(view.layers[:-1]):
            disparity, size = layer.disparity.numpy(), layer.disparity.shape[::-1]
            across, down = _slope(disparity, 1), _slope(disparity, 0)
            swelling = stretch / np.maximum(1 - disparity * advance, 0.05)
            chosen = swelling * (1 + speed * cv2.max(abs(across), abs(down))) > _CRACKING
            chosen |= (swelling > 1.2) & (clearance(layer) == 1)
            chosen[::step, ::step] = True
            shown = cv2.resize(layer.alpha.numpy(), size, interpolation=cv2.INTER_AREA)
            chosen &= cv2.dilate(shown, None, iterations=step) > 0  # type: ignore[call-overload]
            y, x = np.add(np.nonzero(chosen[top:bottom, left:right]), [[top], [left]])
            places = (np.stack([x, y]) + 0.5) * pixel[:, None] + extent[0, :, None]
            slopes = np.stack([across[y, x], down[y, x]]) / pixel[:, None]
            rows.append(np.vstack([places, disparity[y, x], slopes, np.full(len(x), number)]))
        planes = np.hstack(rows)
        # Where two layers coincide, the front one has the photo's own pixels.
        planes = planes[:, np.argsort(planes[2] - TOLERANCE * planes[5], kind="stable")]
        levels = planes[2] + _LAYER_APART * planes[5]
        slack = TOLERANCE * planes[2].clip(1) + 2.5 * step * (pixel @ abs(planes[3:5]))
        places = np.vstack([planes[:2], np.ones_like(levels), planes[2]])
        parts = places, planes, levels, levels - slack
        return cls(*(torch.from_numpy(np.ascontiguousarray(x, "f4")).to(device) for x in parts))

    def peeled(self, seen: Tensor, grid: tuple[int, int], fast: bool) -> Iterator[Tensor]:
        """(frames x rows x columns,) numbers of a point on each cell's nearest surface, then on
        the next, and so on. `seen` is (frames, 2, n): where the points lie, counted in cells.

        `fast` drops the points that are done with, which a GPU would have to wait to count.
        """
        (rows, columns), frames, device = grid, len(seen), seen.device
        wide, high = columns + 4, rows + 4  # with a gutter that takes what is out of view
        x, y = seen.add(1.5).floor_().clamp_(min=0).unbind(1)
        corner = y.clamp_(max=rows + 2).long().mul_(wide).add_(x.clamp_(max=columns + 2).long())
        corner += torch.arange(0, frames * high * wide, high * wide, device=device)[:, None]
        cells = torch.stack([corner, corner + 1, corner + wide, corner + wide + 1]).view(-1)
        count = len(self.levels)
        numbers = torch.arange(count, dtype=seen.dtype, device=device).repeat(4 * frames)
        levels = self.levels.repeat(4 * frames)
        while True:
            nearest = seen.new_zeros(frames * high * wide)
            nearest = nearest.scatter_reduce_(0, cells, numbers, "amax").long()
            yield nearest.view(frames, high, wide)[:, 2:-2, 2:-2].reshape(-1)
            above = levels - self.floors.index_select(0, nearest).index_select(0, cells)
            left = (above < 0) | (above > _LAYER_APART / 2)
            if fast:
                kept = left.nonzero()[:, 0]
                cells, numbers, levels = (x.index_select(0, kept) for x in (cells, numbers, levels))
            else:
                numbers = numbers * left


def _slope(values: np.ndarray, axis: int) -> np.ndarray:
    """The gentler of the steps before and after each pixel, which a tear does not disturb."""
    taps = np.expand_dims(np.array([[-1, 1, 0], [0, -1, 1]], np.float32), 2 - axis)
    before, after = (cv2.filter2D(values, -1, x, borderType=cv2.BORDER_REPLICATE) for x in taps)
    return cv2.max(cv2.min(before, after), np.minimum(cv2.max(before, after), 0))
