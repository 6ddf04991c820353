"""The prefix language model over photo, camera and video tokens.

    bos task <video> frame 0 </video> <audio> camera </audio> | video

The prefix attends both ways and takes no loss. A clip has a fixed length, so no end is predicted.
The config says by which ways the photo and the camera come in, and the prefix is one of each.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import CELLS, GRID, LATENT_FRAMES
from ...errors import CamViGError
from ...image.raster import pixel_centres
from ..blocks import Block
from ..codec import codec
from ..tokenizers.digits import photo_digits, video_digits
from .heads import (
    BitEmbedding,
    BitHead,
    FactorisedHead,
    GatedNearby,
    NearbyEmbedding,
    OrdinalHead,
    ValueEmbedding,
)
from .surroundings import Surroundings

SPANS = LATENT_FRAMES - 1
STEPS_A_SPAN = codec.STEPS // SPANS
MARKS = 6
CAMERA_WAYS = ("prefix", "steering")
PHOTO_WAYS = ("prefix", "aligned", "surroundings", "features")


@dataclass(frozen=True)
class TransformerConfig:
    """The defaults are those of version 1 checkpoints, which store only the first five."""

    width: int = 128
    layers: int = 4
    heads: int = 2
    order: Literal["frame", "token"] = "frame"
    """Whether a pass draws a whole latent frame or one token."""
    nearby: int = 0
    """Lookup-free tokens only: each cell is shown the latent frame before, this many cells around.
    Attention can learn to fetch them, but not within a small budget."""
    camera: tuple[str, ...] = CAMERA_WAYS
    """`steering`: a latent frame is scaled and shifted by the camera tokens of its own span."""
    photo: tuple[str, ...] = PHOTO_WAYS[:2]
    """`aligned`: each video token is told its own cell of the photo. The other two add to what is
    told of a cell: the pixels around it and, in a living clip, DINOv2's features of it."""
    modes: int = 1
    """Anchored tokens only: peaks that sideways motion may have. Wind blows either way or not at
    all, which takes three."""
    gated_nearby: int = 0
    """With `nearby`: channels through which those cells, and the photo's, come in again after the
    first block, gated by what it has read."""
    head: Literal["codes", "bits"] = "codes"
    """Lookup-free tokens only: what has a logit, each code of a half token or each bit."""
    camera_places: Literal["added", "scaling"] = "added"
    """`scaling`: a camera token's place multiplies it too, so that one pass of attention can tell
    waveforms apart that hold the same values in another order."""

    @property
    def prefix(self) -> int:
        """Its length."""
        return MARKS + CELLS * ("prefix" in self.photo) + codec.TOKENS * ("prefix" in self.camera)

    def __post_init__(self) -> None:
        if not self.camera or not set(self.camera) <= set(CAMERA_WAYS):
            raise CamViGError("camera is prefix, steering or both.")
        if not set(self.photo) & set(PHOTO_WAYS[:2]) or not set(self.photo) <= set(PHOTO_WAYS):
            raise CamViGError(
                "photo is prefix, aligned or both, and any of surroundings and features."
            )
        if self.modes not in range(1, 9):
            raise CamViGError(f"modes must be from 1 to 8, not {self.modes}.")
        if self.nearby not in range(GRID):
            raise CamViGError(f"nearby must be from 0 to {GRID - 1} cells, not {self.nearby}.")
        if self.gated_nearby != 0 and not (self.nearby and self.layers > 1):
            raise CamViGError("gated_nearby needs nearby above 0, and at least two layers.")
        for name, kind in get_type_hints(type(self)).items():
            if get_origin(kind) is Literal and (value := getattr(self, name)) not in get_args(kind):
                raise CamViGError(f"The {name} is {' or '.join(get_args(kind))}, not {value!r}.")
        if (
            not isinstance(self.heads, int)
            or self.heads < 1
            or self.width < 8
            or self.width % self.heads
        ):
            raise CamViGError(f"A width of {self.width} cannot be split among {self.heads} heads.")


@dataclass(frozen=True)
class Prompt:
    photo: Tensor
    """(B, 256) tokens of frame 0."""
    cells: Tensor | None
    """(B, 256, features)"""
    camera: Tensor
    """(B, 424, 4) the code vector of each camera token."""
    has_camera: Tensor
    """(B,) where false, the camera block is left out."""
    pixels: Tensor | None = None
    """(B, 64, 64, 3) the photo."""
    features: Tensor | None = None
    """(B, 256, features) DINOv2's. They ask for a living clip, and are 0 or None in any other."""


class VideoTransformer(nn.Module):
    camera_trained: Tensor

    def __init__(
        self, config: TransformerConfig, cell_features: int | None, prior_features: int = 0
    ) -> None:
        """The sizes are the anchored tokenizer's; None stands for lookup-free tokens."""
        super().__init__()
        self.config, width = config, config.width
        self.register_buffer("camera_trained", torch.tensor(False))
        self.head: OrdinalHead | FactorisedHead | BitHead
        self.photo_embedding: nn.Module
        self.video_embedding: nn.Module
        if cell_features:
            self.photo_embedding = ValueEmbedding(photo_digits(), width)
            self.video_embedding = ValueEmbedding(video_digits(), width)
            self.head = OrdinalHead(video_digits(), width, config.modes)
            nn.init.zeros_(self.photo_embedding.linear.weight)
        else:
            self.photo_embedding, self.video_embedding = BitEmbedding(width), BitEmbedding(width)
            self.head = BitHead(width) if config.head == "bits" else FactorisedHead(width)
        self.cell_embedding = nn.Linear(cell_features, width, bias=False) if cell_features else None
        self.last_token = nn.Linear(width, width, bias=False) if config.order == "token" else None
        self.camera_embedding = self.span_embedding = self.camera_places = None
        if "prefix" in config.camera:
            self.camera_embedding = nn.Linear(codec.STRIDE, width)
        if "steering" in config.camera:
            self.span_embedding = nn.Sequential(
                nn.Linear(STEPS_A_SPAN * codec.STRIDE, 2 * width),
                nn.SiLU(),
                nn.Linear(2 * width, 2 * width),
            )
        self.coordinates = nn.Linear(2, width)
        self.marks = nn.Parameter(torch.randn(MARKS, width))
        self.cell_places = nn.Parameter(torch.zeros(CELLS, width))
        if self.camera_embedding:
            self.camera_places = nn.Parameter(0.3 * torch.randn(codec.TOKENS, width))
        self.frame_places = nn.Parameter(0.3 * torch.randn(LATENT_FRAMES, width))
        self.blocks = nn.ModuleList(Block(width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        self.nearby = self.gated_nearby = self.camera_gains = None
        if config.nearby and not cell_features:
            self.nearby = NearbyEmbedding(config.nearby, width)
            if config.gated_nearby:
                self.gated_nearby = GatedNearby(config.nearby, config.gated_nearby, width)
        if config.camera_places == "scaling" and self.camera_embedding:
            # They start as waves, so that even attention gives the waveform's spectrum.
            turns = torch.linspace(0, 1, codec.STEPS)[:, None] * torch.linspace(0, 4, width)
            self.camera_gains = nn.Parameter((math.tau * turns).sin().repeat(codec.LEVELS, 1))
        self.surroundings = Surroundings(width) if "surroundings" in config.photo else None
        self.feature_embedding = None
        if "features" in config.photo and prior_features:
            self.feature_embedding = nn.Linear(prior_features, width, bias=False)

    def places(self) -> Tensor:
        """(256, width) where each cell is."""
        centres = 4 * pixel_centres(GRID, GRID, self.marks.device).flatten(0, 1) - 2
        return self.cell_places + self.coordinates(centres)

    def cell_inputs(self, prompt: Prompt, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(B, cells, width) what frame 0 is told about each cell, and what the later ones are."""
        places = self.places().expand(len(prompt.photo), -1, -1)
        x = self.photo_embedding(prompt.photo) + places
        if self.cell_embedding:
            x = x + self.cell_embedding(prompt.cells)
        if self.surroundings:
            x = x + self.surroundings(prompt.pixels)
        x = _subset(x, kept)
        if self.feature_embedding and prompt.features is not None:
            x = x + self.feature_embedding(_subset(prompt.features, kept))
        return x, x if "aligned" in self.config.photo else _subset(places, kept)

    def prefix_inputs(self, prompt: Prompt, cells: Tensor, heard: Tensor | None = None) -> Tensor:
        marks, photo = self.marks.expand(len(cells), -1, -1), cells + self.frame_places[0]
        camera = photo[:, :0]
        if self.camera_embedding:
            camera = self.camera_embedding(prompt.camera)
            if self.camera_gains is not None:
                camera = camera * self.camera_gains
            camera = _subset(camera + self.camera_places, heard)
        photo = photo if "prefix" in self.config.photo else photo[:, :0]
        return torch.cat([marks[:, :3], photo, marks[:, 3:5], camera, marks[:, 5:]], 1)

    def frame_inputs(self, prompt: Prompt, cells: Tensor) -> Tensor:
        """(B, 4, cells, width), before any generated token is added."""
        scale, shift = self.steering(prompt)
        return cells[:, None] * (1 + scale) + shift + self.frame_places[1:, None]

    def steering(self, prompt: Prompt) -> tuple[Tensor, ...]:
        """A scale and a shift, each (B, 4, 1, width), which a small model learns from far sooner
        than it learns to attend to the camera tokens."""
        if not self.span_embedding:
            return (self.marks.new_zeros(len(prompt.photo), SPANS, 1, self.config.width),) * 2
        steps = prompt.camera.unflatten(1, (codec.LEVELS, codec.STEPS)).sum(1)
        spans = steps[:, -SPANS * STEPS_A_SPAN :].reshape(len(steps), SPANS, 1, -1)
        return (self.span_embedding(spans) * prompt.has_camera[:, None, None, None]).chunk(2, -1)

    def prefix_bias(self, prompt: Prompt, cells: Tensor, heard: int = codec.TOKENS) -> Tensor:
        """(B, prefix) added to attention. Hides an absent camera; lets a subset stand for all.

        `cells` is (B, n), the photo's part of it.
        """
        photo = F.pad(cells if "prefix" in self.config.photo else cells[:, :0], (3, 1))
        tokens = [math.log(codec.TOKENS / heard)] * heard if self.camera_embedding else []
        camera = cells.new_tensor([0.0, *tokens, 0.0]).where(prompt.has_camera[:, None], -math.inf)
        return torch.cat([photo, camera], 1)

    def forward(
        self,
        prompt: Prompt,
        video: Tensor,
        kept: Tensor | None = None,
        heard: Tensor | None = None,
        stands_for: Tensor | None = None,
    ) -> Tensor:
        """(B, 4, cells, width) states, each blind to its own and later of the (B, 4, 256) tokens.

        `kept` and `heard` are (B, n) ascending subsets of the cells and of the camera tokens.
        Training on subsets is several times cheaper. Cells that were not drawn evenly each
        `stands_for` its own number of the 256.
        """
        first, cells = self.cell_inputs(prompt, kept)
        count, prefix = cells.shape[1], self.prefix_inputs(prompt, first, heard)
        if stands_for is None:
            stands_for = self.marks.new_full((len(cells), count), CELLS / count)
        above = self.video_embedding(_subset(video[:, :-1].mT, kept).mT)
        x = self.frame_inputs(prompt, cells) + F.pad(above, (0, 0, 0, 0, 1, 0))
        earlier = torch.cat([prompt.photo[:, None], video[:, :-1]], 1)
        if self.nearby:
            x = x + self.nearby(earlier, self.steering(prompt)[0], kept)
        turns = torch.arange(SPANS * count, device=video.device)
        if self.last_token:
            before = F.pad(video.flatten(1), (1, -1), value=-1).view_as(video)
            before = _subset(before.mT, kept).mT
            x = (
                x
                + self.last_token(self.video_embedding(before.clamp(min=0)))
                * (before >= 0)[..., None]
            )
        else:
            turns = turns // count
        turns = F.pad(turns, (prefix.shape[1], 0), value=-1)
        weights, tokens = stands_for.log(), codec.TOKENS if heard is None else heard.shape[1]
        bias = torch.cat([self.prefix_bias(prompt, weights, tokens), weights.repeat(1, SPANS)], 1)
        mask = torch.where(turns <= turns[:, None], bias[:, None, None], -math.inf)
        x = torch.cat([prefix, x.flatten(1, 2)], 1)
        for number, block in enumerate(self.blocks):
            if number == 1 and self.gated_nearby:
                offers = self.gated_nearby.offers(earlier, prompt.photo, kept)
                prefix, x = x.split([prefix.shape[1], SPANS * count], 1)
                x = torch.cat([prefix, self.gated_nearby(x, offers)], 1)
            x = block(x, mask)
        return self.norm(x[:, prefix.shape[1] :]).unflatten(1, (SPANS, count))


def _subset(x: Tensor, rows: Tensor | None) -> Tensor:
    return x if rows is None else x.gather(1, rows[..., None].expand(-1, -1, x.shape[2]))
