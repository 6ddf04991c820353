"""The three trained parts as one module, and the two presets."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
from .transformer.surroundings import SIDE


@dataclass(frozen=True)
class ModelConfig:
    tokenizer: AnchoredConfig | MagvitConfig = field(default_factory=AnchoredConfig)
    codec: CodecConfig = field(default_factory=CodecConfig)
    transformer: TransformerConfig = field(default_factory=TransformerConfig)

    def __post_init__(self) -> None:
        if self.transformer.head == "bits" and isinstance(self.tokenizer, AnchoredConfig):
            raise CamViGError('head = "bits" is for MAGVIT tokens, as in the paper preset.')


def small() -> ModelConfig:
    return ModelConfig()


def paper() -> ModelConfig:
    transformer = TransformerConfig(
        2048, 20, 16, "token", nearby=1, camera=("prefix",), photo=("prefix", "aligned"), modes=1
    )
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
            widths = config.tokenizer.cell_width, config.tokenizer.feature_width
            self.transformer = VideoTransformer(config.transformer, *widths)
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

    def prompt(self, anchors: list[Anchor], cameras: Tensor | None, living: bool = False) -> Prompt:
        """For (B, 424) camera tokens, or none. A `living` clip's camera must be still."""
        tokens = torch.stack([anchor.tokens.flatten() for anchor in anchors])
        cells = [anchor.cells for anchor in anchors if anchor.cells is not None]
        pixels = torch.stack([anchor.pixels for anchor in anchors]).permute(0, 3, 1, 2)
        heard = tokens.new_zeros(len(anchors), TOKENS) if cameras is None else cameras
        prompt = Prompt(
            tokens,
            torch.stack(cells) if cells else None,
            self.codec.code_vectors(heard),
            torch.full((len(anchors),), cameras is not None, device=tokens.device),
            F.adaptive_avg_pool2d(pixels, SIDE).permute(0, 2, 3, 1),
        )
        if not (living and self.transformer.feature_embedding and prompt.cells is not None):
            return prompt
        features = [anchor.features for anchor in anchors if anchor.features is not None]
        # Depth does not show before a still camera.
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
        """(5, 16, 16) tokens: the photo's own, then a video that follows the camera tokens."""
        if living and sampling.motion_temperature is None:
            sampling = replace(sampling, motion_temperature=1.0)
        prompt = self.prompt([anchor], None if camera is None else camera[None], living)
        video = sample(self.transformer, prompt, sampling, seed, progress)
        return torch.cat([anchor.tokens[None], video.view(-1, *anchor.tokens.shape)])
