"""What the looks do to batches of frames: by torch on any device, or faster by OpenCV."""

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...image.raster import Shape

_STEPS = 16_383
"""Of light, from black to white: five lie between sRGB's two darkest values."""


class Filters:
    """Pixels are (n, H, W, 4) uint8, and maps (n, C, h, w) floats."""

    def __init__(self, device: torch.device, fast: bool, srgb: bool = True) -> None:
        """Without `srgb`, pixels hold shares, which mix as they are."""
        self.device, self.fast = device, fast
        light, steps = np.linspace(0, 1, 256), np.linspace(0, 1, _STEPS + 1)
        if srgb:
            light = np.where(light > 0.04045, ((light + 0.055) / 1.055) ** 2.4, light / 12.92)
            steps = np.where(steps > 0.0031308, 1.055 * steps ** (1 / 2.4) - 0.055, 12.92 * steps)
        self._light, self._pixels = self.sent(light), self.sent(255 * steps + 0.5).byte()
        self._whole_light = np.round(65_535 * light).astype(np.uint16)

    def sent(self, values: np.ndarray) -> Tensor:
        sent = torch.from_numpy(np.ascontiguousarray(values, np.float32))
        return sent.to(self.device, non_blocking=self.device.type == "cuda")

    def light(self, pixels: Tensor) -> Tensor:
        """Linear, in 0..1."""
        if self.fast:
            return _each(pixels, lambda frame: cv2.LUT(frame, self._light.numpy()))
        return self._light.index_select(0, pixels.flatten().int()).view(pixels.shape)

    def pixels(self, light: Tensor) -> Tensor:
        """Of any shape. `light` is used up."""
        steps = light.mul_(_STEPS).add_(0.5).clamp_(0, _STEPS).int()
        return self._pixels.index_select(0, steps.flatten()).view(light.shape)

    def halved(self, maps: Tensor, times: int = 1) -> Tensor:
        for _ in range(times):
            maps = self.resized(maps, _half(maps.shape[2:]))
        return maps

    def halved_light(self, pixels: Tensor, times: int) -> Tensor:
        """Maps of the linear red, green and blue."""
        if not self.fast:
            return self.halved(self.light(pixels[..., :3]).permute(0, 3, 1, 2), times)

        def halved(frame: np.ndarray) -> np.ndarray:
            frame = cv2.LUT(frame, self._whole_light)
            for _ in range(times):
                frame = cv2.resize(frame, _half(frame.shape)[::-1])
            return np.array(cv2.split(frame)[:3], np.float32)

        return _each(pixels, halved).mul_(1 / 65_535)

    def mixed(self, pixels: Tensor, light: Tensor, share: Tensor) -> Tensor:
        """With the (n, 1, H, W) share of each colour, up to all, from smaller maps of light."""
        small, (height, width) = self.pixels(light), pixels.shape[1:3]
        if not self.fast:
            large = self.resized(small.float(), (height, width)).permute(0, 2, 3, 1)
            colours = torch.lerp(
                pixels[..., :3].float(), large, share.clamp_(max=1)[:, 0, ..., None]
            )
            return torch.cat([colours.round_().byte(), pixels[..., 3:]], 3)

        def mix(frame: np.ndarray, planes: np.ndarray, part: np.ndarray) -> np.ndarray:
            large = cv2.resize(cv2.merge([*planes, planes[0]]), (width, height))
            taken, kept = cv2.convertScaleAbs(part[0], alpha=255), frame.copy()
            # Multiplying by an alpha channel is the one blend that OpenCV does in whole numbers.
            for picture, weight in ((large, taken), (kept, ~taken)):
                cv2.cvtColor(cv2.insertChannel(weight, picture, 3), cv2.COLOR_RGBA2mRGBA, picture)
            cv2.mixChannels([frame], [cv2.add(kept, large, kept)], [3, 3])
            return kept

        return _each(pixels, mix, small, share)

    def resized(self, maps: Tensor, shape: Shape) -> Tensor:
        """Bilinear, so to no less than half the size."""
        if maps.shape[2:] == shape:
            return maps
        if self.fast:
            return _by_plane(maps, shape, lambda x, out: cv2.resize(x, shape[::-1], out))
        return F.interpolate(maps, shape, mode="bilinear")

    def blurred(self, maps: Tensor, radius: float) -> Tensor:
        """Each point spread evenly over a disc, as a lens does."""
        disc, border = _disc(radius), cv2.BORDER_REPLICATE
        if self.fast:
            return _by_plane(
                maps,
                maps.shape[2:],
                lambda x, out: cv2.filter2D(x, -1, disc, out, borderType=border),
            )
        planes = F.pad(maps, (len(disc) // 2,) * 4, "replicate").flatten(0, 1)[:, None]
        return F.conv2d(planes, self.sent(disc)[None, None]).view(maps.shape)

    def dilated(self, maps: Tensor) -> Tensor:
        """The largest of each 3x3."""
        if self.fast:
            square = np.ones((3, 3), np.uint8)
            return _by_plane(maps, maps.shape[2:], lambda x, out: cv2.dilate(x, square, out))
        return F.max_pool2d(maps, 3, 1, 1)


def _half(shape: tuple[int, ...]) -> Shape:
    return (shape[0] + 1) // 2, (shape[1] + 1) // 2


@cache
def _disc(radius: float) -> np.ndarray:
    along = np.arange(-(reach := math.ceil(radius - 0.5)), reach + 1)
    disc = (radius + 0.5 - np.hypot(along, along[:, None])).clip(0, 1)
    return (disc / disc.sum()).astype(np.float32)


def _each(frames: Tensor, operation: Callable[..., np.ndarray], *others: Tensor) -> Tensor:
    done = list(map(operation, frames.numpy(), *(each.numpy() for each in others)))
    return torch.from_numpy(done[0][None] if len(done) == 1 else np.stack(done))


def _by_plane(
    maps: Tensor, shape: tuple[int, ...], operation: Callable[[np.ndarray, np.ndarray], object]
) -> Tensor:
    result = maps.new_empty(*maps.shape[:2], *shape)
    for plane, out in zip(maps.flatten(0, 1).numpy(), result.flatten(0, 1).numpy(), strict=True):
        operation(plane, out)
    return result
