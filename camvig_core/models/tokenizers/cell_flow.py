"""Where a clip's tokens say that each cell of the photo goes."""

from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID
from .anchored import AnchoredTokenizer
from .base import Anchor, VideoTokenizer


def cell_flow(tokenizer: VideoTokenizer, tokens: Tensor, anchor: Anchor) -> Tensor:
    """(4, 16, 16, 2) at frames 4, 8, 12 and 16, in picture fractions."""
    if isinstance(tokenizer, AnchoredTokenizer):  # whose decoder would mix in the photo's depth
        return tokenizer.video_digits.values(tokens[1:])[..., :2]
    flow = tokenizer.key_flow(tokens, anchor).permute(0, 3, 1, 2)
    return F.adaptive_avg_pool2d(flow, GRID).permute(0, 2, 3, 1)
