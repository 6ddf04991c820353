"""What the pipeline and the trainer ask of a video tokenizer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID, SPAN, NativeClip
from ...depth_estimate import DepthEstimate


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
    depth: DepthEstimate | None = None
    """For the scene. None where there is no depth network, and in a rough reading."""
    features: Tensor | None = None
    """(256, features) of DINOv2's last block."""


def squashed(photo: Tensor, size: int) -> Tensor:
    """The whole of an (H, W, 3) photo as (size, size, 3)."""
    # On the CPU, because MPS cannot resize with anti-aliasing.
    planes = photo.cpu().permute(2, 0, 1)[None]
    small = F.interpolate(planes, (size, size), mode="bicubic", antialias=True)
    return small[0].permute(1, 2, 0).clamp(0, 1).to(photo.device)


class VideoTokenizer(nn.Module, ABC):
    def load_prior(self, folder: str | Path | None = None) -> None:
        """Load any pretrained network that checkpoints do not hold."""

    @abstractmethod
    def anchor(self, photo: Tensor, rough: bool = False) -> Anchor:
        """Read an (H, W, 3) photo of any size. `rough` may save time at the cost of
        outlines."""

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """(17, 128, 128, 3) frames to (5, 16, 16) tokens below 2^18."""

    @abstractmethod
    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        """The clip that (5, 16, 16) tokens describe."""

    def key_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        """(4, h, w, 2) the decoded clip's flow at frames 4, 8, 12 and 16, at its finest."""
        return self.decode(tokens, anchor).flow[SPAN::SPAN]

    def cell_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        """(4, 16, 16, 2) that flow on the tokens' grid, with no part of it from the photo."""
        flow = self.key_flow(tokens, anchor).permute(0, 3, 1, 2)
        return F.adaptive_avg_pool2d(flow, GRID).permute(0, 2, 3, 1)
