"""Image filters for batches of frames, in torch for any device and in OpenCV for a CPU."""

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...image.raster import Shape
from ..atlas import Sampler

_STEPS = 16_383
"""Steps in the table from linear light to sRGB. Five lie between sRGB's two darkest values."""


def filters_for(sampler: Sampler, srgb: bool) -> "Filters":
    """Return the filters that use the same library and device as the sampler."""
    return (_OpenCVFilters if sampler.opencv else Filters)(sampler, srgb)


class Filters:
    """The filters in torch. `pixels` are (n, H, W, 4) uint8, and `maps` are (n, C, h, w) floats."""

    def __init__(self, sampler: Sampler, srgb: bool) -> None:
        """Build the lookup tables. Without `srgb`, pixels are linear already, as alpha is."""
        self.sampler = sampler
        linear, encoded = np.linspace(0, 1, 256), np.linspace(0, 1, _STEPS + 1)
        if srgb:
            linear = np.where(linear > 0.04045, ((linear + 0.055) / 1.055) ** 2.4, linear / 12.92)
            curve = 1.055 * encoded ** (1 / 2.4) - 0.055
            encoded = np.where(encoded > 0.0031308, curve, 12.92 * encoded)
        self._linear, self._encoded = sampler.sent(linear), sampler.sent(255 * encoded + 0.5).byte()
        self._linear_uint16 = np.round(65_535 * linear).astype(np.uint16)

    def to_linear(self, pixels: Tensor) -> Tensor:
        """Convert uint8 pixels to linear light in 0..1."""
        return self._linear.index_select(0, pixels.flatten().int()).view(pixels.shape)

    def to_pixels(self, light: Tensor) -> Tensor:
        """Convert linear light of any shape to uint8. This overwrites `light`."""
        steps = light.mul_(_STEPS).add_(0.5).clamp_(0, _STEPS).int()
        return self._encoded.index_select(0, steps.flatten()).view(light.shape)

    def halved(self, maps: Tensor, times: int = 1) -> Tensor:
        for _ in range(times):
            maps = self.resized(maps, _half(maps.shape[2:]))
        return maps

    def halved_linear(self, pixels: Tensor, times: int) -> Tensor:
        """Return (n, 3, h, w) maps of the pixels' linear RGB, halved in size that many times."""
        return self.halved(self.to_linear(pixels[..., :3]).permute(0, 3, 1, 2), times)

    def blended(self, pixels: Tensor, light: Tensor, weight: Tensor) -> Tensor:
        """Enlarge (n, 3, h, w) linear light and blend it over the pixels' RGB.

        `weight` is (n, 1, H, W), and counts as 1 where it is larger. Both may be overwritten.
        """
        large = self.resized(self.to_pixels(light).float(), (pixels.shape[1], pixels.shape[2]))
        weight = weight.clamp_(max=1)[:, 0, ..., None]
        colours = torch.lerp(pixels[..., :3].float(), large.permute(0, 2, 3, 1), weight)
        return torch.cat([colours.round_().byte(), pixels[..., 3:]], 3)

    def resized(self, maps: Tensor, shape: Shape) -> Tensor:
        """Resize bilinearly. This aliases if `shape` is under half of the maps' size."""
        return maps if maps.shape[2:] == shape else self._resized(maps, shape)

    def _resized(self, maps: Tensor, shape: Shape) -> Tensor:
        return F.interpolate(maps, shape, mode="bilinear")

    def blurred(self, maps: Tensor, radius: float) -> Tensor:
        """Convolve with a disc, as a lens blurs what is out of focus."""
        disc = _disc(radius)
        planes = F.pad(maps, (len(disc) // 2,) * 4, "replicate").flatten(0, 1)[:, None]
        return F.conv2d(planes, self.sampler.sent(disc)[None, None]).view(maps.shape)

    def dilated(self, maps: Tensor) -> Tensor:
        """Return the maximum of each 3x3 neighbourhood."""
        return F.max_pool2d(maps, 3, 1, 1)

    def may_exceed(self, maps: Tensor, limit: float) -> bool:
        """Return False only if no value exceeds the limit, so that the caller can skip work.

        This class never looks, because reading a value would wait for the GPU.
        """
        return True


class _OpenCVFilters(Filters):
    """The same filters in OpenCV, which is faster on a CPU."""

    def to_linear(self, pixels: Tensor) -> Tensor:
        return _by_frame(pixels, lambda frame: cv2.LUT(frame, self._linear.numpy()))

    def halved_linear(self, pixels: Tensor, times: int) -> Tensor:
        def halved(frame: np.ndarray) -> np.ndarray:
            frame = cv2.LUT(frame, self._linear_uint16)
            for _ in range(times):
                frame = cv2.resize(frame, _half(frame.shape)[::-1])
            return np.array(cv2.split(frame)[:3], np.float32)

        return _by_frame(pixels, halved).mul_(1 / 65_535)

    def blended(self, pixels: Tensor, light: Tensor, weight: Tensor) -> Tensor:
        def blend(frame: np.ndarray, planes: np.ndarray, share: np.ndarray) -> np.ndarray:
            large = cv2.resize(cv2.merge([*planes, planes[0]]), frame.shape[1::-1])
            over, kept = cv2.convertScaleAbs(share[0], alpha=255), frame.copy()
            # Premultiplying is the only per-pixel weighting that OpenCV does in integers.
            for picture, alpha in ((large, over), (kept, ~over)):
                cv2.cvtColor(cv2.insertChannel(alpha, picture, 3), cv2.COLOR_RGBA2mRGBA, picture)
            cv2.mixChannels([frame], [cv2.add(kept, large, kept)], [3, 3])
            return kept

        return _by_frame(pixels, blend, self.to_pixels(light), weight)

    def _resized(self, maps: Tensor, shape: Shape) -> Tensor:
        return _by_plane(maps, shape, lambda x, out: cv2.resize(x, shape[::-1], out))

    def blurred(self, maps: Tensor, radius: float) -> Tensor:
        disc, border = _disc(radius), cv2.BORDER_REPLICATE
        return _by_plane(
            maps, maps.shape[2:], lambda x, out: cv2.filter2D(x, -1, disc, out, borderType=border)
        )

    def dilated(self, maps: Tensor) -> Tensor:
        square = np.ones((3, 3), np.uint8)
        return _by_plane(maps, maps.shape[2:], lambda x, out: cv2.dilate(x, square, out))

    def may_exceed(self, maps: Tensor, limit: float) -> bool:
        return bool(maps.max() > limit)


def _half(shape: tuple[int, ...]) -> Shape:
    return (shape[0] + 1) // 2, (shape[1] + 1) // 2


@cache
def _disc(radius: float) -> np.ndarray:
    along = np.arange(-(reach := math.ceil(radius - 0.5)), reach + 1)
    disc = (radius + 0.5 - np.hypot(along, along[:, None])).clip(0, 1)
    return (disc / disc.sum()).astype(np.float32)


def _by_frame(frames: Tensor, operation: Callable[..., np.ndarray], *others: Tensor) -> Tensor:
    done = list(map(operation, frames.numpy(), *(each.numpy() for each in others)))
    return torch.from_numpy(done[0][None] if len(done) == 1 else np.stack(done))


def _by_plane(
    maps: Tensor, shape: tuple[int, ...], operation: Callable[[np.ndarray, np.ndarray], object]
) -> Tensor:
    result = maps.new_empty(*maps.shape[:2], *shape)
    for plane, out in zip(maps.flatten(0, 1).numpy(), result.flatten(0, 1).numpy(), strict=True):
        operation(plane, out)
    return result
