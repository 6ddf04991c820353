"""Everything that a checkpoint holds, as one module, and the presets for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..progress import Progress
from .codec.codec import TOKENS, CameraCodec, CodecConfig
from .codec.signal import clip_camera
from .depth.dino import BACKBONES
from .depth.model import DepthModel
from .depth.network import DepthConfig
from .tokenizers.anchored import AnchoredConfig, AnchoredTokenizer
from .tokenizers.base import Anchor, VideoTokenizer
from .tokenizers.conditioning import DISPARITY_WIDTH, conditioned
from .tokenizers.magvit import MagvitConfig, MagvitTokenizer
from .tokenizers.open_magvit2.source import OpenMagvit2Config
from .tokenizers.open_magvit2.tokenizer import OpenMagvit2Tokenizer
from .transformer.model import Prompt, TransformerConfig, VideoTransformer
from .transformer.sampling import Sampling, sample
from .transformer.surroundings import SIDE

TOKENIZERS: dict[str, tuple[Any, Callable[[Any], VideoTokenizer]]] = {
    "anchored": (AnchoredConfig, AnchoredTokenizer),
    "magvit": (MagvitConfig, MagvitTokenizer),
    "open-magvit2": (OpenMagvit2Config, OpenMagvit2Tokenizer),
}
"""Each kind of video tokenizer, by its name in checkpoints: its config and its class."""


@dataclass(frozen=True)
class ModelConfig:
    tokenizer: AnchoredConfig | MagvitConfig | OpenMagvit2Config = field(
        default_factory=AnchoredConfig
    )
    codec: CodecConfig = field(default_factory=CodecConfig)
    transformer: TransformerConfig = field(default_factory=TransformerConfig)
    depth: DepthConfig | None = None
    """A model with anchored tokens always has a depth network, since its transformer is trained
    on that network's output. Other models have none, and borrow the bundled one."""

    def __post_init__(self) -> None:
        if isinstance(self.tokenizer, AnchoredConfig):
            object.__setattr__(self, "depth", self.depth or DepthConfig())
            if self.transformer.head == "bits":
                raise CamViGError('head = "bits" is for MAGVIT tokens, as in the paper preset.')
        elif self.depth:
            raise CamViGError("Only the small preset has a depth network of its own.")

    @property
    def tokenizer_kind(self) -> str:
        return next(k for k, (config, _) in TOKENIZERS.items() if type(self.tokenizer) is config)

    @property
    def cell_width(self) -> int | None:
        """The length of each vector in an anchor's `cells`, if it has any."""
        if not (isinstance(self.tokenizer, AnchoredConfig) and self.depth):
            return None
        return self.depth.cell_features if self.tokenizer.cells == "summary" else DISPARITY_WIDTH

    @property
    def feature_width(self) -> int:
        """The length of each vector in an anchor's `features`, or 0 if it has none."""
        return BACKBONES[self.depth.backbone].width if self.depth else 0


def small() -> ModelConfig:
    return ModelConfig()


def paper() -> ModelConfig:
    transformer = TransformerConfig(
        2048, 20, 16, "token", nearby=1, camera=("prefix",), photo=("prefix", "aligned"), modes=1
    )
    return ModelConfig(MagvitConfig(), CodecConfig(signal="sinusoid"), transformer)


def paper_base() -> ModelConfig:
    """Return the paper's form at a size for one GPU, with the released tokenizer and any path.

    It takes the camera by FiLM as well, which a small model learns from far sooner.
    """
    transformer = replace(paper().transformer, width=1024, layers=12, camera=("prefix", "steering"))
    return ModelConfig(OpenMagvit2Config(), CodecConfig(), transformer)


PRESETS = {"small": small, "paper": paper, "paper-base": paper_base}


class CamViG(nn.Module):
    """The camera codec, the video tokenizer, the transformer and any depth network."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.codec = CameraCodec(config.codec)
        self.tokenizer = TOKENIZERS[config.tokenizer_kind][1](config.tokenizer)
        self.depth = DepthModel(config.depth) if config.depth else None
        self.transformer = VideoTransformer(
            config.transformer, config.cell_width, config.feature_width
        )

    def anchor(self, photo: Tensor) -> Anchor:
        """Compute all that sampling and decoding need from an (H, W, 3) photo."""
        anchor, config = self.tokenizer.anchor(photo), self.config.tokenizer
        if not (isinstance(config, AnchoredConfig) and self.depth):
            return anchor
        return conditioned(anchor, photo, self.depth, config.cells)

    def camera_tokens(self, path: CameraPath, aspect: float) -> Tensor:
        """Encode a path as (424,) tokens, for a photo whose width is `aspect` times its height."""
        if not self.transformer.camera_trained:
            raise CamViGError(
                "These weights have had no camera training, so they cannot follow a path."
            )
        poses, focal = clip_camera(path, aspect)
        return self.codec.encode(poses[None], focal[None])[0]

    def prompt(self, anchors: list[Anchor], cameras: Tensor | None, living: bool = False) -> Prompt:
        """Build the transformer's inputs from anchors and their (B, 424) camera tokens, if any.

        A `living` clip shows what moves in the scene, and its camera must be still.
        """
        tokens = torch.stack([anchor.tokens.flatten() for anchor in anchors])
        cells = [anchor.cells for anchor in anchors if anchor.cells is not None]
        pixels = torch.stack([anchor.pixels for anchor in anchors]).permute(0, 3, 1, 2)
        camera_tokens = tokens.new_zeros(len(anchors), TOKENS) if cameras is None else cameras
        prompt = Prompt(
            tokens,
            torch.stack(cells) if cells else None,
            self.codec.code_vectors(camera_tokens),
            torch.full((len(anchors),), cameras is not None, device=tokens.device),
            F.adaptive_avg_pool2d(pixels, SIDE).permute(0, 2, 3, 1),
        )
        if not (living and self.transformer.feature_embedding and prompt.cells is not None):
            return prompt
        features = [anchor.features for anchor in anchors if anchor.features is not None]
        # A still camera shows no parallax, so DINOv2's features take the place of depth.
        return replace(prompt, cells=0 * prompt.cells, features=torch.stack(features))

    def generate(
        self,
        anchor: Anchor,
        camera: Tensor | None,
        sampling: Sampling,
        seed: int,
        progress: Progress | None = None,
        living: bool = False,
    ) -> Tensor:
        """Sample (5, 16, 16) tokens: the photo's own, then a clip that follows the camera."""
        if living and sampling.motion_temperature is None:
            sampling = replace(sampling, motion_temperature=1.0)
        prompt = self.prompt([anchor], None if camera is None else camera[None], living)
        video = sample(self.transformer, prompt, sampling, seed, progress)
        return torch.cat([anchor.tokens[None], video.view(-1, *anchor.tokens.shape)])
