"""Antialiased lines and text for previews and plots."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

INK, FAINT_INK = "#e6e9f0", "#8b93a7"
_OVERSAMPLING = 2  # Pillow's lines have no antialiasing of their own
_MAX_COORDINATE = 20_000


class Canvas:
    """A picture to draw on. Positions and sizes are in pixels of the finished picture."""

    def __init__(self, size: tuple[int, int], colour: str) -> None:
        self.size = size
        self._image = Image.new("RGB", self._oversampled(size), colour)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, colour: str, width: float = 1) -> None:
        """Draw a polyline through (N, 2) points, skipping any that are not finite."""
        corners = np.asarray(points, float)
        corners = (
            corners[np.isfinite(corners).all(1)].clip(-_MAX_COORDINATE, _MAX_COORDINATE)
            * _OVERSAMPLING
        )
        if len(corners) > 1:
            stroke = round(width * _OVERSAMPLING)
            self._draw.line(corners.ravel().tolist(), colour, stroke, joint="curve")

    def dot(self, centre: ArrayLike, radius: float, colour: str) -> None:
        box = (np.asarray(centre) + np.array([[-radius], [radius]])) * _OVERSAMPLING
        if (np.abs(box) < _MAX_COORDINATE).all():
            self._draw.ellipse(box.ravel().tolist(), colour)

    def text(
        self,
        at: tuple[float, float],
        text: str,
        colour: str = INK,
        size: int = 14,
        anchor: str = "lm",
    ) -> None:
        """Draw text. `anchor` is Pillow's two-letter code, where `lm` means left and middle."""
        font = ImageFont.load_default(size * _OVERSAMPLING)
        self._draw.text(self._oversampled(at), text, colour, font, anchor)

    def paste(self, picture: "np.ndarray | Canvas", at: tuple[int, int] = (0, 0)) -> None:
        """Paste another canvas, or (H, W, 3) uint8 pixels, with its top left corner at `at`."""
        if isinstance(picture, Canvas):
            image = picture._image
        else:
            image = Image.fromarray(picture).resize(self._oversampled(picture.shape[1::-1]))
        self._image.paste(image, self._oversampled(at))

    def tensor(self) -> Tensor:
        """Return the finished picture as (H, W, 3) in 0..1."""
        return torch.from_numpy(np.array(self._image.reduce(_OVERSAMPLING))) / 255

    @staticmethod
    def _oversampled(pair: tuple[float, ...]) -> tuple[int, int]:
        return round(pair[0] * _OVERSAMPLING), round(pair[1] * _OVERSAMPLING)
