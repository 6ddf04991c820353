"""A key view's layers as textures of the size and extent that some frames need."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ..camera.pinhole import Box
from ..image.raster import blend_arrays
from ..progress import CancelCheck
from .layers import KeyView
from .living.sampling import Drift, DriftTextures

MOST_DOUBLED = 12_000_000
"""Up to this many pixels, textures are doubled, so that bilinear sampling is as sharp as bicubic.
The pixels of larger frames are too small to see."""
_MEAN = np.full(2, 0.5, np.float32)
_HALFWAY = np.array([-1, 4, -11, 40, 40, -11, 4, -1], np.float32) / 64
"""A windowed sinc for the value between two pixels."""
_ROUNDING = 1.5
"""Colours this close, in 0..255, count as equal."""


@dataclass(frozen=True)
class Textures:
    """One uint8 array a layer."""

    colours: list[np.ndarray]
    """(H, W, 4): red, green, blue and how much is invented, all multiplied by alpha."""
    alphas: list[np.ndarray]
    """(H, W)"""
    box: Box
    """What they cover, in fractions of the key view's picture."""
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
        """`photo` is the picture at full resolution, and `scale` the share of that to keep."""
        layout = view.layout
        picture = np.array(layout.picture[::-1])
        full = picture if photo is None else np.array(photo.shape[1::-1])
        size = np.maximum(1, np.round(full * scale))
        extent, wanted = (np.reshape(each, (2, 2)) * size for each in (layout.box, box))
        inner = np.ceil(extent[0] - 1e-6), np.floor(extent[1] + 1e-6)
        first = (np.floor(wanted[0]) - len(_HALFWAY)).clip(inner[0], inner[1] - 1)
        rect = np.array([first, (np.ceil(wanted[1]) + len(_HALFWAY)).clip(first + 1, inner[1])])

        def cut(plane: np.ndarray) -> np.ndarray:
            check_cancelled()
            return _resampled(plane, rect * picture / size + layout.margins[:2], rect[1] - rect[0])

        front, *hidden = view.layers
        shown, alpha, margin = (cut(x.numpy()) for x in (front.colour, front.alpha, front.painted))
        inside, coarse = rect.clip(0, size), shown.copy() if drift else shown
        # From the photo alone, so that a reduction blends none of the margin into its border.
        resampled = (full != picture).any() or (size != picture).any()
        if photo is not None and resampled and (inside[1] > inside[0]).all():
            (left, top), (right, bottom) = (inside - rect[0]).astype(int)
            shown[top:bottom, left:right] = _resampled(
                photo, inside * full / size, inside[1] - inside[0]
            )

        covered = alpha > 250
        pictures, alphas, invented = [shown], [alpha], [margin]
        for layer in hidden:
            painted = cut(layer.painted.numpy())
            pictures.append(blend_arrays(shown, cut(layer.colour.numpy()), painted))
            alphas.append(cut(layer.alpha.numpy()))
            invented.append(np.maximum(margin, painted * covered))
        colours = [cv2.cvtColor(each, cv2.COLOR_RGB2RGBA) for each in pictures]
        moving, mattes = None, []
        if drift:
            moving, mattes = cut(drift.texture.numpy()), [cut(x.numpy()) for x in drift.mattes]
            if resampled:  # the photo's finest detail drifts too
                finer = cv2.addWeighted(shown, 1, coarse, -1, 128)
                finer = cv2.addWeighted(moving, 1, finer, 1, -128)
                cv2.copyTo(finer, cut(drift.carried.numpy()) >> 7, moving)
            moving = np.dstack([moving, np.full_like(alpha, 128)])
        if alpha.size <= MOST_DOUBLED:
            moving = None if moving is None else _doubled(moving, _HALFWAY, check_cancelled)
            colours = [_doubled(each, _HALFWAY, check_cancelled) for each in colours]
            alphas, invented, mattes = (
                [_doubled(each, _MEAN, check_cancelled) for each in masks]
                for masks in (alphas, invented, mattes)
            )
            rect += 0.25
        for colour, mask in zip(colours, invented, strict=True):
            cv2.insertChannel(mask, colour, 3)
        check_cancelled()
        _unmix(colours, alphas)
        mattes = [cv2.multiply(a, b, scale=1 / 255) for a, b in zip(mattes, alphas, strict=False)]
        box = tuple((rect / size).ravel())
        return cls(
            colours, alphas, box, None if moving is None else DriftTextures(moving, mattes, box)
        )


def _unmix(colours: list[np.ndarray], alphas: list[np.ndarray]) -> None:
    """Multiplies by alpha, in place. What is behind is taken out of the front's mattes, so that the
    layers add up to the picture however they were painted; alpha rises where a colour would fall
    below 0. A colour may exceed its alpha, and then adds a little light."""
    partly = np.flatnonzero(alphas[0] < 255)
    own, *middles, behind = (
        each.view(np.uint32).take(partly)[:, None].view(np.uint8).T.astype(np.float32, order="C")
        for each in colours
    )
    for colour, middle, alpha in zip(colours[1:], middles, alphas[1:], strict=False):
        behind += (middle - behind) * (alpha.take(partly) / np.float32(255))
        colour[:] = blend_arrays(np.zeros_like(colour), colour, alpha)
    behind = behind[:3]
    least = (behind - own[:3] - _ROUNDING) / (behind + 1e-3)
    alpha = np.ceil(np.maximum(alphas[0].take(partly), 255 * least.max(0)))
    own[:3] -= behind * (1 - alpha / 255)
    own[3] *= alpha / 255
    alphas[0].put(partly, alpha)
    pixels = (own.clip(0, 255) + 0.5).T.astype(np.uint8, order="C")
    colours[0].view(np.uint32).put(partly, pixels.view(np.uint32))


def _resampled(plane: np.ndarray, rect: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A new array of that width and height from a (2, 2) rectangle of pixels, antialiased."""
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
    """With a pixel after each one, halfway to the next."""

    def halfway(image: np.ndarray, kernel: np.ndarray, anchor: tuple[int, int]) -> np.ndarray:
        check_cancelled()
        return cv2.filter2D(image, -1, kernel, anchor=anchor, borderType=cv2.BORDER_REPLICATE)

    (height, width), own = plane.shape[:2], len(taps) // 2 - 1
    whole = np.dtype(f"u{plane[0, 0].nbytes}")  # a pixel as one number moves much faster
    pair = plane, halfway(plane, taps[None], (own, 0))
    wide = np.stack([x.view(whole).reshape(height, width) for x in pair], 2).view(np.uint8)
    wide = wide.reshape(height, 2 * width, *plane.shape[2:])
    rows = np.stack([wide, halfway(wide, taps[:, None], (0, own))], 1)
    return rows.reshape(2 * height, *wide.shape[1:])
