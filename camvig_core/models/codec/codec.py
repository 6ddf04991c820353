"""The camera codec: a SoundStream that turns a path's waveform into 424 tokens and back."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .rvq import ResidualQuantiser
from .signal import SAMPLES, SIGNALS

LEVELS, CODES, STRIDE = 4, 1024, 4
STEPS = SAMPLES // STRIDE
TOKENS = LEVELS * STEPS
# Like audio's mu-law: small moves need finer steps than large ones.
KNEE = 0.2


@dataclass(frozen=True)
class CodecConfig:
    signal: Literal["path", "sinusoid"] = "path"
    channels: int = 8


class CausalConv(nn.Conv1d):
    def forward(self, x: Tensor) -> Tensor:
        past = self.dilation[0] * (self.kernel_size[0] - 1) + 1 - self.stride[0]
        return super().forward(F.pad(x, (past, 0)))


class ResidualUnits(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.units = nn.ModuleList(
            nn.Sequential(
                CausalConv(channels, channels, 3, dilation=d),
                nn.ELU(),
                nn.Conv1d(channels, channels, 1),
            )
            for d in (1, 3, 9)
        )

    def forward(self, x: Tensor) -> Tensor:
        for unit in self.units:
            x = x + unit(x)
        return x


class CameraCodec(nn.Module):
    """Both networks correct a plain framing of the waveform, four samples to a step. They start at
    zero, so the codec is never worse than quantising the samples themselves."""

    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        self.signal = SIGNALS[config.signal]
        c = config.channels
        last = CausalConv(4 * c, STRIDE, 3), CausalConv(c, 1, 7)
        self.encoder = nn.Sequential(
            CausalConv(1, c, 7),
            ResidualUnits(c),
            CausalConv(c, 2 * c, 4, stride=2),
            ResidualUnits(2 * c),
            CausalConv(2 * c, 4 * c, 4, stride=2),
            last[0],
        )
        self.quantiser = ResidualQuantiser(LEVELS, CODES, STRIDE)
        self.decoder = nn.Sequential(
            CausalConv(STRIDE, 4 * c, 7),
            nn.ConvTranspose1d(4 * c, 2 * c, 2, stride=2),
            ResidualUnits(2 * c),
            nn.ConvTranspose1d(2 * c, c, 2, stride=2),
            ResidualUnits(c),
            last[1],
        )
        for layer in last:
            for weight in layer.parameters():
                nn.init.zeros_(weight)

    def latents(self, signal: Tensor) -> Tensor:
        """(B, 424) to (B, 106, 4)."""
        wave = torch.asinh(signal / KNEE)
        return wave.unflatten(1, (STEPS, STRIDE)) + self.encoder(wave[:, None]).mT

    def waveform(self, latents: Tensor) -> Tensor:
        return KNEE * torch.sinh(latents.flatten(1) + self.decoder(latents.mT)[:, 0])

    def encode(self, poses: Tensor, focal: Tensor) -> Tensor:
        """(B, 424) tokens below 4,096, level by level, from (B, 17, 4, 4) and (B, 17, 2)."""
        signal = self.signal(poses.cpu(), focal.cpu()).to(self.quantiser.codebooks)
        indices = self.quantiser.encode(self.latents(signal))
        return (indices + CODES * torch.arange(LEVELS, device=indices.device)).mT.flatten(1)

    def code_vectors(self, tokens: Tensor) -> Tensor:
        """(B, 424, 4) the vector that each token stands for."""
        return self.quantiser.codebooks.flatten(0, 1)[tokens]

    def decode(self, tokens: Tensor) -> Tensor:
        """(B, 424) waveform."""
        return self.waveform(self.code_vectors(tokens).unflatten(1, (LEVELS, STEPS)).sum(1))
