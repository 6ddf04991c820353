"""Cuts a key view's layers into textures, at the resolution and extent that some frames need."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from ..camera.pinhole import Box
from ..image.raster import blend_arrays
from ..progress import CancelCheck
from .layers import KeyView, Layout
from .living.sampling import Drift, DriftTextures

MOST_DOUBLED = 12_000_000
"""Textures of up to this many pixels are upsampled 2x, which makes bilinear sampling as sharp as
bicubic. In larger frames the difference is too small to see."""
_MEAN = np.full(2, 0.5, np.float32)
_HALFWAY = np.array([-1, 4, -11, 40, 40, -11, 4, -1], np.float32) / 64
"""A windowed sinc for the value between two pixels."""
_ROUNDING = 1.5
"""Colours this close, in 0..255, count as equal."""


@dataclass(frozen=True)
class Textures:
    """A key view's textures. Each list has one uint8 array for each layer, from front to back."""

    colours: list[np.ndarray]
    """(H, W, 4): red, green, blue and the mask of invented texels, all premultiplied by alpha."""
    alphas: list[np.ndarray]
    """(H, W)"""
    box: Box
    """The area that the textures cover, in fractions of the key view's picture."""
    drift: DriftTextures | None

    @classmethod
    def of(
        cls,
        view: KeyView,
        photo: np.ndarray | None,
        scale: float,
        box: Box,
        check_cancelled: CancelCheck,
        drift: Drift | None = None,
    ) -> "Textures":
        """Return textures that cover at least `box` of the key view's picture.

        `photo` is that picture at full resolution, if there is one. `scale` is the share of the
        full resolution to keep.
        """
        window = _Window.around(box, view.layout, photo, scale, check_cancelled)
        front = window.cut(view.layers[0].colour)
        coarse = front.copy() if drift else front
        if photo is not None and window.resamples:
            window.paste(photo, front)
        colours, alphas, invented = _cut_layers(view, front, window)
        moving, mattes, rect = None, [], window.rect
        if drift:
            moving = _drift_texture(drift, front, coarse, window)
            mattes = [window.cut(each) for each in drift.mattes]
        if alphas[0].size <= MOST_DOUBLED:
            moving = None if moving is None else _doubled(moving, _HALFWAY, check_cancelled)
            colours = [_doubled(each, _HALFWAY, check_cancelled) for each in colours]
            alphas, invented, mattes = (
                [_doubled(each, _MEAN, check_cancelled) for each in masks]
                for masks in (alphas, invented, mattes)
            )
            rect = rect + 0.25  # the even texels keep the centres of the old ones
        for colour, mask in zip(colours, invented, strict=True):
            cv2.insertChannel(mask, colour, 3)
        check_cancelled()
        _premultiply(colours, alphas)
        mattes = [cv2.multiply(a, b, scale=1 / 255) for a, b in zip(mattes, alphas, strict=False)]
        box = tuple((rect / window.size).ravel())
        return cls(
            colours, alphas, box, None if moving is None else DriftTextures(moving, mattes, box)
        )


@dataclass(frozen=True, eq=False)
class _Window:
    """The rectangle of a key view's extent that becomes the textures."""

    layout: Layout
    size: np.ndarray
    """The width and height of the whole picture, in texels."""
    rect: np.ndarray
    """(2, 2) the top left and bottom right corners, in texels from the picture's top left."""
    resamples: bool
    """Whether the photo or the textures differ in resolution from the layers."""
    check_cancelled: CancelCheck

    @classmethod
    def around(
        cls,
        box: Box,
        layout: Layout,
        photo: np.ndarray | None,
        scale: float,
        check_cancelled: CancelCheck,
    ) -> "_Window":
        """Round the box out to whole texels, with room for the filter, within the extent."""
        picture = np.array(layout.picture[::-1])
        full = picture if photo is None else np.array(photo.shape[1::-1])
        size = np.maximum(1, np.round(full * scale))
        extent, wanted = (np.reshape(each, (2, 2)) * size for each in (layout.box, box))
        low, high = np.ceil(extent[0] - 1e-6), np.floor(extent[1] + 1e-6)
        first = (np.floor(wanted[0]) - len(_HALFWAY)).clip(low, high - 1)
        last = (np.ceil(wanted[1]) + len(_HALFWAY)).clip(first + 1, high)
        resamples = bool((full != picture).any() or (size != picture).any())
        return cls(layout, size, np.array([first, last]), resamples, check_cancelled)

    def cut(self, plane: Tensor) -> np.ndarray:
        """Return the window's part of a full-size map of the extent, as a new array of texels."""
        self.check_cancelled()
        source = self.rect * self.layout.picture[::-1] / self.size + self.layout.margins[:2]
        return _resampled(plane.numpy(), source, self.rect[1] - self.rect[0])

    def paste(self, photo: np.ndarray, texture: np.ndarray) -> None:
        """Overwrite the picture's part of a texture with the full-resolution photo.

        The photo is resampled by itself, so that no colour of the margin bleeds into its border.
        """
        inside = self.rect.clip(0, self.size)
        if (inside[1] > inside[0]).all():
            (left, top), (right, bottom) = (inside - self.rect[0]).astype(int)
            source = inside * photo.shape[1::-1] / self.size
            texture[top:bottom, left:right] = _resampled(photo, source, inside[1] - inside[0])


def _cut_layers(
    view: KeyView, front: np.ndarray, window: _Window
) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
    """Return each layer's colour, its alpha, and its mask of invented texels.

    `front` is the front layer's RGB, which hidden layers show too wherever they are not painted.
    The colours have a fourth channel that is yet to be filled.
    """
    alpha, margin = window.cut(view.layers[0].alpha), window.cut(view.layers[0].painted)
    colours, alphas, invented, covered = [front], [alpha], [margin], alpha > 250
    for layer in view.layers[1:]:
        painted = window.cut(layer.painted)
        colours.append(blend_arrays(front, window.cut(layer.colour), painted))
        alphas.append(window.cut(layer.alpha))
        invented.append(np.maximum(margin, painted * covered))
    return [cv2.cvtColor(each, cv2.COLOR_RGB2RGBA) for each in colours], alphas, invented


def _drift_texture(
    drift: Drift, fine: np.ndarray, coarse: np.ndarray, window: _Window
) -> np.ndarray:
    """Return the (H, W, 4) texture that drifts, including the photo's finest detail.

    `fine` and `coarse` are the front layer's RGB with and without the full-resolution photo.
    """
    texture = window.cut(drift.texture)
    if window.resamples:
        detail = cv2.addWeighted(fine, 1, coarse, -1, 128)
        detailed = cv2.addWeighted(texture, 1, detail, 1, -128)
        cv2.copyTo(detailed, window.cut(drift.carried) >> 7, texture)
    return np.dstack([texture, np.full_like(texture[..., 0], 128)])


def _premultiply(colours: list[np.ndarray], alphas: list[np.ndarray]) -> None:
    """Premultiply the layers' colours by their alphas, in place.

    Where the front layer is translucent, its colour is solved from the compositing equation, so
    that the layers add up to the picture however the hidden ones were painted. Its alpha is raised
    where that colour would be negative. A colour may exceed its alpha, and then adds a little
    light.
    """
    translucent = np.flatnonzero(alphas[0] < 255)
    front, *middles, behind = (
        each.view(np.uint32)
        .take(translucent)[:, None]
        .view(np.uint8)
        .T.astype(np.float32, order="C")
        for each in colours
    )
    for colour, middle, alpha in zip(colours[1:], middles, alphas[1:], strict=False):
        behind += (middle - behind) * (alpha.take(translucent) / np.float32(255))
        colour[:] = blend_arrays(np.zeros_like(colour), colour, alpha)
    behind = behind[:3]
    least = (behind - front[:3] - _ROUNDING) / (behind + 1e-3)
    alpha = np.ceil(np.maximum(alphas[0].take(translucent), 255 * least.max(0)))
    front[:3] -= behind * (1 - alpha / 255)
    front[3] *= alpha / 255
    alphas[0].put(translucent, alpha)
    pixels = (front.clip(0, 255) + 0.5).T.astype(np.uint8, order="C")
    colours[0].view(np.uint32).put(translucent, pixels.view(np.uint32))


def _resampled(plane: np.ndarray, rect: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Resample a rectangle, given by (2, 2) corners in pixels, to a new array of that `size`."""
    rect = rect.round(6).clip(0, plane.shape[1::-1])
    if (rect % 1 == 0).all() and (rect[1] - rect[0] == size).all():
        (left, top), (right, bottom) = rect.astype(int)
        return plane[top:bottom, left:right].copy()
    # Pillow copies all that it is given, so it gets only what the filter can reach.
    reach = math.ceil(3 * max(1, *(rect[1] - rect[0]) / size))
    (left, top), (right, bottom) = (rect + np.array([[-reach], [reach + 1]])).clip(0).astype(int)
    kind = Image.Resampling.LANCZOS if plane.ndim == 3 else Image.Resampling.BILINEAR
    image, box = Image.fromarray(plane[top:bottom, left:right]), (rect - (left, top)).ravel()
    return np.array(image.resize(tuple(size.astype(int)), kind, tuple(box)))


def _doubled(plane: np.ndarray, taps: np.ndarray, check_cancelled: CancelCheck) -> np.ndarray:
    """Upsample 2x, by inserting after each pixel one that is interpolated with `taps`."""

    def halfway(image: np.ndarray, kernel: np.ndarray, anchor: tuple[int, int]) -> np.ndarray:
        check_cancelled()
        return cv2.filter2D(image, -1, kernel, anchor=anchor, borderType=cv2.BORDER_REPLICATE)

    (height, width), anchor = plane.shape[:2], len(taps) // 2 - 1
    packed = np.dtype(f"u{plane[0, 0].nbytes}")  # copying a pixel as one integer is much faster
    pair = plane, halfway(plane, taps[None], (anchor, 0))
    wide = np.stack([x.view(packed).reshape(height, width) for x in pair], 2).view(np.uint8)
    wide = wide.reshape(height, 2 * width, *plane.shape[2:])
    rows = np.stack([wide, halfway(wide, taps[:, None], (0, anchor))], 1)
    return rows.reshape(2 * height, *wide.shape[1:])
