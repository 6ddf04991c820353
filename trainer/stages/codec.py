"""Trains the camera codec. It needs no clips, because it draws random paths."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional as F

from camvig_core.errors import CamViGError
from camvig_core.models.codec.codec import KNEE, LEVELS, CameraCodec
from camvig_core.models.codec.signal import signal_path
from camvig_core.models.model import CamViG

from ..data.paths import Moves, random_camera
from ..data.shards import TrainingData
from ..task import Batch, Task

HELD_OUT_PATHS = 512
LATENT_RANGE = 1.55
"""The latents' largest magnitude, a little beyond that of one clip's largest move."""


@dataclass(frozen=True)
class Settings:
    commitment: float = 1.0
    level_dropout: float = 0.1
    """Share of the examples that are decoded from fewer than all levels."""

    def __post_init__(self) -> None:
        if not (0 <= self.level_dropout <= 1 and self.commitment >= 0):
            raise CamViGError("level_dropout must be from 0 to 1, and commitment 0 or more.")


def camera_moves(model: CamViG) -> Moves:
    """Return the moves that a model's camera signal can express."""
    return "seven" if model.config.codec.signal == "sinusoid" else "any"


class CodecTask(Task):
    allows_tf32 = False  # the finest codebook's entries are closer together than TF32 resolves
    unit = "paths"

    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        self.codec, self.settings, self.seed = model.codec.requires_grad_(), settings, seed
        self.moves = camera_moves(model)

    def batch(self, examples: range) -> Batch:
        return {"signal": self.codec.signal(*self._cameras(examples, split=0))}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        signal, quantiser = batch["signal"], self.codec.quantiser
        latents = self.codec.latents(signal)
        # Most paths are small, so the codebooks also learn from uniform noise, for the large ones.
        uniform = LATENT_RANGE * (2 * torch.rand_like(latents) - 1)
        quantiser.learn(torch.cat([latents.detach(), uniform]).flatten(0, 1))
        vectors = quantiser.vectors(quantiser.encode(latents.detach()))
        dropped = torch.rand(len(signal), 1, device=signal.device) < self.settings.level_dropout
        levels = torch.where(
            dropped, torch.randint_like(dropped, 1, LEVELS, dtype=torch.long), LEVELS
        )
        used = torch.arange(LEVELS, device=signal.device) < levels
        quantised = (vectors * used[:, None, :, None]).sum(2)
        decoded = self.codec.waveform(latents + (quantised - latents).detach())
        reconstruction = F.l1_loss(torch.asinh(decoded / KNEE), torch.asinh(signal / KNEE))
        commitment = F.mse_loss(latents, vectors.sum(2))
        return {
            "loss": reconstruction + self.settings.commitment * commitment,
            "commitment": commitment,
        }

    def validate(self) -> dict[str, float]:
        poses, focal = self._cameras(range(HELD_OUT_PATHS), split=1)
        decoded = self.codec.decode(self.codec.encode(poses, focal)).cpu()
        figures = {"error": float(F.l1_loss(decoded, self.codec.signal(poses, focal)))}
        if self.moves == "any":
            position, rotation = path_errors(self.codec, poses, focal)
            figures |= {
                "worst_position": float(position.max()),
                "worst_degrees": float(rotation.max()),
            }
        return figures

    def _cameras(self, examples: range, split: int) -> tuple[Tensor, Tensor]:
        cameras = [
            random_camera(np.random.default_rng([self.seed, split, n]), self.moves)
            for n in examples
        ]
        return torch.stack([poses for poses, _ in cameras]), torch.stack(
            [focal for _, focal in cameras]
        )


@torch.no_grad()
def path_errors(codec: CameraCodec, poses: Tensor, focal: Tensor) -> tuple[Tensor, Tensor]:
    """Return each path's largest position and rotation errors after a round trip.

    Position is relative to the path's length, or to 0.05 if that is more. Rotation is in degrees.
    """
    decoded = signal_path(codec.decode(codec.encode(poses, focal)).cpu())[0]
    length = poses[..., :3, 3].diff(dim=1).norm(dim=2).sum(1)
    position = (decoded - poses)[..., :3, 3].norm(dim=2).amax(1) / length.clamp(min=0.05)
    turns = Rotation.from_matrix(
        (decoded[..., :3, :3].mT @ poses[..., :3, :3]).flatten(0, 1).numpy()
    )
    return position, torch.tensor(np.degrees(turns.magnitude())).view(len(poses), -1).amax(1)
