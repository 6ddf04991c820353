"""The anchored tokenizer: its decoder also sees the photo, so tokens need carry only what changes.

The photo is divided into 16x16 cells, one for each token of a latent frame. A token of latent
frame k holds its cell's displacement by frame 4k. It also holds one colour channel of the tint,
which is how the pixels revealed there differ from a smooth continuation of the photo.
This tokenizer has no trained weights.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...camera.spline import splined
from ...clip import FRAMES, GRID, LATENT_FRAMES, SIZE, SKETCH_REACH, SPAN, NativeClip, Sketch
from ...errors import CamViGError
from ...image.flow import track
from ...image.raster import squashed
from .base import Anchor, VideoTokenizer
from .digits import photo_digits, video_digits
from .revealed import measure_tint, splat_revealed
from .tint import mosaic, tint_plane, tint_samples
from .upsample import guided_upsample
from .warp import grain_outside, sample_at, warp

_FRAMES_FROM_KEYS = splined(np.eye(LATENT_FRAMES), FRAMES)
"""(17, 5) weights that interpolate every frame's flow from that of the key frames."""


@dataclass(frozen=True)
class AnchoredConfig:
    cells: Literal["summary", "disparity"] = "disparity"
    """What the transformer is told of each cell's depth: the depth network's summary vector, or
    only its disparity. With disparity, either network can be trained without the other."""
    mosaic: Literal["fixed", "alternating"] = "alternating"
    """Whether a cell's tint is of the same colour channel in every latent frame."""

    @property
    def channels_of_tokens(self) -> Tensor:
        return mosaic(self.mosaic == "alternating")

    def __post_init__(self) -> None:
        if self.cells not in ("summary", "disparity"):
            raise CamViGError(f"cells is summary or disparity, not {self.cells!r}.")
        if self.mosaic not in ("fixed", "alternating"):
            raise CamViGError(f"mosaic is fixed or alternating, not {self.mosaic!r}.")


class AnchoredTokenizer(VideoTokenizer):
    def __init__(self, config: AnchoredConfig) -> None:
        super().__init__()
        self.config = config
        self.photo_digits, self.video_digits = photo_digits(), video_digits()

    def anchor(self, photo: Tensor) -> Anchor:
        pixels = squashed(photo, SIZE)
        return Anchor(pixels, self.photo_tokens(pixels))

    def photo_tokens(self, pixels: Tensor) -> Tensor:
        """Return the (16, 16) tokens of latent frame 0, which hold each cell's mean colour."""
        return self.photo_digits.tokens(_cell_means(pixels[None])[0] - 0.5)

    def encode(self, frames: Tensor) -> Tensor:
        return self.encode_keys(frames[::SPAN], track(frames)[::SPAN].to(frames.device))

    def encode_keys(self, frames: Tensor, flow: Tensor, disparity: Tensor | None = None) -> Tensor:
        """Encode (5, S, S, 3) key frames whose (5, S, S, 2) flow is known."""
        video = self.video_tokens(frames, flow, disparity)[0]
        return torch.cat([self.photo_tokens(frames[0])[None], video])

    def video_tokens(
        self, frames: Tensor, flow: Tensor, disparity: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the (4, 16, 16) tokens after the photo's, and each cell's revealed share."""
        pixels = frames.permute(0, 3, 1, 2)
        order = torch.zeros_like(pixels[0, 0]) if disparity is None else disparity
        warped = warp(pixels[0], flow[1:], order)
        tint = tint_samples(measure_tint(pixels[1:], warped), self.config.channels_of_tokens)
        tokens = self.video_digits.tokens(torch.cat([_cell_means(flow[1:]), tint], -1))
        return tokens, F.adaptive_avg_pool2d(warped.revealed, GRID)[:, 0]

    def cell_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        return self.video_digits.values(tokens[1:])[..., :2]

    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        """Warp the photo by the tokens' flow, and tint what that reveals."""
        assert anchor.guide is not None
        guide = F.interpolate(anchor.guide[None, None], SIZE, mode="bilinear")[0, 0]
        key_flow = guided_upsample(self.cell_flow(tokens, anchor).permute(0, 3, 1, 2), guide)
        timing = anchor.pixels.new_tensor(_FRAMES_FROM_KEYS[:, 1:])
        flow = torch.tensordot(timing, key_flow.permute(0, 2, 3, 1), 1)

        photo, keys = anchor.pixels.permute(2, 0, 1), slice(SPAN - 1, None, SPAN)
        warped, samples = warp(photo, flow[1:], guide), self.video_digits.values(tokens[1:])[..., 2]
        plane = tint_plane(samples, self.config.channels_of_tokens, warped[keys])
        tint = sample_at(plane, (warped.origins + SKETCH_REACH) / (1 + 2 * SKETCH_REACH))
        pixels = warped.pixels + warped.revealed * tint
        sketch = splat_revealed(pixels[keys].clamp(0, 1), warped[keys])
        pixels += warped.revealed * grain_outside(photo, warped.origins)
        return NativeClip(
            torch.cat([anchor.pixels[None], pixels.clamp(0, 1).permute(0, 2, 3, 1)]),
            flow,
            F.pad(_cell_means(tint.permute(0, 2, 3, 1)), (0, 0) * 3 + (1, 0)),
            Sketch(*sketch),
        )


def _cell_means(images: Tensor) -> Tensor:
    """Average (T, S, S, C) images down to the token grid."""
    return F.adaptive_avg_pool2d(images.permute(0, 3, 1, 2), GRID).permute(0, 2, 3, 1)
