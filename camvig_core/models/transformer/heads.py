"""How video tokens enter and leave the transformer. A flat table of 2^18 would dwarf the model, so
both kinds of head go digit by digit."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...clip import CODE_BITS, GRID
from ...image.raster import pixel_centres
from ..tokenizers.digits import Digits, split
from ..tokenizers.lfq import to_codes

UNIT = 0.1
"""A typical digit's value, in picture fractions or brightness."""


class ValueEmbedding(nn.Module):
    """Tokens whose digits have ordered values."""

    def __init__(self, digits: Digits, width: int) -> None:
        super().__init__()
        self.digits = digits
        self.linear = nn.Linear(len(digits.levels), width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.linear(self.digits.values(tokens) / (3 * UNIT))


class OrdinalHead(nn.Module):
    """A logistic distribution over each digit's values, so that a near miss costs little. The first
    digit has a mixture of `modes` of them."""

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
            # Centres to either side, or the modes would never part; then scales and odds.
            starts = torch.linspace(-0.2, 0.2, modes - 1), torch.full((2 * modes - 2,), -1.5)
            self.others.bias = nn.Parameter(torch.cat(starts))

    def _log_probability(self, hidden: Tensor, digits: Tensor) -> Tensor:
        low, high = (self.digits.value_at(digits + half) for half in (-0.5, 0.5))
        bins = low, high, digits == 0, digits >= 2 * self.digits.middles - 1
        each = _logistic(*self.linear(hidden).float().chunk(2, -1), *bins)
        if not self.others:
            return each
        centre, log_scale, odds = self.others(hidden).float().chunk(3, -1)
        others = _logistic(centre, log_scale, *(x[..., :1] for x in bins))
        modes = torch.cat([each[..., :1], others], -1) + F.pad(odds, (1, 0)).log_softmax(-1)
        return torch.cat([modes.logsumexp(-1, keepdim=True), each[..., 1:]], -1)

    def centres(self, hidden: Tensor) -> Tensor:
        """(..., digits) the values that it expects, by each digit's first mode."""
        return UNIT * self.linear(hidden).float()[..., : len(self.levels)]

    def loss(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """(..., digits) negative log-likelihood."""
        return -self._log_probability(hidden, split(tokens, self.levels))

    def logits(self, hidden: Tensor, earlier: list[Tensor]) -> Tensor:
        """(..., levels) for the digit that follows those already drawn."""
        digit = len(earlier)
        every = torch.arange(self.levels[digit], device=hidden.device)[:, None]
        return self._log_probability(hidden[..., None, :], every)[..., digit]


def _logistic(centre: Tensor, log_scale: Tensor, *bins: Tensor) -> Tensor:
    """The log of its mass in bins, given as low and high ends and whether each is first or last.
    Those take in all that lies beyond them."""
    sharpness, (first, last) = (3.5 - log_scale).clamp(max=8).exp(), bins[2:]
    low, high = ((end - UNIT * centre) * sharpness for end in bins[:2])
    between = torch.log(-torch.expm1(low - high) + 1e-12)
    return F.logsigmoid(high) * ~last + F.logsigmoid(-low) * ~first + between * ~(first | last)


class BitEmbedding(nn.Module):
    """Lookup-free tokens: similar codes share bits, and each half also has a table."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(CODE_BITS, width, bias=False)
        self.tables = nn.Parameter(torch.zeros(2, 1 << CODE_BITS // 2, width))

    def forward(self, tokens: Tensor) -> Tensor:
        codes = self.tables.shape[1]
        low, high = (
            F.embedding(tokens % codes, self.tables[0]),
            F.embedding(tokens // codes, self.tables[1]),
        )
        return self.linear(to_codes(tokens)) + low + high


class NearbyEmbedding(nn.Module):
    """The bits of the tokens around each cell. A camera's scale chooses which side to copy from."""

    def __init__(self, reach: int, width: int) -> None:
        super().__init__()
        self.reach = reach
        self.linear = nn.Linear((2 * reach + 1) ** 2 * CODE_BITS, width, bias=False)

    def forward(self, tokens: Tensor, scale: Tensor, kept: Tensor | None = None) -> Tensor:
        """(B, frames, cells, width) from (B, frames, 256) tokens, for all cells or (B, n) kept."""
        return self.linear(_bits_around(tokens, self.reach, kept)) * (1 + scale)


class GatedNearby(nn.Module):
    """The bits around each cell, in the latent frame before and in the photo. A state that has
    attended to the camera tokens chooses which side to copy from."""

    def __init__(self, reach: int, channels: int, width: int) -> None:
        super().__init__()
        self.reach, bits = reach, (2 * reach + 1) ** 2 * CODE_BITS
        self.earlier = nn.Linear(bits, channels, bias=False)
        self.photo = nn.Linear(bits, channels, bias=False)
        self.norm = nn.LayerNorm(width)
        self.slopes = nn.Linear(width, 2 * width, bias=False)
        nn.init.zeros_(self.slopes.weight)
        self.gate = nn.Linear(width, channels)
        self.shrink = nn.Linear(channels, width, bias=False)

    def offers(self, earlier: Tensor, photo: Tensor, kept: Tensor | None = None) -> Tensor:
        """(B, frames * cells, channels + 2) from (B, frames, 256) and (B, 256) tokens. The last two
        say where the cell is."""
        earlier, photo = (_bits_around(x, self.reach, kept) for x in (earlier, photo[:, None]))
        offers = self.earlier(earlier) + self.photo(photo)
        centres = 2 * pixel_centres(GRID, GRID, offers.device).flatten(0, 1) - 1
        centres = centres if kept is None else centres[kept[:, None]]
        return torch.cat([offers, centres.expand(*offers.shape[:3], 2)], 3).flatten(1, 2)

    def forward(self, states: Tensor, offers: Tensor) -> Tensor:
        # A dolly is a slide whose way varies across the picture. Given that product, it is learnt
        # from the slides' own gates; left to the blocks, it is not learnt in minutes.
        x, across, down = self.norm(states), offers[..., -2:-1], offers[..., -1:]
        slopes = self.slopes(x).chunk(2, -1)
        gate = self.gate(x + across * slopes[0] + down * slopes[1])
        return states + self.shrink(gate * offers[..., :-2])


def _bits_around(tokens: Tensor, reach: int, kept: Tensor | None) -> Tensor:
    steps = torch.arange(-reach, reach + 1, device=tokens.device)
    lines = (torch.arange(GRID, device=tokens.device)[:, None] + steps).clamp(0, GRID - 1)
    around = tokens[..., GRID * lines[:, None, :, None] + lines[:, None]].flatten(4).flatten(2, 3)
    if kept is not None:
        around = around.take_along_dim(kept[:, None, :, None], 2)
    return to_codes(around).flatten(3)


class BitHead(nn.Module):
    """A logit for each bit, which takes far fewer examples to learn than one for each code. They
    are drawn nine at a time."""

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
    """Two softmaxes of 512, the second conditioned on the first."""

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
