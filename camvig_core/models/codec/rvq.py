"""Residual vector quantisation as in SoundStream.

Codebooks start from k-means and follow exponential moving averages, and dead codes are replaced.
"""

import torch
from torch import Tensor, nn

DECAY = 0.99
MARGIN = 0.4
"""Later levels train on residuals that are enlarged by up to this share."""


def nearest(vectors: Tensor, codes: Tensor) -> Tensor:
    return torch.addmm(codes.square().sum(1), vectors, codes.T, alpha=-2).argmin(1)


class ResidualQuantiser(nn.Module):
    codebooks: Tensor
    usage: Tensor

    def __init__(self, levels: int, codes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("codebooks", torch.zeros(levels, codes, width))
        self.register_buffer("usage", torch.zeros(levels, codes))

    def encode(self, vectors: Tensor) -> Tensor:
        """Quantise (..., width) vectors to (..., levels) code indices."""
        residual, indices = vectors.reshape(-1, vectors.shape[-1]), []
        for codes in self.codebooks:
            indices.append(nearest(residual, codes))
            residual = residual - codes[indices[-1]]
        return torch.stack(indices, -1).unflatten(0, vectors.shape[:-1])

    def vectors(self, indices: Tensor) -> Tensor:
        """Look up (..., levels, width) code vectors. Their sum is the quantised vector."""
        return self.codebooks[torch.arange(len(self.codebooks), device=indices.device), indices]

    @torch.no_grad()
    def learn(self, vectors: Tensor) -> None:
        """Move each code towards the (n, width) vectors that choose it.

        n should be several times the number of codes.
        """
        residual = vectors.float()
        for codes, usage in zip(self.codebooks, self.usage, strict=True):
            if not usage.any():
                codes.copy_(residual[torch.randint(len(residual), (len(codes),))])
                for _ in range(8):  # k-means is the same update with no memory
                    _update(codes, usage, residual, decay=0)
            # A residual beyond the range of the next level's codes would stay as error, so each
            # later level learns a wider range than the data has.
            residual = residual - codes[_update(codes, usage, residual, DECAY)]
            residual *= 1 + MARGIN * torch.rand_like(residual[:, :1]) ** 4


def _update(codes: Tensor, usage: Tensor, vectors: Tensor, decay: float) -> Tensor:
    """Update one codebook in place, and return the code that each vector chose."""
    chosen = nearest(vectors, codes)
    counts = torch.bincount(chosen, minlength=len(codes)).to(usage.dtype)
    sums = torch.zeros_like(codes).index_add_(0, chosen, vectors)
    sums = (codes * usage[:, None]).lerp(sums, 1 - decay)
    usage.lerp_(counts, 1 - decay)
    codes.copy_(sums / usage[:, None].clamp(min=1e-9))

    # Dead codes restart at vectors with a large error, which keeps rare large moves accurate.
    share = len(vectors) / len(codes)
    dead = (usage < 0.04 * share).nonzero()[:, 0]
    if len(dead):
        errors = (vectors - codes[chosen]).square().sum(1) + 1e-20
        codes[dead] = vectors[torch.multinomial(errors, len(dead), replacement=True)]
        usage[dead] = 0.08 * share
    return chosen
