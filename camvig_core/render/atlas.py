"""One texture for each layer, stacked so that one call can sample any of them."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Box
from ..image.raster import OPENCV_MAX_SIDE


class Atlas:
    def __init__(
        self, planes: list[np.ndarray], box: Box, device: torch.device, fast: bool
    ) -> None:
        """The (H, W) or (H, W, C) planes each cover `box`. `fast` samples with OpenCV."""
        (height, width), (left, top, right, bottom) = planes[0].shape[:2], box
        stack = np.concatenate(planes)
        self._array = stack if fast and max(stack.shape) <= OPENCV_MAX_SIDE else None
        self._channels = stack.shape[2:]
        scale = np.array([width / (right - left), height / (bottom - top)])
        # OpenCV counts pixels, and torch goes from -1 to 1.
        unit, origin = np.ones(2), np.zeros(2)
        if self._array is None:
            stored = torch.from_numpy(stack).to(device).view(1, len(stack), width, -1)
            self._tensor = stored.permute(0, 3, 1, 2).float()
            unit = 2 / np.array([width, len(stack)])
            origin = unit / 2 - 1
        shift, last = origin - (scale * (left, top) + 0.5) * unit, unit * (width - 1, height - 1)
        self._axes = np.column_stack([scale * unit, shift, origin, origin + last]).tolist()
        self._next = float(unit[1] * height)

    def place(self, points: Tensor, layer: Tensor | int) -> Tensor:
        """Where (2, n, m) points of the picture lie in the atlas, for each one's layer."""
        places = torch.empty_like(points)
        for place, point, (scale, shift, first, last) in zip(
            places, points, self._axes, strict=True
        ):
            torch.mul(point, scale, out=place).add_(shift).clamp_(first, last)
        place.add_(layer, alpha=self._next)
        return places

    def read(self, places: Tensor, nearest: bool = False) -> Tensor:
        """(n, m) or (n, m, C) values at (2, n, m) places. OpenCV keeps the planes' type."""
        if self._array is not None:
            x, y = places.numpy()
            method = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
            return torch.from_numpy(
                cv2.remap(self._array, x, y, method, borderMode=cv2.BORDER_REPLICATE)
            )
        mode = "nearest" if nearest else "bilinear"
        found = F.grid_sample(self._tensor, places.permute(1, 2, 0)[None], mode, "zeros", False)
        return found[0].permute(1, 2, 0) if self._channels else found[0, 0]
