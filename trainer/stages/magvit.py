"""Trains a MAGVIT tokenizer on crops of whole clips."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from camvig_core.clip import FRAMES, SIZE, SPAN, TOKEN_SIDE
from camvig_core.errors import CamViGError
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers import lfq
from camvig_core.models.tokenizers.magvit import MagvitTokenizer, ResidualBlock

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
    """This and the next five are the weights of the loss terms. 0 leaves a term out."""
    perceptual: float = 0.1
    adversarial: float = 0.1
    gradient_penalty: float = 10.0
    commitment: float = 0.25
    entropy: float = 0.1
    entropy_temperature: float = 1.0
    penalty_every: int = 16
    """Lazy R1: one example in this many takes the gradient penalty, scaled up to keep its mean."""
    perceptual_model: str = "microsoft/resnet-50"
    perceptual_frames: int = 4
    """Random frames of each example that the perceptual loss looks at."""
    discriminator_widths: tuple[int, ...] = (128, 256, 512, 512, 512)
    adversarial_after: int = 0
    """Examples to train on before the discriminator joins."""
    validation_clips: int = 16

    def __post_init__(self) -> None:
        if self.crop not in range(TOKEN_SIDE, SIZE + 1, TOKEN_SIDE):
            raise CamViGError(
                f"crop must be a multiple of {TOKEN_SIDE} up to {SIZE}, not {self.crop}"
            )
        if self.frames not in range(1, FRAMES + 1, SPAN):
            raise CamViGError(f"frames must be 1, 5, 9, 13 or 17, not {self.frames}")
        for name, value in vars(self).items():
            if isinstance(value, int | float) and value < 0:
                raise CamViGError(f"{name} must be 0 or more, not {value}")
        for name in (
            "entropy_temperature",
            "penalty_every",
            "perceptual_frames",
            "validation_clips",
        ):
            if not getattr(self, name):
                raise CamViGError(f"{name} must be above 0")
        if min(self.discriminator_widths, default=0) < 1:
            raise CamViGError("discriminator_widths needs at least one width, all above 0")


class MagvitTask(Task):
    """Trains the tokenizer and the discriminator in one step. Each loss holds the other fixed."""

    def __init__(self, model: CamViG, data: TrainingData, settings: Settings, seed: int) -> None:
        super().__init__()
        if not isinstance(model.tokenizer, MagvitTokenizer):
            raise CamViGError('The "magvit" stage needs a model with a trainable MAGVIT.')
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
        contested = torch.tensor(examples) >= self.settings.adversarial_after
        return {
            "frames": torch.stack(crops),
            "shown": torch.tensor(np.stack(shown)),
            "contested": contested,
            "host_any_contested": contested.any(),
            # Going by example numbers makes the penalty the same however a batch is split.
            "host_first_penalised": torch.tensor(-examples.start % self.settings.penalty_every),
        }

    def trained_blocks(self) -> list[nn.Module]:
        return [block for block in self.tokenizer.modules() if isinstance(block, ResidualBlock)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        real, settings = batch["frames"] / 255, self.settings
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
            terms |= _gan_losses(self.discriminator, made, real, batch, settings)
        weights = vars(settings) | {"discrimination": 1.0}
        loss = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        return {"loss": loss, **terms}

    def validate(self) -> dict[str, float]:
        """Score whole clips. The adversarial term is left out, as the discriminator changes."""
        squares, distances, tokens = [], [], []
        for real in map(self._frames, self.held_out):
            tokens.append(self.tokenizer.encode(real))
            made = self.tokenizer.frames_of(tokens[-1])
            squares.append(float(F.mse_loss(made, real)))
            distances += [float(loss(made[::SPAN], real[::SPAN])) for loss in self._perceptual]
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


def _gan_losses(
    discriminator: Discriminator, made: Tensor, real: Tensor, batch: Batch, settings: Settings
) -> dict[str, Tensor]:
    """Return the non-saturating GAN losses and the R1 penalty, of the "contested" examples."""
    weights, contested = dict(discriminator.named_parameters()), batch["contested"]
    if not batch["host_any_contested"]:
        # These zeros still give every weight a gradient, which FSDP needs in all processes alike.
        zero = 0 * torch.stack([weight.sum() for weight in weights.values()]).sum()
        return dict.fromkeys(("adversarial", "discrimination", "gradient_penalty"), zero)
    frozen = {name: weight.detach() for name, weight in weights.items()}
    fooling = F.softplus(-torch.func.functional_call(discriminator, frozen, (made,)))
    on_real, on_made = discriminator(torch.cat([real, made.detach()])).chunk(2)
    penalty = torch.zeros_like(fooling)
    chosen = slice(int(batch["host_first_penalised"]), None, settings.penalty_every)
    if settings.gradient_penalty and len(real[chosen]):
        clips = real[chosen].detach().requires_grad_()
        (gradient,) = torch.autograd.grad(discriminator(clips).sum(), clips, create_graph=True)
        penalty[chosen] = settings.penalty_every * gradient.square().flatten(1).sum(1) / 2
    terms = {
        "adversarial": fooling,
        "discrimination": F.softplus(-on_real) + F.softplus(on_made),
        "gradient_penalty": penalty,
    }
    return {name: (term * contested).mean() for name, term in terms.items()}


def _whole_clips(sets: list[ClipSet]) -> list[Example]:
    for clips in sets:
        if len(clips) and len(clips.read(0, "frames")) != FRAMES:
            raise CamViGError(f"{clips.folder} holds key frames only; MAGVIT needs whole = true.")
    return [(clips, index) for clips in sets for index in range(len(clips))]
