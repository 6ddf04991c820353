"""What the pipeline and the trainer ask of a video tokenizer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from ..clip import NativeClip


@dataclass(frozen=True)
class Anchor:
    """All that is worked out once for a photo."""

    pixels: Tensor
    """(128, 128, 3) the photo, squashed."""
    tokens: Tensor
    """(16, 16) tokens of latent frame 0."""
    cells: Tensor | None = None
    """(256, features) prior knowledge about each cell, for the transformer."""
    guide: Tensor | None = None
    """(H, W) where surfaces begin and end, for the detokenizer."""


class VideoTokenizer(nn.Module, ABC):
    @abstractmethod
    def anchor(self, photo: Tensor) -> Anchor:
        """Read an (H, W, 3) photo of any size."""

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """(17, 128, 128, 3) frames to (5, 16, 16) tokens below 2^18."""

    @abstractmethod
    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        """The clip that (5, 16, 16) tokens describe."""
