"""Output heads, which turn a hidden state into a distribution over video tokens.

A softmax over all 2^18 tokens would dwarf the model, so each head predicts a token as a few digits.
`loss` returns the (..., digits) negative log-likelihood. `logits` returns the (..., levels) logits
of the next digit, given the digits that were already sampled.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import CODE_BITS
from ..tokenizers.digits import Digits, split
from ..tokenizers.lfq import to_codes

UNIT = 0.1
"""The typical size of a digit's value: a displacement in picture widths, or a brightness."""


class OrdinalHead(nn.Module):
    """Predicts a discretised logistic distribution for each digit, so a near miss costs little.

    The first digit, horizontal motion, has a mixture of `modes` logistics.
    """

    ordered = True

    def __init__(self, digits: Digits, width: int, modes: int = 1) -> None:
        super().__init__()
        self.digits, self.levels = digits, digits.levels
        self.linear = nn.Linear(width, 2 * len(self.levels))
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        self.others = nn.Linear(width, 3 * (modes - 1)) if modes > 1 else None
        if self.others:
            nn.init.zeros_(self.others.weight)
            # The means start apart, or the components would never separate. The rest of the bias
            # holds their log scales and mixture logits.
            means = torch.linspace(-0.2, 0.2, modes - 1, device="cpu")  # slow to start on meta
            bias = F.pad(means, (0, 2 * modes - 2), value=-1.5)
            self.others.bias = nn.Parameter(bias.to(self.others.weight.device))

    def _log_probability(self, hidden: Tensor, digits: Tensor, only: slice = slice(None)) -> Tensor:
        """Return the log probabilities of (..., digits) digits, or of `only` some of them."""
        low, high = (self.digits.value_at(digits + half) for half in (-0.5, 0.5))
        ends = (digits == 0).expand_as(low), digits >= 2 * self.digits.middles - 1
        bins = [x[..., only] for x in (low, high, *ends)]
        each = _logistic(*(x[..., only] for x in self.linear(hidden).float().chunk(2, -1)), *bins)
        if not self.others or only.start:
            return each
        centre, log_scale, odds = self.others(hidden).float().chunk(3, -1)
        others = _logistic(centre, log_scale, *(x[..., :1] for x in bins))
        modes = torch.cat([each[..., :1], others], -1) + F.pad(odds, (1, 0)).log_softmax(-1)
        return torch.cat([modes.logsumexp(-1, keepdim=True), each[..., 1:]], -1)

    def centres(self, hidden: Tensor) -> Tensor:
        """Return the (..., digits) predicted values: the mean of each digit's first component."""
        return UNIT * self.linear(hidden).float()[..., : len(self.levels)]

    def loss(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        return -self._log_probability(hidden, split(tokens, self.levels))

    def logits(self, hidden: Tensor, earlier: list[Tensor]) -> Tensor:
        digit = len(earlier)
        every = torch.arange(self.levels[digit], device=hidden.device)[:, None]
        return self._log_probability(hidden[..., None, :], every, slice(digit, digit + 1))[..., 0]


def _logistic(centre: Tensor, log_scale: Tensor, *bins: Tensor) -> Tensor:
    """Return the log probability that a logistic distribution gives to each bin.

    `bins` holds the lower edges, the upper edges, and whether each bin is the first or the last.
    Those two bins also take the tails.
    """
    sharpness, (first, last) = (3.5 - log_scale).clamp(max=8).exp(), bins[2:]
    low, high = ((end - UNIT * centre) * sharpness for end in bins[:2])
    between = torch.log(-torch.expm1(low - high) + 1e-12)
    return F.logsigmoid(high) * ~last + F.logsigmoid(-low) * ~first + between * ~(first | last)


class BitHead(nn.Module):
    """Predicts each bit independently, which needs far fewer examples than a softmax over codes.

    Bits are sampled nine at a time, as two digits.
    """

    ordered = False
    levels = (1 << CODE_BITS // 2,) * 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, CODE_BITS)

    def loss(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        each = F.softplus(-self.linear(hidden).float() * to_codes(tokens))
        return each.unflatten(-1, (2, -1)).sum(-1)

    def logits(self, hidden: Tensor, earlier: list[Tensor]) -> Tensor:
        half = self.linear(hidden).chunk(2, -1)[len(earlier)]
        codes = to_codes(torch.arange(self.levels[0], device=hidden.device), CODE_BITS // 2)
        return (half @ codes.T).float() / 2


class FactorisedHead(nn.Module):
    """Predicts a token as two softmaxes of 512, the second conditioned on the first."""

    ordered = False
    levels = (1 << CODE_BITS // 2,) * 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, self.levels[0])
        self.drawn = nn.Embedding(self.levels[0], width)
        self.combine = nn.Linear(width, width)
        self.second = nn.Linear(width, self.levels[1])

    def loss(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        low, high = split(tokens, self.levels).unbind(-1)
        pairs = (self.logits(hidden, []), low), (self.logits(hidden, [low]), high)
        return torch.stack(
            [-x.log_softmax(-1).gather(-1, d[..., None])[..., 0] for x, d in pairs], -1
        )

    def logits(self, hidden: Tensor, earlier: list[Tensor]) -> Tensor:
        if not earlier:
            return self.first(hidden).float()
        return self.second(hidden + F.silu(self.combine(hidden + self.drawn(earlier[0])))).float()
