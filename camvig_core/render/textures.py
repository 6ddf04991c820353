"""Cuts a key view's layers into textures, at the resolution and extent that some frames need."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from ..camera.pinhole import Box
from ..image.raster import blend_arrays
from ..progress import CancelCheck
from ..threads import in_order
from .layers import KeyView, Layout
from .living.sampling import Drift, DriftTextures

MOST_DOUBLED = 12_000_000
"""Textures of up to this many pixels are upsampled 2x, which makes bilinear sampling as sharp as
bicubic. In larger frames the difference is too small to see."""
BAND_PIXELS, LEAST_BAND_ROWS = 100_000, 48
"""Textures are made in bands of rows, which stay in the cache and can be made in parallel."""
_MEAN = np.full(2, 0.5, np.float32)
_HALFWAY = np.array([-1, 4, -11, 40, 40, -11, 4, -1], np.float32) / 64
"""A windowed sinc for the value between two pixels."""
_ROUNDING = 1.5
"""Colours this close, in 0..255, count as equal."""


@dataclass(frozen=True)
class Textures:
    """A key view's uint8 textures, with the layers from front to back."""

    colours: np.ndarray
    """(layers, H, W, 4): red, green, blue and the mask of invented texels, all premultiplied by
    alpha."""
    alphas: np.ndarray
    """(layers, H, W)"""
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
        window = _Window.around(box, view.layout, photo, scale)
        width, height = (window.rect[1] - window.rect[0]).astype(int)
        factor = 2 if width * height <= MOST_DOUBLED else 1
        shape = len(view.layers), factor * height, factor * width
        # The even texels of a doubled texture keep the centres of the old ones.
        box = tuple(((window.rect + 0.25 * (factor - 1)) / window.size).ravel())
        moving = None
        if drift:
            texture, mattes = np.empty((*shape[1:], 4), np.uint8), np.empty(shape, np.uint8)
            moving = DriftTextures(texture, mattes, box)
        textures = cls(np.empty((*shape, 4), np.uint8), np.empty(shape, np.uint8), box, moving)
        step = max(LEAST_BAND_ROWS, BAND_PIXELS // width)
        bands = [
            window.band(top, min(top + step, height), factor) for top in range(0, height, step)
        ]
        check_cancelled()
        for _ in in_order(lambda band: textures._fill(band, view, photo, drift), bands, len(bands)):
            check_cancelled()
        return textures

    def _fill(
        self, band: "_Band", view: KeyView, photo: np.ndarray | None, drift: Drift | None
    ) -> None:
        """Fill one band of every texture."""
        window, colours, alphas = band.window, self.colours[:, band.rows], self.alphas[:, band.rows]
        pasted = photo is not None and window.resamples
        front = window.cut(view.layers[0].colour, window.margin if pasted and not drift else None)
        coarse = front.copy() if drift else front
        if photo is not None and pasted:
            window.paste(photo, front)
        for number, (colour, alpha, invented) in enumerate(_cut_layers(view, front, window)):
            band.put(cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA), colours[number])
            band.put(alpha, alphas[number])
            mask = band.put(invented, np.empty_like(alphas[number]))
            cv2.insertChannel(mask, colours[number], 3)
        _premultiply(colours, alphas)
        if drift and self.drift:
            band.put(_drift_texture(drift, front, coarse, window), self.drift.texture[band.rows])
            mattes = self.drift.mattes[:, band.rows]
            for matte, alpha, texels in zip(drift.mattes, alphas, mattes, strict=True):
                cv2.multiply(band.put(window.cut(matte), texels), alpha, texels, scale=1 / 255)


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

    @classmethod
    def around(cls, box: Box, layout: Layout, photo: np.ndarray | None, scale: float) -> "_Window":
        """Round the box out to whole texels, with room for the filter, within the extent."""
        picture = np.array(layout.picture[::-1])
        full = picture if photo is None else np.array(photo.shape[1::-1])
        size = np.maximum(1, np.round(full * scale))
        extent, wanted = (np.reshape(each, (2, 2)) * size for each in (layout.box, box))
        low, high = np.ceil(extent[0] - 1e-6), np.floor(extent[1] + 1e-6)
        first = (np.floor(wanted[0]) - len(_HALFWAY)).clip(low, high - 1)
        last = (np.ceil(wanted[1]) + len(_HALFWAY)).clip(first + 1, high)
        resamples = bool((full != picture).any() or (size != picture).any())
        return cls(layout, size, np.array([first, last]), resamples)

    def band(self, top: int, bottom: int, factor: int) -> "_Band":
        """Return the band of these rows of the window, for textures `factor` times its size."""
        reach, rect = len(_HALFWAY) // 2 * (factor - 1), self.rect.copy()
        rect[:, 1] = (rect[0, 1] + [top - reach, bottom + reach]).clip(*rect[:, 1])
        above, rows = min(top, reach), slice(factor * top, factor * bottom)
        return _Band(replace(self, rect=rect), slice(above, above + bottom - top), rows)

    @property
    def margin(self) -> np.ndarray:
        """A mask of the window's columns that have texels outside the picture."""
        (left, top), (right, bottom) = self.rect
        columns = np.arange(left, right)
        return (columns < 0) | (columns >= self.size[0]) | (top < 0 or bottom > self.size[1])

    def cut(self, plane: Tensor, needed: np.ndarray | None = None) -> np.ndarray:
        """Return the window's part of a full-size map of the extent, as a new array of texels.

        Resampling is slow, so the columns outside a `needed` mask may be left at 0.
        """
        if needed is None or not self.resamples:
            source = self.rect * self.layout.picture[::-1] / self.size + self.layout.margins[:2]
            return _resampled(plane.numpy(), source, self.rect[1] - self.rect[0])
        texels = np.zeros((int(np.ptp(self.rect[:, 1])), len(needed), *plane.shape[2:]), np.uint8)
        for run in np.flatnonzero(np.diff(needed, prepend=False, append=False)).reshape(-1, 2):
            rect = np.column_stack([self.rect[0, 0] + run, self.rect[:, 1]])
            texels[:, slice(*run)] = replace(self, rect=rect).cut(plane)
        return texels

    def paste(self, photo: np.ndarray, texture: np.ndarray) -> None:
        """Overwrite the picture's part of a texture with the full-resolution photo.

        The photo is resampled by itself, so that no colour of the margin bleeds into its border.
        """
        inside = self.rect.clip(0, self.size)
        if (inside[1] > inside[0]).all():
            (left, top), (right, bottom) = (inside - self.rect[0]).astype(int)
            source = inside * photo.shape[1::-1] / self.size
            texture[top:bottom, left:right] = _resampled(photo, source, inside[1] - inside[0])


@dataclass(frozen=True)
class _Band:
    """Some rows of the textures."""

    window: _Window
    """Those rows before they are doubled, and the rows around them that doubling reads."""
    own: slice
    rows: slice
    """The band's own rows, in that window and in the textures."""

    def put(self, plane: np.ndarray, texels: np.ndarray) -> np.ndarray:
        """Write a plane that was cut with `window` into the band's `texels`, and return those.

        To double it, an interpolated pixel is inserted after each pixel, along each axis.
        """
        if texels.shape[1] == plane.shape[1]:
            texels[:] = plane
            return texels
        taps = _HALFWAY if plane.ndim == 3 else _MEAN
        anchor, border = len(taps) // 2 - 1, cv2.BORDER_REPLICATE
        between = cv2.filter2D(plane, -1, taps[None], anchor=(anchor, 0), borderType=border)
        packed = np.int32 if plane.ndim == 3 else np.uint8  # as one number, a pixel moves faster
        wide = cv2.merge([plane.view(packed), between.view(packed)]).view(np.uint8)
        wide = wide.reshape(-1, *texels.shape[1:])
        below = cv2.filter2D(wide, -1, taps[:, None], anchor=(0, anchor), borderType=border)
        texels[::2], texels[1::2] = wide[self.own], below[self.own]
        return texels


def _cut_layers(
    view: KeyView, front: np.ndarray, window: _Window
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each layer's RGB, its alpha, and its mask of invented texels.

    `front` is the front layer's RGB, which hidden layers show too wherever they are not painted.
    """
    alpha, margin = window.cut(view.layers[0].alpha), window.cut(view.layers[0].painted)
    yield front, alpha, margin
    for layer in view.layers[1:]:
        painted = window.cut(layer.painted)
        colour = blend_arrays(front, window.cut(layer.colour, painted.max(0) > 0), painted)
        yield colour, window.cut(layer.alpha), np.maximum(margin, painted * (alpha > 250))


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


def _premultiply(colours: np.ndarray, alphas: np.ndarray) -> None:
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
    part, box = plane[top:bottom, left:right], (rect - (left, top)).ravel()
    if part.ndim == 2 and part.min() == part.max():  # as most of a mask is
        return np.full(size[::-1].astype(int), part[0, 0])
    return np.array(Image.fromarray(part).resize(tuple(size.astype(int)), kind, tuple(box)))
