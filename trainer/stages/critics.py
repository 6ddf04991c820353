"""The two networks that judge MAGVIT's reconstructions. Neither is part of a checkpoint."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from camvig_core.errors import CamViGError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Perceptual(nn.Module):
    """Distance between two pictures in every layer of a frozen image network."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        super().__init__()
        try:
            self.network = AutoModel.from_pretrained(name).eval().requires_grad_(False)
        except (OSError, ValueError) as error:
            raise CamViGError(
                f"cannot load perceptual_model {name!r}: name a Hugging Face image model or its "
                "folder, or set perceptual = 0"
            ) from error

    def forward(self, made: Tensor, real: Tensor) -> Tensor:
        """Of (B, H, W, 3) pictures. Each layer counts relative to its own size."""
        pairs = zip(self._layers(made), self._layers(real), strict=True)
        return torch.stack([F.mse_loss(a, b) / (b.square().mean() + 1e-6) for a, b in pairs]).mean()

    def _layers(self, pictures: Tensor) -> list[Tensor]:
        x = (pictures - pictures.new_tensor(IMAGENET_MEAN)) / pictures.new_tensor(IMAGENET_STD)
        states = self.network(x.movedim(-1, 1), output_hidden_states=True).hidden_states
        return [state.float() for state in states]


class Discriminator(nn.Module):
    """StyleGAN's residual discriminator in 3D. It scores patches, so any crop size will do."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3d(3, widths[0], 3, padding=1),
            *(_Halving(inputs, outputs) for inputs, outputs in pairwise(widths)),
            nn.LeakyReLU(0.2),
            nn.Conv3d(widths[-1], 1, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """(B,) logits, high for real, of (B, T, H, W, 3) frames."""
        return self.layers(frames.movedim(-1, 1) * 2 - 1).float().flatten(1).mean(1)


class _Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv3d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv3d(outputs, outputs, 3, padding=1)
        self.skip = nn.Conv3d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        branch = _blur_pool(F.leaky_relu(self.first(F.leaky_relu(x, 0.2)), 0.2))
        return (self.second(branch) + self.skip(_blur_pool(x))) / 2**0.5


def _blur_pool(x: Tensor) -> Tensor:
    """Halves time and space behind a binomial filter, so that a shifted clip scores the same."""
    taps, channels = x.new_tensor([0.25, 0.5, 0.25]), x.shape[1]
    kernel = (taps[:, None, None] * taps[:, None] * taps).expand(channels, 1, 3, 3, 3)
    return F.conv3d(x, kernel, stride=2, padding=1, groups=channels)
