"""Smooth lines and text for previews and plots."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

INK, FAINT_INK = "#e6e9f0", "#8b93a7"
_OVERSAMPLING = 2  # Pillow's lines have no antialiasing of their own
_FAR = 20_000


class Canvas:
    """Positions and sizes are in pixels of the finished picture."""

    def __init__(self, size: tuple[int, int], colour: str) -> None:
        self.size = size
        self._image = Image.new("RGB", self._large(size), colour)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, colour: str, width: float = 1) -> None:
        """Through (N, 2) points, less any that are NaN."""
        corners = np.asarray(points, float)
        corners = corners[np.isfinite(corners).all(1)].clip(-_FAR, _FAR) * _OVERSAMPLING
        if len(corners) > 1:
            stroke = round(width * _OVERSAMPLING)
            self._draw.line(corners.ravel().tolist(), colour, stroke, joint="curve")

    def dot(self, centre: ArrayLike, radius: float, colour: str) -> None:
        box = (np.asarray(centre) + np.array([[-radius], [radius]])) * _OVERSAMPLING
        if (np.abs(box) < _FAR).all():
            self._draw.ellipse(box.ravel().tolist(), colour)

    def text(
        self,
        at: tuple[float, float],
        text: str,
        colour: str = INK,
        size: int = 14,
        anchor: str = "lm",
    ) -> None:
        """`anchor` is Pillow's: left, middle or right, then the same for the height."""
        font = ImageFont.load_default(size * _OVERSAMPLING)
        self._draw.text(self._large(at), text, colour, font, anchor)

    def paste(self, picture: "np.ndarray | Canvas", at: tuple[int, int] = (0, 0)) -> None:
        """Another canvas, or (H, W, 3) uint8 pixels."""
        if isinstance(picture, Canvas):
            image = picture._image
        else:
            image = Image.fromarray(picture).resize(self._large(picture.shape[1::-1]))
        self._image.paste(image, self._large(at))

    def tensor(self) -> Tensor:
        """(H, W, 3) in 0..1."""
        return torch.from_numpy(np.array(self._image.reduce(_OVERSAMPLING))) / 255

    @staticmethod
    def _large(pair: tuple[float, ...]) -> tuple[int, int]:
        return round(pair[0] * _OVERSAMPLING), round(pair[1] * _OVERSAMPLING)
