"""Samples a clip's tokens from a seed, with temperature, top-k and classifier-free guidance."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...clip import FRAME_TOKENS, GRID
from ...errors import CamViGError
from ...image.raster import pixel_centres
from ...progress import Progress
from ..tokenizers.digits import join
from .decoding import TOKENS, Decoder
from .model import SPANS, Prompt, VideoTransformer

FREE_MOTION_TEMPERATURE = 0.7
"""The default temperature of the motion digits when there is no camera path to follow."""
_CORRELATION_LENGTHS = (3.0, 3.0, 0.2)
"""Of the noise for horizontal motion, vertical motion and tint, in picture widths."""
_WIND_OFFSET = 0.19
"""The least distance of a wind's quantile from the median, where nothing moves."""
_WIND_SPREAD = 0.16
"""The share of the noise that a wind's quantile keeps."""


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.25
    """0 is deterministic: it takes the median of an ordered digit, or else the likeliest code."""
    top_k: int = 0
    """Keep only this many values of each digit; 0 keeps all."""
    guidance: float = 1.0
    """Above 1, pushes away from what the model would do with no camera."""
    motion_temperature: float | None = None
    """The temperature of the anchored tokenizer's motion digits. The default is 0 when there is a
    path to follow, and 1 in a living clip."""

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
    """Sample (B, 4, 256) video tokens. Every example of the batch gets the same noise.

    `capture` allows a CUDA graph to be recorded. Turn it off while the model is being trained.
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
    # Half precision and a CUDA graph pay off only over many passes. Frame order needs just four.
    fast = model.config.order == "token" and device.type == "cuda"
    with torch.autocast("cuda", torch.float16) if fast else nullcontext():
        decoder = Decoder(
            model, _with_unconditional(prompt) if guided else prompt, fast and capture
        )
        while decoder.done < TOKENS:
            states, digits = decoder.step(), list[Tensor]()
            for temperature, its_noise in zip(temperatures, noise[:, decoder.window], strict=True):
                logits = head.logits(states, digits)
                if guided:
                    logits = torch.lerp(logits[count:], logits[:count], sampling.guidance)
                digit = draw(logits, its_noise, temperature, sampling.top_k, head.ordered)
                digits.append(digit.repeat(2, 1) if guided else digit)
            decoder.accept(join(torch.stack(digits, -1), head.levels))
            if progress:
                progress(decoder.done, TOKENS)
    return decoder.tokens[:count].reshape(count, SPANS, FRAME_TOKENS)


def draw(logits: Tensor, noise: Tensor, temperature: float, top_k: int, ordered: bool) -> Tensor:
    """Sample one digit from (..., levels) logits.

    For `ordered` values `noise` is a uniform quantile. Otherwise it is Gumbel noise for each value.
    """
    if 0 < top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(top_k).values[..., -1:], -math.inf)
    if not ordered:
        return (logits + temperature * noise).argmax(-1)
    # Values are unevenly spaced, so their mode is biased. A low temperature gives the median.
    quantile = torch.sigmoid(temperature * noise.logit(1e-6))
    below = logits.softmax(-1).cumsum(-1)
    return (below < quantile[..., None] * below[..., -1:]).sum(-1)


def _gumbels(generator: torch.Generator, levels: tuple[int, ...]) -> Tensor:
    """Return (digits, 1024, levels) Gumbel noise.

    Unlike a quantile, it mostly picks the same value when the logits change a little, so Jacobi
    decoding accepts many draft tokens in each pass.
    """
    uniform = torch.rand(len(levels), TOKENS, max(levels), generator=generator)
    return -(-uniform.clamp(min=1e-12).log()).log()


def _quantiles(generator: torch.Generator) -> Tensor:
    """Return (digits, 1024) uniform noise that is smooth in space and the same in every frame.

    Independent noise would make the motion and the tint speckle.
    """
    centres = pixel_centres(GRID, GRID).flatten(0, 1)
    kernels = (
        -(
            torch.cdist(centres, centres) / torch.tensor(_CORRELATION_LENGTHS)[:, None, None]
        ).square()
    ).exp()
    fields = (kernels / kernels.norm(dim=2, keepdim=True)) @ torch.randn(
        len(_CORRELATION_LENGTHS), FRAME_TOKENS, 1, generator=generator
    )
    return torch.special.ndtr(fields[..., 0]).repeat(1, SPANS)


def _to_one_side(quantiles: Tensor) -> Tensor:
    """Move all quantiles close to the same quartile, so that the wind blows one way.

    Horizontal motion has three modes: left, still and right. The median is always still, and the
    tails move even unlikely regions. At a quartile, a token moves if it is likelier to than not.
    """
    side = torch.where(quantiles.mean() < 0.5, -1, 1)
    return 0.5 + side * (_WIND_OFFSET + _WIND_SPREAD * (quantiles - 0.5).abs())


def _with_unconditional(prompt: Prompt) -> Prompt:
    """Append a copy of the batch that has no camera, for classifier-free guidance."""
    twice = {name: torch.cat([x, x]) for name, x in vars(prompt).items() if x is not None}
    has_camera = torch.cat([prompt.has_camera, torch.zeros_like(prompt.has_camera)])
    return replace(prompt, **twice | {"has_camera": has_camera})
