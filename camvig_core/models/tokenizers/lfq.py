"""Lookup-free quantisation: a token is the signs of a vector, bit i from dimension i."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clip import CODE_BITS


def quantise(latents: Tensor) -> Tensor:
    """Return codes of -1 and 1, with a straight-through gradient."""
    return torch.where(latents > 0, 1.0, -1.0) + (latents - latents.detach())


def to_tokens(latents: Tensor) -> Tensor:
    """Pack the signs of (..., bits) latents or codes into (...) tokens."""
    return ((latents > 0) << torch.arange(latents.shape[-1], device=latents.device)).sum(-1)


def to_codes(tokens: Tensor, bits: int = CODE_BITS) -> Tensor:
    """Unpack (...) tokens into (..., bits) codes of -1 and 1."""
    return (tokens[..., None] >> torch.arange(bits, device=tokens.device) & 1) * 2.0 - 1


def entropies(latents: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Return the mean entropy of the latents' soft code assignments, and the entropy of their mean.

    The softmax over squared distances to all codes is a product of one Bernoulli for each bit. So
    the first is a sum over bits, and the second needs only the outer product of two half-codes.
    Both are in nats.
    """
    with torch.autocast(latents.device.type, enabled=False):
        logits = latents.float().flatten(0, -2) * (4 / temperature)
        each = (F.softplus(logits) - logits * logits.sigmoid()).sum(-1).mean()
        low, high = (_code_probabilities(half) for half in logits.chunk(2, -1))
        usage = low.T @ high / len(logits)
        return each, -(usage * usage.clamp(min=1e-12).log()).sum()


def _code_probabilities(logits: Tensor) -> Tensor:
    """Return (N, 2^bits) code probabilities for (N, bits) independent logits."""
    bits = logits.shape[-1]
    codes = to_codes(torch.arange(2**bits, device=logits.device), bits)
    # The floor keeps products of two such numbers normal; CPUs crawl on subnormal floats.
    return (logits @ codes.T / 2).log_softmax(-1).clamp(min=-30).exp()
