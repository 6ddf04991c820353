"""The interface of a video tokenizer, as the pipeline and the trainer use it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import GRID, SPAN, NativeClip
from ...depth_estimate import DepthEstimate


@dataclass(frozen=True)
class Anchor:
    """A clip's first frame, with everything that is computed from it once.

    A tokenizer gives the first two fields. For anchored tokens the depth model adds the rest.
    """

    pixels: Tensor
    """(128, 128, 3) the photo, resized to a square."""
    tokens: Tensor
    """(16, 16) the tokens of latent frame 0."""
    cells: Tensor | None = None
    """(256, c) the depth at each token, for the transformer."""
    guide: Tensor | None = None
    """(H, W) disparity, which guides the decoder's upsampling and orders its occlusions."""
    depth: DepthEstimate | None = None
    """The estimate for the scene, kept so that DINOv2 runs once."""
    features: Tensor | None = None
    """(256, c) the features of DINOv2's last block at each token, for the transformer."""


class VideoTokenizer(nn.Module, ABC):
    @abstractmethod
    def anchor(self, photo: Tensor) -> Anchor:
        """Resize and tokenise an (H, W, 3) photo of any size."""

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """Encode (17, 128, 128, 3) frames as (5, 16, 16) tokens below 2^18."""

    @abstractmethod
    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        """Return the clip that (5, 16, 16) tokens describe."""

    def cell_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        """Return the clip's (4, 16, 16, 2) flow at frames 4, 8, 12 and 16, on the token grid."""
        flow = self.decode(tokens, anchor).flow[SPAN::SPAN].permute(0, 3, 1, 2)
        return F.adaptive_avg_pool2d(flow, GRID).permute(0, 2, 3, 1)
