"""A pre-norm transformer block, its prefix-LM attention, and the KV cache used for sampling."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class CacheSlot:
    """One block's part of the KV cache, for one forward pass."""

    memory: Tensor
    """(2, B, heads, length, head size) keys and values."""
    positions: Tensor
    """Where this pass writes its keys and values."""
    length: int
    """Attention reads this many positions from the start."""


@dataclass(frozen=True)
class PrefixMask:
    """Causal attention, except that the tokens of a leading prefix all see each other.

    A dense mask would rule out flash attention, and no masked tile would be skipped. So the whole
    sequence takes the fused causal kernel, and only the short prefix is computed again with a mask.
    """

    in_prefix: Tensor
    """(B, longest prefix) true from the start of each example to the end of its own prefix."""

    def attend(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        length, in_prefix = self.in_prefix.shape[1], self.in_prefix[:, None, None]
        causal = F.scaled_dot_product_attention(query, keys, values, is_causal=True)
        head, tail = causal.split([length, causal.shape[2] - length], 2)
        both_ways = F.scaled_dot_product_attention(
            query[:, :, :length], keys[:, :, :length], values[:, :, :length], in_prefix
        )
        return torch.cat([torch.where(in_prefix.mT, both_ways, head), tail], 2)


@dataclass(frozen=True)
class Alibi:
    """A penalty on attention that grows with distance, by a slope of each head's own."""

    slopes: tuple[float, ...]
    distances: Tensor
    """(n, n) between the positions."""

    @cached_property
    def bias(self) -> Tensor:
        return -self.distances.new_tensor(self.slopes)[None, :, None, None] * self.distances


class Block(nn.Module):
    """Self-attention, then a SwiGLU feed-forward layer."""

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
        self, x: Tensor, mask: Tensor | PrefixMask | None = None, slot: CacheSlot | None = None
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
            slot.memory[:, :, :, slot.positions] = qkv[1:].to(slot.memory.dtype)
            query, (keys, values) = qkv[0], slot.memory[:, :, :, : slot.length].unbind()
        if isinstance(mask, PrefixMask):
            attended = mask.attend(query, keys, values)
        else:
            attended = F.scaled_dot_product_attention(query, keys, values, mask)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, value = self.expand(self.feed_norm(x)).chunk(2, -1)
        return x + self.shrink(F.silu(gate) * value)


def attend(query: Tensor, keys: Tensor, values: Tensor, alibi: Alibi | None = None) -> Tensor:
    """Return the attention of (B, heads, n, head size) tensors."""
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(query, keys, values, alibi.bias if alibi else None)
    # Torch's fused kernel makes no use of AVX-512's bfloat16, and takes over twice as long as this.
    # Centred keys keep the logits small, so that they round less.
    query, keys = query * query.shape[3] ** -0.5, keys - keys.mean(2, keepdim=True)
    heads = []
    for head in range(query.shape[1]):
        pair = query[:, head], keys[:, head].mT
        logits = (
            alibi.distances.baddbmm(*pair, beta=-alibi.slopes[head]) if alibi else torch.bmm(*pair)
        )
        heads.append(logits.softmax(2) @ values[:, head])
    return torch.stack(heads, 2).transpose(1, 2)


def random_parameter(rows: int, width: int, deviation: float = 1.0) -> nn.Parameter:
    """Return normal noise. On the meta device, where arithmetic takes a second to import, it
    computes nothing."""
    empty = torch.empty(rows, width)
    return nn.Parameter(empty if empty.is_meta else deviation * torch.randn(rows, width))


def new_cache(blocks: int, heads: int, like: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    """Return an empty (blocks, 2, B, heads, length, head size) cache for (B, n, width) inputs."""
    return like.new_zeros(blocks, 2, len(like), heads, length, like.shape[2] // heads, dtype=dtype)
