"""The anchored tokenizer: its decoder also sees the photo, so tokens need carry only what changes.

A token of latent frame k says where its cell of the photo has gone by frame 4k, and gives one
colour channel of the tint of whatever is revealed there.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor
from torch.nn import functional as F

from ...clip import CELL, FRAMES, GRID, LATENT_FRAMES, SIZE, SPAN, NativeClip
from ...depth_estimate import DepthEstimate
from ...diffuse import diffuse
from ...flow import track
from .base import Anchor, VideoTokenizer, squashed
from .digits import photo_digits, video_digits
from .dino import PATCH, Dino
from .motion import measure_tint
from .reader import PhotoReader, Reading
from .upsample import guided_upsample
from .warp import warp

GUIDE_GRID = 28
"""The guide is read on a finer grid than the tokens', which puts outlines closer to the truth."""

_FRAMES_FROM_KEYS = CubicSpline(np.arange(0, FRAMES, SPAN), np.eye(LATENT_FRAMES))(
    np.arange(FRAMES)
)
_OPPONENT_FROM_RGB = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]])
# As on a camera's sensor, half the cells carry brightness and a quarter each colour difference.
_MOSAIC = np.eye(3)[np.tile([[0, 1], [2, 0]], (GRID // 2, GRID // 2))]


@dataclass(frozen=True)
class AnchoredConfig:
    width: int = 160
    layers: int = 3
    cell_features: int = 32
    channels: int = 8


class AnchoredTokenizer(VideoTokenizer):
    def __init__(self, config: AnchoredConfig) -> None:
        super().__init__()
        self.reader = PhotoReader(
            config.width, config.layers, config.cell_features, config.channels
        )
        self.photo_digits, self.video_digits = photo_digits(), video_digits()
        self.dino: Dino | None = None

    def load_prior(self, folder: str | Path | None = None) -> None:
        self.dino = self.dino or Dino(folder).to(self.reader.feature_mean.device)

    def anchor(self, photo: Tensor, rough: bool = False) -> Anchor:
        self.load_prior()
        coarse = self.anchor_from(squashed(photo, SIZE), self._features(photo, GRID))
        if rough:
            return coarse
        fine = self._read(squashed(photo, CELL * GUIDE_GRID), self._features(photo, GUIDE_GRID))
        return replace(coarse, guide=fine.guide[0, 0], depth=DepthEstimate(fine.guide[0, 0]))

    def anchor_from(self, pixels: Tensor, features: Tensor) -> Anchor:
        """From (128, 128, 3) pixels and their (16, 16, 1536) DINOv2 features."""
        reading = self._read(pixels, features)
        return Anchor(
            pixels, self.photo_tokens(pixels), reading.cells[0].flatten(0, 1), reading.guide[0, 0]
        )

    def photo_tokens(self, pixels: Tensor) -> Tensor:
        return self.photo_digits.tokens(_cell_means(pixels[None])[0] - 0.5)

    def encode(self, frames: Tensor) -> Tensor:
        return self.encode_keys(frames[::SPAN], track(frames)[::SPAN].to(frames.device))

    def encode_keys(self, frames: Tensor, flow: Tensor, nearness: Tensor | None = None) -> Tensor:
        """From (5, S, S, 3) key frames with known (5, S, S, 2) flow."""
        tint = measure_tint(frames, flow, nearness) @ flow.new_tensor(_OPPONENT_FROM_RGB).T
        values = torch.cat(
            [_cell_means(flow), (tint * flow.new_tensor(_MOSAIC)).sum(-1, keepdim=True)], -1
        )
        return torch.cat([self.photo_tokens(frames[0])[None], self.video_digits.tokens(values[1:])])

    def key_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        assert anchor.guide is not None
        cells = self.video_digits.values(tokens[1:])[..., :2].permute(0, 3, 1, 2)
        return guided_upsample(cells, anchor.guide).permute(0, 2, 3, 1)

    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        assert anchor.guide is not None
        timing = anchor.pixels.new_tensor(_FRAMES_FROM_KEYS[:, 1:])
        guide = F.interpolate(anchor.guide[None, None], SIZE, mode="bilinear")[0, 0]
        flow = torch.tensordot(timing, self.key_flow(tokens, replace(anchor, guide=guide)), 1)
        tint = torch.tensordot(timing, self._key_tint(tokens), 1)
        pixels, revealed = warp(anchor.pixels.permute(2, 0, 1), flow[1:], guide)
        pixels += revealed * F.interpolate(
            tint[1:].permute(0, 3, 1, 2), scale_factor=CELL, mode="bilinear"
        )
        return NativeClip(
            torch.cat([anchor.pixels[None], pixels.clamp(0, 1).permute(0, 2, 3, 1)]), flow, tint
        )

    def _features(self, photo: Tensor, grid: int) -> Tensor:
        assert self.dino
        return self.dino(squashed(photo, PATCH * grid).permute(2, 0, 1)[None])[0]

    def _read(self, pixels: Tensor, features: Tensor) -> Reading:
        return self.reader(self.reader.standardised(features[None]), pixels.permute(2, 0, 1)[None])

    def _key_tint(self, tokens: Tensor) -> Tensor:
        samples = self.video_digits.values(tokens[1:])[..., 2]
        known = samples.new_tensor(_MOSAIC).permute(2, 0, 1).repeat(len(samples), 1, 1)[:, None]
        channels = diffuse(samples.repeat_interleave(3, 0)[:, None], known).view(-1, 3, GRID, GRID)
        return (
            channels.permute(0, 2, 3, 1) @ samples.new_tensor(np.linalg.inv(_OPPONENT_FROM_RGB)).T
        )


def _cell_means(images: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(images.permute(0, 3, 1, 2), GRID).permute(0, 2, 3, 1)
