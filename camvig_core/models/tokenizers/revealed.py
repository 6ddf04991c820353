"""Measures what a clip shows beyond its first frame, and projects it onto that frame's plane."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...clip import GRID, SKETCH_REACH, SKETCH_SIZE, SPAN, NativeClip, Sketch
from ...image.flow import track
from ...image.raster import blur, push_pull
from .warp import Warped, warp


def measure_clip(frames: Tensor) -> NativeClip:
    """Track (17, 128, 128, 3) frames that come with no flow, and find what they reveal."""
    flow, pixels = track(frames).to(frames.device), frames.permute(0, 3, 1, 2)
    warped = warp(pixels[0], flow, torch.zeros_like(pixels[0, 0]))
    keys = slice(SPAN, None, SPAN)
    sketch = Sketch(*splat_revealed(pixels[keys], warped[keys]))
    return NativeClip(frames, flow, measure_tint(pixels, warped), sketch)


def measure_tint(pixels: Tensor, warped: Warped) -> Tensor:
    """Return how the revealed areas of (T, 3, S, S) frames differ from the warp's smooth fill.

    The result is (T, 16, 16, 3). Cells in which nothing is revealed take their neighbours' tint.
    """
    share = F.adaptive_avg_pool2d(warped.revealed, GRID)
    sums = F.adaptive_avg_pool2d((pixels - warped.pixels) * warped.revealed, GRID)
    means = (sums / share.clamp(min=1e-6)).permute(0, 2, 3, 1).contiguous().cpu()
    tints = map(push_pull, means, (3 * share[:, 0].cpu()).clamp(max=1))
    return torch.stack(list(tints)).to(pixels.device)


def splat_revealed(pixels: Tensor, warped: Warped) -> tuple[Tensor, Tensor]:
    """Splat the revealed pixels of (T, 3, S, S) frames into a `Sketch`'s colours and weights."""
    places = (warped.origins + SKETCH_REACH) * (SKETCH_SIZE / (1 + 2 * SKETCH_REACH))
    within = ((places >= 0) & (places < SKETCH_SIZE)).all(1, keepdim=True)
    x, y = places.long().clamp(0, SKETCH_SIZE - 1).cpu().unbind(1)
    values = F.pad(pixels, (0, 0, 0, 0, 0, 1), value=1) * warped.revealed * within
    sums = torch.zeros(SKETCH_SIZE, SKETCH_SIZE, 4)
    sums.view(-1, 4).index_add_(
        0, (y * SKETCH_SIZE + x).flatten(), values.movedim(1, 3).cpu().reshape(-1, 4)
    )
    seen = sums[..., 3].clamp(max=1)
    # A zoom out leaves gaps between the splatted pixels.
    weight = (2 * blur(seen, 1.0)).clamp(max=1)
    return push_pull(sums[..., :3] / sums[..., 3:].clamp(min=1), seen), weight
