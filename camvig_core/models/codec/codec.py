"""The camera codec: a SoundStream that turns a path's waveform into 424 tokens and back."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .rvq import ResidualQuantiser
from .signal import SAMPLES, SIGNALS

LEVELS, CODES, STRIDE = 4, 1024, 4
"""Levels of residual quantisation, codes in each level, and waveform samples in each step."""
STEPS = SAMPLES // STRIDE
TOKENS = LEVELS * STEPS
KNEE = 0.2
"""Samples are companded by asinh(x / KNEE), like mu-law audio, so small moves get finer steps."""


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
    """Encodes camera paths as tokens, and decodes tokens to waveforms.

    The latent of each step is four samples of the waveform, plus a residual from the encoder. Both
    networks start at zero, so the codec begins as good as quantising the samples themselves.
    """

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
        """Encode a (B, 424) waveform as (B, 106, 4) latents, before quantisation."""
        wave = torch.asinh(signal / KNEE)
        return wave.unflatten(1, (STEPS, STRIDE)) + self.encoder(wave[:, None]).mT

    def waveform(self, latents: Tensor) -> Tensor:
        """Decode (B, 106, 4) latents to a (B, 424) waveform."""
        return KNEE * torch.sinh(latents.flatten(1) + self.decoder(latents.mT)[:, 0])

    def encode(self, poses: Tensor, focal: Tensor) -> Tensor:
        """Encode (B, 17, 4, 4) poses and (B, 17, 2) focal lengths as (B, 424) tokens.

        The tokens are below 4,096, and all of one level come before the next.
        """
        signal = self.signal(poses.cpu(), focal.cpu()).to(self.quantiser.codebooks)
        indices = self.quantiser.encode(self.latents(signal))
        return (indices + CODES * torch.arange(LEVELS, device=indices.device)).mT.flatten(1)

    def code_vectors(self, tokens: Tensor) -> Tensor:
        """Look up the (B, 424, 4) codebook vector of each token."""
        return self.quantiser.codebooks.flatten(0, 1)[tokens]

    def decode(self, tokens: Tensor) -> Tensor:
        """Decode (B, 424) tokens to a (B, 424) waveform."""
        return self.waveform(self.code_vectors(tokens).unflatten(1, (LEVELS, STEPS)).sum(1))
