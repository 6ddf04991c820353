"""MAGVIT's perceptual loss and its discriminator. Neither is part of a checkpoint."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from camvig_core.errors import CamViGError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Perceptual(nn.Module):
    """Distance between two pictures in every layer of a frozen image network."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN))
        self.register_buffer("std", torch.tensor(IMAGENET_STD))
        try:
            self.network = AutoModel.from_pretrained(name).eval().requires_grad_(False)
        except (OSError, ValueError) as error:
            raise CamViGError(
                f"cannot load perceptual_model {name!r}: name a Hugging Face image model or its "
                "folder, or set perceptual = 0"
            ) from error

    def forward(self, made: Tensor, real: Tensor) -> Tensor:
        """Compare (B, H, W, 3) pictures. Each layer's error is relative to its mean square."""
        pairs = zip(self._layers(made), self._layers(real), strict=True)
        return torch.stack([F.mse_loss(a, b) / (b.square().mean() + 1e-6) for a, b in pairs]).mean()

    def _layers(self, pictures: Tensor) -> list[Tensor]:
        x = (pictures - self.mean) / self.std
        states = self.network(x.movedim(-1, 1), output_hidden_states=True).hidden_states
        return [state.float() for state in states]


class Discriminator(nn.Module):
    """StyleGAN's residual discriminator in 3D. It scores patches, so any crop size will do."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3d(3, widths[0], 3, padding=1),
            *(_DownBlock(inputs, outputs) for inputs, outputs in pairwise(widths)),
            nn.LeakyReLU(0.2),
            nn.Conv3d(widths[-1], 1, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Return (B,) logits for (B, T, H, W, 3) frames. Real clips should score high."""
        return self.layers(frames.movedim(-1, 1) * 2 - 1).float().flatten(1).mean(1)


class _DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv3d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv3d(outputs, outputs, 3, padding=1)
        self.skip = nn.Conv3d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        branch = _blur_pool(F.leaky_relu(self.first(F.leaky_relu(x, 0.2)), 0.2))
        return (self.second(branch) + self.skip(_blur_pool(x))) / 2**0.5


def _blur_pool(x: Tensor) -> Tensor:
    """Halve time and space behind a [1, 2, 1] filter, so that a shifted clip scores the same.

    Each axis takes one matrix product. A depthwise convolution would do, but torch finds its second
    derivative, which the R1 penalty needs, by a loop over the channels.
    """
    x = x.movedim(1, -1)
    for axis in (1, 2, 3):
        inputs = torch.arange(x.shape[axis], device=x.device)
        taps = ((2 - (inputs[::2, None] - inputs).abs()).clamp(min=0) / 4).to(x.dtype)
        lines = x.flatten(axis + 1).flatten(0, axis - 1)
        halved = taps.expand(len(lines), -1, -1).bmm(lines)
        x = halved.view(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return x.movedim(-1, 1)
