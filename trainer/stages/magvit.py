"""Training the paper's tokenizer on crops of whole clips."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from camvig_core.clip import CELL, FRAMES, SIZE, SPAN
from camvig_core.errors import CamViGError
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers import lfq
from camvig_core.models.tokenizers.magvit import MagvitTokenizer

from ..data.shards import ClipSet, TrainingData
from ..run.parallel import World
from ..task import Batch, Task
from .critics import Discriminator, Perceptual

Example = tuple[ClipSet, int]


@dataclass(frozen=True)
class Settings:
    crop: int = SIZE
    frames: int = FRAMES
    reconstruction: float = 5.0
    """This and the next five weigh the terms of the loss; 0 leaves a term out."""
    perceptual: float = 0.1
    adversarial: float = 0.1
    gradient_penalty: float = 10.0
    commitment: float = 0.25
    entropy: float = 0.1
    entropy_temperature: float = 1.0
    perceptual_model: str = "microsoft/resnet-50"
    perceptual_frames: int = 4
    """Random frames of each example that the perceptual loss looks at."""
    discriminator_widths: tuple[int, ...] = (128, 256, 512, 512, 512)
    adversarial_after: int = 0
    """Examples to train on before the discriminator joins."""
    validation_clips: int = 16

    def __post_init__(self) -> None:
        if self.crop not in range(CELL, SIZE + 1, CELL):
            raise CamViGError(f"crop must be a multiple of {CELL} up to {SIZE}, not {self.crop}")
        if self.frames not in range(1, FRAMES + 1, SPAN):
            raise CamViGError(f"frames must be 1, 5, 9, 13 or 17, not {self.frames}")
        for name, value in vars(self).items():
            if isinstance(value, int | float) and value < 0:
                raise CamViGError(f"{name} must be 0 or more, not {value}")
        for name in ("entropy_temperature", "perceptual_frames", "validation_clips"):
            if not getattr(self, name):
                raise CamViGError(f"{name} must be above 0")
        if min(self.discriminator_widths, default=0) < 1:
            raise CamViGError("discriminator_widths needs at least one width, all above 0")


class MagvitTask(Task):
    """One optimiser trains both players, because each one's loss sees the other as a constant."""

    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        if not isinstance(model.tokenizer, MagvitTokenizer):
            raise CamViGError('The "magvit" stage needs the paper preset.')
        self.tokenizer, self.settings, self.seed = model.tokenizer.requires_grad_(), settings, seed
        self.examples, held_out = _whole_clips(data.train), _whole_clips(data.held_out)
        self.held_out = held_out[:: -(-len(held_out) // settings.validation_clips)]
        self.discriminator = None
        if settings.adversarial:
            self.discriminator = Discriminator(settings.discriminator_widths)
        # In a list, so that it is not saved, sharded or put in training mode.
        self._perceptual = []
        if settings.perceptual:
            self._perceptual = [Perceptual(settings.perceptual_model).to(World.current().device)]

    def batch(self, examples: range) -> Batch:
        crops, shown = [], []
        size, length = self.settings.crop, self.settings.frames
        for number in examples:
            rng = np.random.default_rng([self.seed, number])
            clips, index = self.examples[rng.integers(len(self.examples))]
            t, y, x = rng.integers([FRAMES - length + 1, SIZE - size + 1, SIZE - size + 1])
            crop = clips.read(index, "frames")[t : t + length, y : y + size, x : x + size]
            crops.append(crop.flip([axis for axis in range(3) if rng.random() < 0.5]))
            shown.append(rng.permutation(length)[: self.settings.perceptual_frames])
        return {
            "frames": torch.stack(crops) / 255,
            "shown": torch.tensor(np.stack(shown)),
            "contested": torch.tensor(examples) >= self.settings.adversarial_after,
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        real, settings = batch["frames"], self.settings
        latents = self.tokenizer.encoder(real).float()
        codes = lfq.quantise(latents)
        made = self.tokenizer.decoder(codes).float()
        terms = {
            "reconstruction": F.mse_loss(made, real),
            "commitment": F.mse_loss(latents, codes.detach()),
        }
        if settings.entropy:
            each, usage = lfq.entropies(latents, settings.entropy_temperature)
            terms["entropy"] = each - usage
        if self._perceptual:
            shown = batch["shown"][..., None, None, None]
            pictures = (clip.take_along_dim(shown, 1).flatten(0, 1) for clip in (made, real))
            terms["perceptual"] = self._perceptual[0](*pictures)
        if self.discriminator:
            terms |= _contest(self.discriminator, made, real, batch["contested"], settings)
        weights = vars(settings) | {"discrimination": 1.0}
        loss = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        return {"loss": loss, **terms}

    def validate(self) -> dict[str, float]:
        """On whole clips. The error leaves out the adversarial term, whose judge keeps changing."""
        squares, distances, tokens = [], [], []
        for real in map(self._frames, self.held_out):
            tokens.append(self.tokenizer.encode(real))
            made = self.tokenizer.frames_of(tokens[-1])
            squares.append(float(F.mse_loss(made, real)))
            distances += [float(judge(made[::SPAN], real[::SPAN])) for judge in self._perceptual]
        error = self.settings.reconstruction * sum(squares)
        return {
            "error": (error + self.settings.perceptual * sum(distances)) / len(squares),
            "psnr": float(np.mean(-10 * np.log10(squares))),
            "distinct_share": len(torch.cat(tokens).unique()) / torch.cat(tokens).numel(),
        }

    def preview(self) -> Tensor:
        real = self._frames(self.held_out[0])
        return torch.cat([real, self.tokenizer.frames_of(self.tokenizer.encode(real))], 2)

    def _frames(self, example: Example) -> Tensor:
        return example[0].read(example[1], "frames").to(World.current().device) / 255


def _contest(
    judge: Discriminator, made: Tensor, real: Tensor, contested: Tensor, settings: Settings
) -> dict[str, Tensor]:
    """The non-saturating GAN losses, and the R1 penalty on the judge's slope at real clips."""
    names = ("adversarial", "discrimination", "gradient_penalty")
    if not contested.any():
        # Zeros that still reach every weight, as FSDP needs of all its processes alike.
        return dict.fromkeys(names, 0 * torch.stack([w.sum() for w in judge.parameters()]).sum())
    constants = {name: weight.detach() for name, weight in judge.named_parameters()}
    fooling = F.softplus(-torch.func.functional_call(judge, constants, (made,)))
    real = real.detach().requires_grad_(settings.gradient_penalty > 0)
    on_real, penalty = judge(real), torch.zeros_like(fooling)
    telling = F.softplus(-on_real) + F.softplus(judge(made.detach()))
    if settings.gradient_penalty:
        (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
        penalty = slope.square().flatten(1).sum(1) / 2
    terms = (fooling, telling, penalty)
    return {name: (term * contested).mean() for name, term in zip(names, terms, strict=True)}


def _whole_clips(sets: list[ClipSet]) -> list[Example]:
    for clips in sets:
        if len(clips) and len(clips.read(0, "frames")) != FRAMES:
            raise CamViGError(f"{clips.folder} holds key frames only; MAGVIT needs whole = true.")
    return [(clips, index) for clips in sets for index in range(len(clips))]
