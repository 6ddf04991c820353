"""Bilinear sampling of stacked pictures: by torch on any device, or faster by OpenCV on a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Box
from ..image.raster import OPENCV_MAX_SIDE

Planes = Sequence[np.ndarray] | np.ndarray
"""Pictures of one shape, each (H, W) or (H, W, C)."""
_STACKED_ROWS = 64


@dataclass(frozen=True)
class Sampler:
    """Where the renderer's arrays live, and which library reads them."""

    device: torch.device
    opencv: bool

    def sent(self, values: np.ndarray | Tensor) -> Tensor:
        """Return the values as float32 on the device, without waiting for the copy."""
        sent = torch.from_numpy(np.ascontiguousarray(values, np.float32))
        return sent.to(self.device, non_blocking=self.device.type == "cuda")

    def fetched(self, values: Tensor) -> Tensor:
        """Return the values on the CPU. From CUDA they come through torch's pool of pinned memory,
        which is several times faster to copy into than fresh pages."""
        if self.device.type != "cuda":
            return values.cpu()
        return torch.empty(values.shape, dtype=values.dtype, pin_memory=True).copy_(values)

    def interpolated(self, corners: Tensor, weights: Tensor) -> Tensor:
        """Turn (..., 4, tiles) corner values into (..., tiles, pixels), by (4, pixels) weights."""
        if not self.opencv:
            # A host may allow TF32 products. Their 10 bits suit only the offsets within a tile.
            first = corners.mT[..., :1]
            return ((corners.mT - first) @ weights).add_(first)
        # NumPy does a stack of small products twice as fast as torch does one, and on one thread.
        rows = corners.mT.reshape(-1, 4)
        stack = F.pad(rows, (0, 0, 0, -len(rows) % _STACKED_ROWS)).view(-1, _STACKED_ROWS, 4)
        values = torch.from_numpy(stack.numpy() @ weights.numpy()).flatten(0, 1)[: len(rows)]
        return values.unflatten(0, corners.mT.shape[:-1])

    def mixed(self, under: Tensor, over: Tensor, share: Tensor) -> Tensor:
        """Mix two batches of (n, H, W, 4) uint8 frames, by the second's (n, H, W) share in 0..1."""
        if not self.opencv:
            return under.float().lerp_(over.float(), share[..., None]).round_().byte()
        result = np.empty(under.shape, np.uint8)
        for below, above, weight, frame in zip(
            under.numpy(), over.numpy(), share.numpy(), result, strict=True
        ):
            cv2.blendLinear(below, above, 1 - weight, weight, frame)
        return torch.from_numpy(result)

    def atlas(self, planes: Planes, box: Box) -> "Atlas":
        """Stack pictures that each cover `box` of a key view's picture."""
        height, width = planes[0].shape[:2]
        fits = max(len(planes) * height, width) <= OPENCV_MAX_SIDE
        return (_OpenCVAtlas if self.opencv and fits else _TorchAtlas)(planes, box, self)


class Atlas:
    """Pictures stacked one above another, so that one call can sample any of them."""

    def __init__(self, planes: Planes, box: Box, sampler: Sampler) -> None:
        (height, width), (left, top, right, bottom) = planes[0].shape[:2], box
        stack = np.ascontiguousarray(planes).reshape(-1, *planes[0].shape[1:])
        unit, origin = self._store(stack, sampler.device)
        scale = np.array([width / (right - left), height / (bottom - top)])
        shift, last = origin - (scale * (left, top) + 0.5) * unit, unit * (width - 1, height - 1)
        axes = np.array([scale * unit, shift, origin, origin + last])[..., None, None]
        self._scale, self._shift, self._first, self._last = sampler.sent(axes)
        self._next = float(unit[1] * height)

    def place(self, points: Tensor, plane: Tensor | int) -> Tensor:
        """Return where (2, n, m) points of the picture lie in the atlas, each in its own plane."""
        places = (points * self._scale).add_(self._shift)
        places.clamp_(min=self._first).clamp_(max=self._last)  # quicker on a CPU than both at once
        places[1].add_(plane, alpha=self._next)
        return places

    def at(self, points: Tensor, plane: Tensor | int, nearest: bool = False) -> Tensor:
        return self.read(self.place(points, plane), nearest)

    def read(self, places: Tensor, nearest: bool = False) -> Tensor:
        """Return (n, m) or (n, m, C) values at (2, n, m) places, as floats or as they are kept."""
        raise NotImplementedError

    def _store(self, stack: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
        """Keep the stack. Return a pixel's size, and the first pixel's place, in `read`'s units."""
        raise NotImplementedError


class _OpenCVAtlas(Atlas):
    def _store(self, stack: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
        self._stack = stack
        return np.ones(2), np.zeros(2)

    def read(self, places: Tensor, nearest: bool = False) -> Tensor:
        if not places.numel():
            return torch.from_numpy(self._stack).new_empty(places.shape[1:] + self._stack.shape[2:])
        if max(places.shape) > OPENCV_MAX_SIDE:
            axis = int(np.argmax(places.shape))
            return torch.cat([self.read(x, nearest) for x in places.chunk(2, axis)], axis - 1)
        method, (x, y) = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR, places.numpy()
        found = cv2.remap(self._stack, x, y, method, borderMode=cv2.BORDER_REPLICATE)
        return torch.from_numpy(found)


class _TorchAtlas(Atlas):
    def _store(self, stack: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
        self._channels = stack.shape[2:]
        stored = torch.from_numpy(stack).to(device).view(1, *stack.shape[:2], -1)
        self._stack = stored.permute(0, 3, 1, 2).float()
        unit = 2 / np.array(stack.shape[1::-1])
        return unit, unit / 2 - 1

    def read(self, places: Tensor, nearest: bool = False) -> Tensor:
        if not places.numel():
            return places.new_empty(places.shape[1:] + self._channels)
        mode, grid = "nearest" if nearest else "bilinear", places.permute(1, 2, 0)[None]
        found = F.grid_sample(self._stack, grid, mode, "zeros", align_corners=False)
        return found[0].permute(1, 2, 0) if self._channels else found[0, 0]
