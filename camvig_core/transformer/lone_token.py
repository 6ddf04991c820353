"""A block's pass over one token on the CPU, where call overhead and idle cores cost the most."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from .blocks import Block


class LoneTokenBlock:
    """The arithmetic of `Block.forward`, on views and buffers that are made once.

    BLAS may give a matrix-vector product to one core, so each is cut into a batch, one a thread.
    """

    def __init__(self, block: Block, memory: Tensor) -> None:
        """`memory` is the block's (2, 1, heads, length, size) cache."""
        width, hidden = block.shrink.weight.shape
        self.parts = parts = math.gcd(torch.get_num_threads(), width, hidden)
        self.norms = block.attention_norm.weight, block.feed_norm.weight
        layers = block.qkv, block.mix, block.expand, block.shrink
        self.weights = [each.weight.detach().unflatten(0, (parts, -1)).mT for each in layers]
        self.bias = block.expand.bias.detach().view(parts, 1, -1)
        self.qkv = memory.new_empty(parts, 1, 3 * width // parts)
        by_head = self.qkv.view(3, 1, block.heads, 1, -1)
        self.query, self.new = by_head[0], by_head[1:]
        self.expanded = memory.new_empty(parts, 1, 2 * hidden // parts)
        self.gate, self.value = self.expanded.view(2, hidden)
        self.gates = self.gate.expand(parts, 1, -1)
        self.memory, (self.keys, self.values) = memory, memory

    def update(self, x: Tensor, split: Tensor, at: int) -> None:
        """In place. `x` is the token's state once for each part; `split` is it cut into parts."""
        qkv, mix, expand, shrink = self.weights
        shape = x.shape[2:]
        torch.bmm(F.layer_norm(x, shape, self.norms[0]), qkv, out=self.qkv)
        self.memory.narrow(3, at, 1).copy_(self.new)
        seen = self.keys.narrow(2, 0, at + 1), self.values.narrow(2, 0, at + 1)
        attended = F.scaled_dot_product_attention(self.query, *seen)
        split.baddbmm_(attended.reshape(-1).expand_as(x), mix)
        torch.baddbmm(self.bias, F.layer_norm(x, shape, self.norms[1]), expand, out=self.expanded)
        F.silu(self.gate, inplace=True).mul_(self.value)
        split.baddbmm_(self.gates, shrink)


def run_blocks(blocks: list[LoneTokenBlock], token: Tensor, at: int) -> Tensor:
    """(1, 1, width) in and out."""
    token, parts = token.clone(), blocks[0].parts
    x, split = token.expand(parts, 1, -1), token.view(parts, 1, -1)
    for block in blocks:
        block.update(x, split, at)
    return token
