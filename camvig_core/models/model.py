"""The three trained parts as one module, and the two presets."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..progress import Progress
from .codec.codec import TOKENS, CameraCodec, CodecConfig
from .codec.signal import clip_camera
from .tokenizers.anchored import AnchoredConfig, AnchoredTokenizer
from .tokenizers.base import Anchor, VideoTokenizer
from .tokenizers.magvit import MagvitConfig, MagvitTokenizer
from .transformer.model import Prompt, TransformerConfig, VideoTransformer
from .transformer.sampling import Sampling, sample


@dataclass(frozen=True)
class ModelConfig:
    tokenizer: AnchoredConfig | MagvitConfig = field(default_factory=AnchoredConfig)
    codec: CodecConfig = field(default_factory=CodecConfig)
    transformer: TransformerConfig = field(default_factory=TransformerConfig)


def small() -> ModelConfig:
    return ModelConfig()


def paper() -> ModelConfig:
    transformer = TransformerConfig(width=2048, layers=20, heads=16, order="token", nearby=1)
    return ModelConfig(MagvitConfig(), CodecConfig(signal="sinusoid"), transformer)


PRESETS = {"small": small, "paper": paper}


class CamViG(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.codec = CameraCodec(config.codec)
        self.tokenizer: VideoTokenizer
        if isinstance(config.tokenizer, AnchoredConfig):
            self.tokenizer = AnchoredTokenizer(config.tokenizer)
            self.transformer = VideoTransformer(config.transformer, config.tokenizer.cell_features)
        else:
            self.tokenizer = MagvitTokenizer(config.tokenizer)
            self.transformer = VideoTransformer(config.transformer, None)

    def camera_tokens(self, path: CameraPath, aspect: float) -> Tensor:
        """(424,) for a photo whose width is `aspect` times its height."""
        if not self.transformer.camera_trained:
            raise CamViGError(
                "These weights have had no camera training, so they cannot follow a path."
            )
        poses, focal = clip_camera(path, aspect)
        return self.codec.encode(poses[None], focal[None])[0]

    def generate(
        self,
        anchor: Anchor,
        camera: Tensor | None,
        sampling: Sampling,
        seed: int,
        progress: Progress | None = None,
    ) -> Tensor:
        """(5, 16, 16) tokens: the photo's own, then a video that follows the camera tokens."""
        heard = anchor.tokens.new_zeros(TOKENS) if camera is None else camera
        prompt = Prompt(
            anchor.tokens.flatten()[None],
            None if anchor.cells is None else anchor.cells[None],
            self.codec.code_vectors(heard[None]),
            torch.tensor([camera is not None], device=heard.device),
        )
        video = sample(self.transformer, prompt, sampling, seed, progress)
        return torch.cat([anchor.tokens[None], video.view(-1, *anchor.tokens.shape)])
