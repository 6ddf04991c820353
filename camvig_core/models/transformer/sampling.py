"""Drawing a clip's tokens: seeded, with temperature, top-k and classifier-free guidance."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...clip import CELLS, GRID
from ...errors import CamViGError
from ...image.raster import pixel_centres
from ...progress import Progress
from ..tokenizers.digits import join
from .decoding import TOKENS, Decoder
from .model import SPANS, Prompt, VideoTransformer

FREE_MOTION_TEMPERATURE = 0.7
# How far, in picture widths, the draws for motion and for tint stay alike.
_REACH = (3.0, 3.0, 0.2)
# A wind's quantile lies at least the first from the median, and keeps the second share of its luck.
_CALMEST, _GUSTS = 0.19, 0.16


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.25
    """0 always takes the central value."""
    top_k: int = 0
    """Keep only this many values of each digit; 0 keeps all."""
    guidance: float = 1.0
    """Above 1, pushes away from what the model would do with no camera."""
    motion_temperature: float | None = None
    """For the anchored tokenizer's motion digits. By default 0 when there is a path to follow, and
    1 in a living clip."""

    def __post_init__(self) -> None:
        limits = {"temperature": 10, "top_k": 2**18, "guidance": 20, "motion_temperature": 10}
        for name, limit in limits.items():
            value = getattr(self, name)
            if value is not None and not 0 <= value <= limit:
                raise CamViGError(f"{name} must be from 0 to {limit}, not {value}.", setting=name)


@torch.no_grad()
def sample(
    model: VideoTransformer,
    prompt: Prompt,
    sampling: Sampling,
    seed: int,
    progress: Progress | None = None,
    capture: bool = True,
) -> Tensor:
    """(B, 4, 256) tokens. Every example of the batch gets the same random numbers.

    Without `capture` no CUDA graph is recorded, as none may be while a model is being trained.
    """
    count, device, head = len(prompt.photo), prompt.photo.device, model.head
    temperatures = [sampling.temperature] * len(head.levels)
    if head.ordered:
        motion = sampling.motion_temperature
        free = 0.0 if prompt.has_camera.all() else FREE_MOTION_TEMPERATURE
        temperatures[:2] = [free if motion is None else motion] * 2
    guided = sampling.guidance != 1 and bool(prompt.has_camera.any())
    generator = torch.Generator().manual_seed(seed % 2**64)
    # Made on the CPU, so that a seed means the same on any device.
    noise = (_quantiles(generator) if head.ordered else _gumbels(generator, head.levels)).to(device)
    if head.ordered and model.config.modes > 1:
        noise[0] = _to_one_side(noise[0])
    # Half precision and a graph pay only over many passes; four passes keep their exact motion.
    fast = model.config.order == "token" and device.type == "cuda"
    with torch.autocast("cuda", torch.float16) if fast else nullcontext():
        decoder = Decoder(model, _with_uncontrolled(prompt) if guided else prompt, fast and capture)
        while decoder.done < TOKENS:
            states, digits = decoder.step(), list[Tensor]()
            for temperature, luck in zip(temperatures, noise[:, decoder.window], strict=True):
                logits = head.logits(states, digits)
                if guided:
                    logits = torch.lerp(logits[count:], logits[:count], sampling.guidance)
                digit = draw(logits, luck, temperature, sampling.top_k, head.ordered)
                digits.append(digit.repeat(2, 1) if guided else digit)
            decoder.accept(join(torch.stack(digits, -1), head.levels))
            if progress:
                progress(decoder.done, TOKENS)
    return decoder.tokens[:count].view(count, SPANS, CELLS)


def draw(logits: Tensor, luck: Tensor, temperature: float, top_k: int, ordered: bool) -> Tensor:
    """A value from (..., levels) logits. `luck` is a quantile if the values are ordered, and
    otherwise a Gumbel number for each of them."""
    if 0 < top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(top_k).values[..., -1:], -math.inf)
    if not ordered:
        return (logits + temperature * luck).argmax(-1)
    # Values are unevenly spaced, so their mode is biased. Temperature pulls to the median.
    quantile = torch.sigmoid(temperature * luck.logit(1e-6))
    below = logits.softmax(-1).cumsum(-1)
    return (below < quantile[..., None] * below[..., -1:]).sum(-1)


def _gumbels(generator: torch.Generator, levels: tuple[int, ...]) -> Tensor:
    """(digits, 1024, levels). Unlike a quantile, they mostly pick the same value when the logits
    change a little, which is what makes the decoder's guesses come true."""
    uniform = torch.rand(len(levels), TOKENS, max(levels), generator=generator)
    return -(-uniform.clamp(min=1e-12).log()).log()


def _quantiles(generator: torch.Generator) -> Tensor:
    """(digits, 1024) uniform numbers. Ordered digits drawn independently would speckle, so theirs
    are smooth across the frame and the same in every frame."""
    centres = pixel_centres(GRID, GRID).flatten(0, 1)
    kernels = (
        -(torch.cdist(centres, centres) / torch.tensor(_REACH)[:, None, None]).square()
    ).exp()
    fields = (kernels / kernels.norm(dim=2, keepdim=True)) @ torch.randn(
        len(_REACH), CELLS, 1, generator=generator
    )
    return torch.special.ndtr(fields[..., 0]).repeat(1, SPANS)


def _to_one_side(quantiles: Tensor) -> Tensor:
    """Between a wind's two ways lies stillness, and beyond them are cells that seldom move. These
    stay near one quartile, where a cell moves if it is likelier to than not."""
    side = torch.where(quantiles.mean() < 0.5, -1, 1)
    return 0.5 + side * (_CALMEST + _GUSTS * (quantiles - 0.5).abs())


def _with_uncontrolled(prompt: Prompt) -> Prompt:
    twice = {name: torch.cat([x, x]) for name, x in vars(prompt).items() if x is not None}
    heard = torch.cat([prompt.has_camera, torch.zeros_like(prompt.has_camera)])
    return replace(prompt, **twice | {"has_camera": heard})
