"""The prefix language model over photo, camera and video tokens.

    bos task <video> frame 0 </video> <audio> camera </audio> | video

The prefix attends both ways and takes no loss. A clip has a fixed length, so no end is predicted.
`condition`, `frame_inputs` and `add_previous_tokens` define the inputs. Training calls them on a
whole clip in `forward`, and the cached decoder calls them on a part of one.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import FRAME_TOKENS, GRID, LATENT_FRAMES
from ...image.raster import pixel_centres
from ..blocks import Block, PrefixMask, random_parameter
from ..codec import codec
from ..tokenizers.digits import photo_digits, video_digits
from .config import SPECIAL_TOKENS
from .config import TransformerConfig as TransformerConfig
from .embeddings import BitEmbedding, CameraPrefix, GatedNearby, NearbyEmbedding, ValueEmbedding
from .heads import BitHead, FactorisedHead, OrdinalHead
from .surroundings import Surroundings

SPANS = LATENT_FRAMES - 1
"""The number of latent frames that are generated."""
STEPS_A_SPAN = codec.STEPS // SPANS


@dataclass(frozen=True)
class Prompt:
    """What a batch of clips is generated from."""

    photo: Tensor
    """(B, 256) the tokens of frame 0."""
    cells: Tensor | None
    """(B, 256, features) the anchored tokenizer's depth features at each token."""
    camera: Tensor
    """(B, 424, 4) the code vector of each camera token."""
    has_camera: Tensor
    """(B,) false where the camera tokens are to be ignored."""
    pixels: Tensor | None = None
    """(B, 64, 64, 3) the photo."""
    features: Tensor | None = None
    """(B, 256, features) from DINOv2. They ask for a living clip, and are 0 or None otherwise."""


@dataclass(frozen=True)
class Subset:
    """The tokens that a training step reads. Reading only some is several times cheaper."""

    positions: Tensor
    """(B, n) ascending positions among a latent frame's 256, the same in every frame."""
    camera_positions: Tensor
    """(B, m) ascending positions among the 424 camera tokens."""
    weights: Tensor
    """(B, n) how many of the 256 tokens each one represents. Attention is weighted by it."""

    @classmethod
    def whole(cls, count: int, device: torch.device) -> "Subset":
        video, camera = (
            torch.arange(n, device=device).expand(count, -1) for n in (FRAME_TOKENS, codec.TOKENS)
        )
        return cls(video, camera, torch.ones(count, FRAME_TOKENS, device=device))


@dataclass(frozen=True)
class Conditioning:
    """The part of the inputs that depends on the prompt alone, and not on any video token."""

    prefix: Tensor
    """(B, prefix, width)"""
    key_bias: Tensor
    """(B, prefix + 4 * n) added to the attention logits. It is -inf for an absent camera."""
    frames: Tensor
    """(B, 4, n, width) the inputs of the video tokens, before earlier tokens are added."""
    film_scale: Tensor
    """(B, 4, 1, width)"""
    positions: Tensor
    """(B, n) where the n tokens lie in their frame."""


class VideoTransformer(nn.Module):
    camera_trained: Tensor

    def __init__(
        self, config: TransformerConfig, cell_features: int | None, prior_features: int = 0
    ) -> None:
        """The two sizes are those of `Prompt.cells` and `Prompt.features`.

        A `cell_features` of None selects lookup-free tokens, which come with neither.
        """
        super().__init__()
        self.config, width = config, config.width
        self.register_buffer("camera_trained", torch.tensor(False))
        self.head: OrdinalHead | FactorisedHead | BitHead
        self.photo_embedding: nn.Module
        self.video_embedding: nn.Module
        # The layers are made in a fixed order, so that a seed gives the same starting weights in
        # every release. A stopped run relies on that for the stages that it has not begun.
        if cell_features:
            self.photo_embedding = ValueEmbedding(photo_digits(), width)
            self.video_embedding = ValueEmbedding(video_digits(), width)
            self.head = OrdinalHead(video_digits(), width, config.modes)
            nn.init.zeros_(self.photo_embedding.linear.weight)
        else:
            self.photo_embedding, self.video_embedding = BitEmbedding(width), BitEmbedding(width)
            self.head = BitHead(width) if config.head == "bits" else FactorisedHead(width)
        self.cell_embedding = nn.Linear(cell_features, width, bias=False) if cell_features else None
        by_token = config.order == "token"
        self.previous_token = nn.Linear(width, width, bias=False) if by_token else None
        camera = nn.Linear(codec.STRIDE, width) if "prefix" in config.camera else None
        self.film = _film_network(width) if "steering" in config.camera else None

        self.coordinates = nn.Linear(2, width)
        self.special_tokens = random_parameter(SPECIAL_TOKENS, width)
        self.spatial_embedding = nn.Parameter(torch.zeros(FRAME_TOKENS, width))
        scaled = config.camera_places == "scaling"
        self.camera_prefix = CameraPrefix(camera, scaled) if camera else None
        self.temporal_embedding = random_parameter(LATENT_FRAMES, width, 0.3)
        self.blocks = nn.ModuleList(Block(width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)

        radius = 0 if cell_features else config.nearby
        self.nearby = NearbyEmbedding(radius, width) if radius else None
        gated = radius and config.gated_nearby
        self.gated_nearby = GatedNearby(radius, gated, width) if gated else None
        self.surroundings = Surroundings(width) if "surroundings" in config.photo else None
        features = prior_features if "features" in config.photo else 0
        self.feature_embedding = nn.Linear(features, width, bias=False) if features else None

    @property
    def device(self) -> torch.device:
        return self.special_tokens.device

    def forward(self, prompt: Prompt, video: Tensor, subset: Subset | None = None) -> Tensor:
        """Return the (B, 4, n, width) states that predict the (B, 4, 256) `video` tokens.

        A state depends only on the tokens before its own. Without a `subset`, n is 256.
        """
        given = self.condition(prompt, subset)
        prefix, count = given.prefix.shape[1], given.positions.shape[1]
        x, neighbours = self.frame_inputs(given, torch.cat([prompt.photo[:, None], video], 1))
        starts = FRAME_TOKENS * torch.arange(SPANS, device=self.device)[:, None]
        x = self.add_previous_tokens(x, video, (starts + given.positions[:, None]).flatten(1))
        x = torch.cat([given.prefix, x], 1)
        neighbours = F.pad(neighbours, (0, 0, prefix, 0))  # zeros leave the prefix unchanged

        if self.config.order == "token" and subset is None:
            # Absent camera tokens move to the end, where causal attention hides them.
            hidden = given.key_bias.isinf()
            order = hidden.int().argsort(dim=1, stable=True)
            mask = PrefixMask((order < prefix)[:, :prefix])
            x = self._run_blocks(_rows(x, order), mask, _rows(neighbours, order))
            x = _rows(x, order.argsort(1)[:, prefix:])
        else:
            queries = torch.arange(x.shape[1], device=self.device)
            dense = self.attention_mask(given.key_bias, queries, count)
            x = self._run_blocks(x, dense, neighbours)[:, prefix:]
        return self.norm(x).unflatten(1, (SPANS, count))

    def condition(self, prompt: Prompt, subset: Subset | None = None) -> Conditioning:
        """Embed the prompt, as the prefix and as a part of each video token's input."""
        subset = subset or Subset.whole(len(prompt.photo), self.device)
        centres = 4 * pixel_centres(GRID, GRID, self.device).flatten(0, 1) - 2
        spatial = self.spatial_embedding + self.coordinates(centres.to(self.spatial_embedding))
        photo = self.embed_photo(prompt, spatial, subset.positions)
        weights = subset.weights.log()

        special = self.special_tokens.expand(len(photo), -1, -1)
        kept = photo.shape[1] if "prefix" in self.config.photo else 0
        camera = photo[:, :0]
        if self.camera_prefix:
            camera = _rows(self.camera_prefix(prompt.camera), subset.camera_positions)
        frame_0 = photo[:, :kept] + self.temporal_embedding[0]
        prefix = torch.cat([special[:, :3], frame_0, special[:, 3:5], camera, special[:, 5:]], 1)
        camera_weight = math.log(codec.TOKENS / subset.camera_positions.shape[1])
        camera_bias = F.pad(weights.new_full(camera.shape[:2], camera_weight), (1, 1))
        key_bias = [
            F.pad(weights[:, :kept], (3, 1)),
            camera_bias.where(prompt.has_camera[:, None], -math.inf),
            weights.repeat(1, SPANS),
        ]

        scale, shift = self._film(prompt)
        base = photo if "aligned" in self.config.photo else spatial[subset.positions]
        frames = base[:, None] * (1 + scale) + shift + self.temporal_embedding[1:, None]
        return Conditioning(prefix, torch.cat(key_bias, 1), frames, scale, subset.positions)

    def embed_photo(self, prompt: Prompt, spatial: Tensor, positions: Tensor) -> Tensor:
        """Return (B, n, width): all that is known of the photo at each of (B, n) positions."""
        x = self.photo_embedding(prompt.photo) + spatial
        if self.cell_embedding:
            x = x + self.cell_embedding(prompt.cells)
        if self.surroundings:
            x = x + self.surroundings(prompt.pixels)
        x = _rows(x, positions)
        if self.feature_embedding and prompt.features is not None:
            x = x + self.feature_embedding(_rows(prompt.features, positions))
        return x

    def frame_inputs(
        self, given: Conditioning, clip: Tensor, first: int = 0, stop: int = SPANS
    ) -> tuple[Tensor, Tensor]:
        """Return the inputs of the generated frames `first` to `stop`, and their gated neighbours.

        `clip` is the (B, 5, 256) tokens, the photo's included. Each frame reads only the one before
        it. Both results are (B, frames * n, channels), and the second may have no channels.
        """
        earlier = clip[:, first:stop]
        generated = clip[:, max(first, 1) : stop].take_along_dim(given.positions[:, None], 2)
        # The first frame follows the photo, which `condition` has already embedded.
        same_position = F.pad(self.video_embedding(generated), (0, 0, 0, 0, int(first == 0), 0))
        x = given.frames[:, first:stop] + same_position
        if self.nearby:  # FiLM's scale lets the camera choose which side to copy from
            x = x + self.nearby(earlier, given.positions) * (1 + given.film_scale[:, first:stop])
        x = x.flatten(1, 2)
        if self.gated_nearby:
            return x, self.gated_nearby.neighbours(earlier, clip[:, 0], given.positions)
        return x, x.new_zeros(*x.shape[:2], 0)

    def add_previous_tokens(self, x: Tensor, video: Tensor, indices: Tensor) -> Tensor:
        """In token order, add to each input the embedding of the video token just before it.

        `indices` is (B or 1, n). It says where the (B, n, width) inputs lie in the flattened video.
        """
        if not self.previous_token:
            return x
        previous = video.flatten(1).take_along_dim((indices - 1).clamp(min=0), 1)
        return x + self.previous_token(self.video_embedding(previous)) * (indices > 0)[..., None]

    def attention_mask(
        self, key_bias: Tensor, queries: Tensor, count: int = FRAME_TOKENS
    ) -> Tensor:
        """Return the additive (B, 1, queries, keys) mask for the queries at these sequence indices.

        `count` is the number of tokens in each latent frame.
        """
        prefix = key_bias.shape[1] - SPANS * count
        together = count if self.config.order == "frame" else 1
        # The step at which each token is generated. The whole prefix is known at step -1.
        indices = torch.arange(key_bias.shape[1], device=key_bias.device)
        steps = ((indices - prefix) // together).clamp(min=-1)
        return torch.where(steps <= steps[queries, None], key_bias[:, None, None], -math.inf)

    def _film(self, prompt: Prompt) -> tuple[Tensor, ...]:
        """Return each latent frame's scale and shift, both (B, 4, 1, width).

        A small model learns from FiLM far sooner than it learns to attend to the camera tokens.
        """
        if not self.film:
            zeros = self.special_tokens.new_zeros(len(prompt.photo), SPANS, 1, self.config.width)
            return zeros, zeros
        steps = prompt.camera.unflatten(1, (codec.LEVELS, codec.STEPS)).sum(1)
        spans = steps[:, -SPANS * STEPS_A_SPAN :].reshape(len(steps), SPANS, 1, -1)
        return (self.film(spans) * prompt.has_camera[:, None, None, None]).chunk(2, -1)

    def _run_blocks(self, x: Tensor, mask: Tensor | PrefixMask, neighbours: Tensor) -> Tensor:
        for number, block in enumerate(self.blocks):
            if number == 1 and self.gated_nearby:
                x = self.gated_nearby(x, neighbours)
            x = block(x, mask)
        return x


def _film_network(width: int) -> nn.Sequential:
    inputs = STEPS_A_SPAN * codec.STRIDE
    return nn.Sequential(nn.Linear(inputs, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2 * width))


def _rows(x: Tensor, indices: Tensor) -> Tensor:
    """Select (B, n) rows of a (B, length, channels) tensor."""
    return x.gather(1, indices[..., None].expand(-1, -1, x.shape[2]))
