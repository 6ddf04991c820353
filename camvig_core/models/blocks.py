"""A pre-norm transformer block, and the static cache that it reads and writes while sampling."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class CacheSlot:
    """One block's (2, B, heads, length, size) keys and values, and where the new ones go."""

    memory: Tensor
    at: Tensor
    seen: int
    """Attention reads the first `seen` positions."""


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        hidden = 32 * round(width / 12)  # 8/3 of the width
        self.attention_norm = nn.LayerNorm(width, bias=False)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.mix = nn.Linear(width, width, bias=False)
        self.feed_norm = nn.LayerNorm(width, bias=False)
        self.expand = nn.Linear(width, 2 * hidden)
        self.shrink = nn.Linear(hidden, width, bias=False)

    def forward(
        self, x: Tensor, mask: Tensor | None = None, slot: CacheSlot | None = None
    ) -> Tensor:
        qkv = (
            self.qkv(self.attention_norm(x))
            .unflatten(2, (3, self.heads, -1))
            .permute(2, 0, 3, 1, 4)
        )
        if slot is None:
            query, keys, values = qkv.unbind()
        else:
            # Not index_copy_, which MPS lacks before torch 2.8.
            slot.memory[:, :, :, slot.at] = qkv[1:].to(slot.memory.dtype)
            query, (keys, values) = qkv[0], slot.memory[:, :, :, : slot.seen].unbind()
        attended = F.scaled_dot_product_attention(query, keys, values, mask)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, value = self.expand(self.feed_norm(x)).chunk(2, -1)
        return x + self.shrink(F.silu(gate) * value)


def new_cache(blocks: int, heads: int, like: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    """(blocks, 2, B, heads, length, size), for inputs like the (B, n, width) tensor."""
    return like.new_zeros(blocks, 2, len(like), heads, length, like.shape[2] // heads, dtype=dtype)
