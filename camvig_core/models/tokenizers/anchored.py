"""The anchored tokenizer: its decoder also sees the photo, so tokens need carry only what changes.

A token of latent frame k says where its cell of the photo has gone by frame 4k, and gives one
colour channel of the tint of whatever is revealed there.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor
from torch.nn import functional as F

from ...clip import CELL, FRAMES, GRID, LATENT_FRAMES, SIZE, SKETCH_REACH, SPAN, NativeClip, Sketch
from ...depth_estimate import DepthEstimate, within_budget
from ...errors import CamViGError
from ...image.flow import track
from ...image.raster import pool, resize
from ..depth.dino import BACKBONES, PATCH, Dino, last_block, likeness
from ..depth.network import OUTPUTS, DepthNetwork, Reading
from .base import Anchor, VideoTokenizer, squashed
from .digits import photo_digits, video_digits
from .revealed import laid_out, measure_tint
from .tint import mosaic, tint_plane, tint_samples
from .upsample import guided_upsample
from .warp import grain_outside, read_at, warp

FINEST_GRID = 64

_FRAMES_FROM_KEYS = CubicSpline(np.arange(0, FRAMES, SPAN), np.eye(LATENT_FRAMES))(
    np.arange(FRAMES)
)


@dataclass(frozen=True)
class AnchoredConfig:
    """The defaults are those of version 1 checkpoints, which store only the first four."""

    width: int = 160
    layers: int = 3
    cell_features: int = 32
    channels: int = 8
    backbone: str = "dinov2-small"
    outputs: tuple[str, ...] = ("disparity",)
    depth_grid: int = 28
    """Cells a side on which depth is read. Finer than the tokens', for truer outlines."""
    widening: int = 40
    """Percent by which the disparity is widened. A network that has seen only renders makes real
    photos about this much flatter than one that has seen both."""
    cells: Literal["summary", "disparity"] = "summary"
    """What the transformer is told of each cell's depth: the depth network's own summary, or just
    its disparity, so that either network can be trained without the other."""
    mosaic: Literal["fixed", "alternating"] = "fixed"
    """Whether a cell's tint is of the same colour channel in every latent frame."""

    @property
    def channels_of_tokens(self) -> Tensor:
        return mosaic(self.mosaic == "alternating")

    @property
    def cell_width(self) -> int:
        """Of an anchor's `cells`. Disparity comes with the cell's place in the mosaic."""
        return self.cell_features if self.cells == "summary" else 1 + 2

    @property
    def feature_width(self) -> int:
        """Of an anchor's `features`."""
        return BACKBONES[self.backbone].width

    def __post_init__(self) -> None:
        if self.cells not in ("summary", "disparity"):
            raise CamViGError(f"cells is summary or disparity, not {self.cells!r}.")
        if self.mosaic not in ("fixed", "alternating"):
            raise CamViGError(f"mosaic is fixed or alternating, not {self.mosaic!r}.")
        if self.widening not in range(101):
            raise CamViGError("widening must be from 0 to 100 percent.")
        if self.backbone not in BACKBONES:
            raise CamViGError(f"The backbone is {' or '.join(BACKBONES)}, not {self.backbone!r}.")
        if not {"disparity"} <= set(self.outputs) <= set(OUTPUTS):
            raise CamViGError(f"outputs are disparity and any of {', '.join(OUTPUTS[1:])}.")
        if self.depth_grid not in range(GRID, FINEST_GRID + 1, 2):
            raise CamViGError(f"depth_grid must be an even number from {GRID} to {FINEST_GRID}.")


class AnchoredTokenizer(VideoTokenizer):
    def __init__(self, config: AnchoredConfig) -> None:
        super().__init__()
        self.config = config
        self.depth_network = DepthNetwork(
            BACKBONES[config.backbone].features,
            config.width,
            config.layers,
            config.cell_features,
            config.channels,
            config.outputs,
        )
        self.photo_digits, self.video_digits = photo_digits(), video_digits()
        self.dino: Dino | None = None

    def load_prior(self, folder: str | Path | None = None) -> None:
        device = self.depth_network.feature_mean.device
        self.dino = self.dino or Dino(folder, self.config.backbone).to(device)

    def anchor(self, photo: Tensor, rough: bool = False) -> Anchor:
        self.load_prior()
        pixels = squashed(photo, SIZE)
        if rough:
            return self.anchor_from(pixels, self._features(photo, GRID))
        features = self._features(photo, self.config.depth_grid)
        seen = self.estimate(photo, features)
        guide = seen.disparity
        widened = within_budget(guide + (guide - guide.median()) * self.config.widening / 100)
        if self.config.cells == "summary":  # which must be read on the tokens' own grid
            anchor = self.anchor_from(pixels, self._features(photo, GRID))
        else:
            cells, tokens = disparity_cells(widened), self.photo_tokens(pixels)
            anchor = Anchor(pixels, tokens, cells, features=cell_features(features))
        return replace(anchor, guide=guide, depth=replace(seen, disparity=widened))

    def anchor_from(self, pixels: Tensor, features: Tensor) -> Anchor:
        """From (128, 128, 3) pixels and their (16, 16, c) DINOv2 features."""
        reading = self._read(pixels, features)
        return Anchor(
            pixels,
            self.photo_tokens(pixels),
            self.depth_network.levelled(reading.cells[0])
            if self.config.cells == "summary"
            else disparity_cells(reading.disparity[0, 0]),
            reading.disparity[0, 0],
            features=cell_features(features),
        )

    def estimate(self, photo: Tensor, features: Tensor) -> DepthEstimate:
        """From an (H, W, 3) photo and its DINOv2 features on any square grid."""
        found = self._read(squashed(photo, CELL * len(features)), features)
        return DepthEstimate(
            found.disparity[0, 0],
            likeness(features) if found.embedding is None else found.embedding[0].movedim(0, -1),
            *(None if x is None else x[0, 0].sigmoid() for x in (found.edges, found.subject)),
        )

    def photo_tokens(self, pixels: Tensor) -> Tensor:
        return self.photo_digits.tokens(_cell_means(pixels[None])[0] - 0.5)

    def encode(self, frames: Tensor) -> Tensor:
        return self.encode_keys(frames[::SPAN], track(frames)[::SPAN].to(frames.device))

    def encode_keys(self, frames: Tensor, flow: Tensor, disparity: Tensor | None = None) -> Tensor:
        """From (5, S, S, 3) key frames with known (5, S, S, 2) flow."""
        video = self.video_tokens(frames, flow, disparity)[0]
        return torch.cat([self.photo_tokens(frames[0])[None], video])

    def video_tokens(
        self, frames: Tensor, flow: Tensor, disparity: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The (4, 16, 16) tokens after the photo's, and the share of each cell that is revealed."""
        pixels = frames.permute(0, 3, 1, 2)
        order = torch.zeros_like(pixels[0, 0]) if disparity is None else disparity
        warped = warp(pixels[0], flow[1:], order)
        tint = tint_samples(measure_tint(pixels[1:], warped), self.config.channels_of_tokens)
        tokens = self.video_digits.tokens(torch.cat([_cell_means(flow[1:]), tint], -1))
        return tokens, F.adaptive_avg_pool2d(warped.revealed, GRID)[:, 0]

    def cell_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        return self.video_digits.values(tokens[1:])[..., :2]

    def key_flow(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        assert anchor.guide is not None
        cells = self.cell_flow(tokens, anchor).permute(0, 3, 1, 2)
        return guided_upsample(cells, anchor.guide).permute(0, 2, 3, 1)

    def decode(self, tokens: Tensor, anchor: Anchor) -> NativeClip:
        assert anchor.guide is not None
        timing = anchor.pixels.new_tensor(_FRAMES_FROM_KEYS[:, 1:])
        guide = F.interpolate(anchor.guide[None, None], SIZE, mode="bilinear")[0, 0]
        flow = torch.tensordot(timing, self.key_flow(tokens, replace(anchor, guide=guide)), 1)
        photo, keys = anchor.pixels.permute(2, 0, 1), slice(SPAN - 1, None, SPAN)
        warped, samples = warp(photo, flow[1:], guide), self.video_digits.values(tokens[1:])[..., 2]
        plane = tint_plane(samples, self.config.channels_of_tokens, warped[keys])
        tint = read_at(plane, (warped.origins + SKETCH_REACH) / (1 + 2 * SKETCH_REACH))
        pixels = warped.pixels + warped.revealed * tint
        laid = laid_out(pixels[keys].clamp(0, 1), warped[keys])
        pixels += warped.revealed * grain_outside(photo, warped.origins)
        return NativeClip(
            torch.cat([anchor.pixels[None], pixels.clamp(0, 1).permute(0, 2, 3, 1)]),
            flow,
            F.pad(_cell_means(tint.permute(0, 2, 3, 1)), (0, 0) * 3 + (1, 0)),
            Sketch(*laid, plane.movedim(0, -1).contiguous().cpu()),
        )

    def _features(self, photo: Tensor, grid: int) -> Tensor:
        assert self.dino
        return self.dino(squashed(photo, PATCH * grid).permute(2, 0, 1)[None])[0]

    def _read(self, pixels: Tensor, features: Tensor) -> Reading:
        network = self.depth_network
        return network(network.standardised(features[None]), pixels.permute(2, 0, 1)[None])


def disparity_cells(disparity: Tensor, median: float | None = None) -> Tensor:
    """(256, 3) from an (H, W) map: a cell's disparity and its place in the mosaic.

    The median is taken off: travel is in median depths, so any other level is a wrong speed.
    """
    cells = pool(disparity.cpu().contiguous(), (GRID, GRID)) - (median or float(disparity.median()))
    rows = (-1.0) ** torch.arange(GRID)[:, None].expand(-1, GRID)
    return torch.stack([cells, rows, rows * rows.T], -1).view(-1, 3).to(disparity.device)


def cell_features(features: Tensor) -> Tensor:
    """(256, c) of DINOv2's last block, from its features on any square grid. Averaging weakens
    them, and the more so on a finer grid, so they are normalised again."""
    cells = resize(last_block(features).cpu().contiguous(), (GRID, GRID)).flatten(0, 1)
    return F.layer_norm(cells, cells.shape[1:]).to(features.device)


def _cell_means(images: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(images.permute(0, 3, 1, 2), GRID).permute(0, 2, 3, 1)
