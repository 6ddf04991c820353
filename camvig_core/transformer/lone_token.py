"""Passes over one token on the CPU, where memory traffic and call overhead cost the most."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .blocks import Block

MOST_COPIED = 2**26
"""Parameters. A larger model is read where it lies, since a copy would double its memory."""


class LoneTokenPass:
    """The arithmetic of `Block.forward` through all blocks, on views and buffers made once.

    BLAS may give a matrix-vector product to one core, so each is cut into a batch, one a thread.
    """

    def __init__(self, blocks: list[Block], prefix: Tensor, visible: Tensor, tokens: int) -> None:
        """`prefix` is the (blocks, 2, B, heads, n, size) cache so far, `visible` says which (B, n)
        of it may be attended to, and `tokens` is how many passes will follow."""
        width, hidden = blocks[0].shrink.weight.shape
        parts = math.gcd(torch.get_num_threads(), width, hidden)
        self.layers = _layers(blocks, parts)
        self.states = prefix.new_empty(len(visible), 1, width)
        self.examples = [
            _Example(state, memory[:, :, :, seen], tokens, parts, hidden)
            for state, memory, seen in zip(self.states, prefix.unbind(2), visible, strict=True)
        ]

    def __call__(self, token: Tensor) -> Tensor:
        """(B, 1, width) in and out. The next call overwrites the result."""
        self.states.copy_(token)
        memories = [example.grow() for example in self.examples]
        # Examples take turns within a layer, while its weights are in the processor's cache.
        for layer, *slices in zip(self.layers, *memories, strict=True):
            for example, memory in zip(self.examples, slices, strict=True):
                example.update(layer, *memory)
        return self.states


class _Layer(NamedTuple):
    """Weights are (parts, inputs, outputs / parts)."""

    attention_norm: Tensor
    feed_norm: Tensor
    expand_bias: Tensor
    qkv: Tensor
    mix: Tensor
    expand: Tensor
    shrink: Tensor


class _Example:
    """One sequence's cache and buffers. A product reads its input once a part, and writes parts."""

    def __init__(self, state: Tensor, prefix: Tensor, tokens: int, parts: int, hidden: int) -> None:
        blocks, _, heads, self.length, size = prefix.shape
        # Keys lie across, so that both products of attention add up whole rows.
        keys, values = _on_large_pages(2, blocks, heads, (self.length + tokens) * size)
        self.keys, self.values = keys.unflatten(2, (size, -1)), values.unflatten(2, (-1, size))
        self.keys[..., : self.length] = prefix[:, 0].mT
        self.values[:, :, : self.length] = prefix[:, 1]

        qkv, expanded = state.new_empty(3, heads, size), state.new_empty(2, hidden)
        self.query, self.key, self.value = qkv[0, :, None], qkv[1], qkv[2]
        self.gate, self.gated = expanded
        self.attended, self.shape, self.scale = (
            state.new_empty(heads, 1, size),
            (heads * size,),
            size**-0.5,
        )
        self.to_state, self.to_qkv, self.to_expanded = (
            buffer.view(parts, 1, -1) for buffer in (state, qkv, expanded)
        )
        self.from_attended, self.from_gate = (
            buffer.view(-1).expand(parts, 1, -1) for buffer in (self.attended, self.gate)
        )
        self.state, self.parts, self.zero = state, parts, state.new_zeros(())

    def grow(self) -> list[tuple[Tensor, ...]]:
        """For each block: its keys and values, one longer, and the places of the new ones."""
        self.length += 1
        keys, values = self.keys[..., : self.length], self.values[:, :, : self.length]
        return list(zip(keys, values, keys[..., -1], values[:, :, -1], strict=True))

    def update(
        self, layer: _Layer, keys: Tensor, values: Tensor, new_key: Tensor, new_value: Tensor
    ) -> None:
        torch.bmm(self._normal(layer.attention_norm), layer.qkv, out=self.to_qkv)
        new_key.copy_(self.key)
        new_value.copy_(self.value)
        scores = torch.baddbmm(self.zero, self.query, keys, beta=0, alpha=self.scale)
        torch.bmm(scores.softmax(2), values, out=self.attended)
        self.to_state.baddbmm_(self.from_attended, layer.mix)
        normal = self._normal(layer.feed_norm)
        torch.baddbmm(layer.expand_bias, normal, layer.expand, out=self.to_expanded)
        F.silu(self.gate, inplace=True).mul_(self.gated)
        self.to_state.baddbmm_(self.from_gate, layer.shrink)

    def _normal(self, weight: Tensor) -> Tensor:
        return torch.layer_norm(self.state, self.shape, weight).expand(self.parts, 1, -1)


def _layers(blocks: list[Block], parts: int) -> list[_Layer]:
    weights = [
        linear.weight.detach().unflatten(0, (parts, -1)).mT
        for block in blocks
        for linear in (block.qkv, block.mix, block.expand, block.shrink)
    ]
    sizes = [weight.numel() for weight in weights]
    if sum(sizes) <= MOST_COPIED:
        places = _on_large_pages(sum(sizes)).split(sizes)
        weights = [to.view(w.shape).copy_(w) for to, w in zip(places, weights, strict=True)]
    return [
        _Layer(
            block.attention_norm.weight,
            block.feed_norm.weight,
            block.expand.bias.view(parts, 1, -1),
            *weights[4 * number : 4 * number + 4],
        )
        for number, block in enumerate(blocks)
    ]


def _on_large_pages(*shape: int) -> Tensor:
    """Unlike torch, numpy asks Linux for huge pages, which a sweep of memory crosses sooner."""
    return torch.from_numpy(np.empty(shape, np.float32))
