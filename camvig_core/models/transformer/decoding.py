"""Running the transformer over a static cache, one window of tokens at a pass.

In frame order a window is a latent frame. In token order, each token needs the one before it, so a
pass reads guesses in their place (Jacobi decoding). What it draws is final up to the first token
whose guess was wrong, that one included; the rest are the next pass's guesses. Every place keeps
its own random numbers, so the tokens are those that one pass a token would give.
"""

import math

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional as F

from ...clip import CELLS
from ..blocks import Block, CacheSlot, new_cache
from .model import SPANS, Prompt, VideoTransformer

TOKENS = SPANS * CELLS
LOOKAHEAD = 32
"""On a CPU, a pass over this many tokens takes about as long as two or three over one."""


class Decoder:
    """Gives the states of `window`, and takes the tokens drawn from them, until all are `done`."""

    def __init__(self, model: VideoTransformer, prompt: Prompt, fixed_shapes: bool = False) -> None:
        """With `fixed_shapes`, passes read the whole cache through a mask, as CUDA graphs need."""
        self.model, self.fixed_shapes = model, fixed_shapes
        self.stride = LOOKAHEAD if model.last_token else CELLS
        self.prefix, self.length = model.config.prefix, model.config.prefix + TOKENS
        first, cells = model.cell_inputs(prompt)
        self.inputs = model.frame_inputs(prompt, cells).flatten(1, 2).float()
        self.scale = model.steering(prompt)[0]
        self.places = torch.arange(self.length, device=cells.device)
        bias = model.prefix_bias(prompt, self.inputs.new_zeros(len(cells), CELLS))
        self.bias = F.pad(bias, (0, TOKENS))[:, None, None]
        self.masked = bool(fixed_shapes or model.last_token or not prompt.has_camera.all())

        device, dtype = cells.device.type, torch.float32
        if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
            dtype = torch.get_autocast_dtype(device)
        self.cache = new_cache(
            len(model.blocks), model.config.heads, cells, self.length, dtype
        ).unbind()
        self.weights = [_cast_weights(block, dtype) for block in model.blocks]
        self._graph: tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Tensor] | None = None

        self.done, self.photo = 0, prompt.photo
        self.offers = self.inputs.new_zeros(len(cells), CELLS, model.config.gated_nearby + 2)
        """What the gate may take, for each cell of the latent frame being drawn."""
        self.tokens = prompt.photo.repeat(1, SPANS)
        """(B, 1024) final up to `done`, and guesses from there on."""
        self._begin_frame(prompt.photo)
        self._run(model.prefix_inputs(prompt, first), self.places[: self.prefix], self.prefix)

    @property
    def window(self) -> slice:
        """It never crosses into the next latent frame, whose inputs need all of this one."""
        first = min(self.done, (self.done // CELLS + 1) * CELLS - self.stride)
        return slice(first, first + self.stride)

    def step(self) -> Tensor:
        """(B, stride, width)"""
        window, model = self.window, self.model
        x, at = self.inputs[:, window], self.places[self.prefix :][window]
        if model.last_token:
            before = model.video_embedding(self.tokens.roll(1, 1)[:, window])
            x = x + model.last_token(before) * (at > self.prefix)[:, None]
        if self.fixed_shapes and x.is_cuda:
            return self._replay(x, at)
        return self._run(x, at, self.length if self.fixed_shapes else self.prefix + window.stop)

    def accept(self, drawn: Tensor) -> None:
        """Take the (B, stride) tokens drawn from the last step's states."""
        guesses = self.tokens[:, self.done : self.window.stop]
        drawn = drawn[:, -guesses.shape[1] :]
        if self.model.last_token:
            self.done += 1 + int((drawn == guesses).all(0)[:-1].cumprod(0).sum())
        else:
            self.done += self.stride
        guesses.copy_(drawn)
        if self.done % CELLS == 0 and self.done < TOKENS:
            self._begin_frame(self.tokens[:, self.done - CELLS : self.done])

    def _begin_frame(self, earlier: Tensor) -> None:
        """Show it the (B, 256) tokens of the latent frame before, which are its first guesses."""
        span, frame = self.done // CELLS, slice(self.done, self.done + CELLS)
        self.tokens[:, frame] = earlier
        if span:
            self.inputs[:, frame] += self.model.video_embedding(earlier)
        if self.model.nearby:
            nearby = self.model.nearby(earlier[:, None], self.scale[:, span, None])
            self.inputs[:, frame] += nearby[:, 0]
        if self.model.gated_nearby:  # in place, since a CUDA graph reads it
            self.offers.copy_(self.model.gated_nearby.offers(earlier[:, None], self.photo))

    def _run(self, x: Tensor, at: Tensor, seen: int) -> Tensor:
        mask = None
        if self.masked:
            causal = self.model.last_token and seen > self.prefix  # the prefix attends both ways
            later = self.places[:seen] > (at if causal else at[-1:])[:, None]
            mask = torch.where(later, -math.inf, self.bias[..., :seen])
        layers = zip(self.model.blocks, self.weights, self.cache, strict=True)
        for number, (block, weights, memory) in enumerate(layers):
            if number == 1 and self.model.gated_nearby and seen > self.prefix:
                x = self.model.gated_nearby(x, self.offers[:, (at - self.prefix) % CELLS])
            inputs = x, mask, CacheSlot(memory, at, seen)
            x = functional_call(block, weights, inputs) if weights else block(*inputs)
        return self.model.norm(x)

    def _replay(self, x: Tensor, at: Tensor) -> Tensor:
        if self._graph is None:
            graph, fixed_x, fixed_at = torch.cuda.CUDAGraph(), x.clone(), at.clone()
            with torch.cuda.device(x.device):
                side = torch.cuda.Stream()
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):  # kernels must be chosen before capture
                    self._run(fixed_x, fixed_at, self.length)
                torch.cuda.current_stream().wait_stream(side)
                with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                    self._graph = (
                        graph,
                        fixed_x,
                        fixed_at,
                        self._run(fixed_x, fixed_at, self.length),
                    )
        graph, fixed_x, fixed_at, states = self._graph
        fixed_x.copy_(x)
        fixed_at.copy_(at)
        graph.replay()
        return states.clone()


def _cast_weights(block: torch.nn.Module, dtype: torch.dtype) -> dict[str, Tensor]:
    """Autocast would convert frozen matrices anew at every pass."""
    # A sharded block is of another class, and gathers its weights only when it is called.
    if dtype == torch.float32 or type(block) is not Block:
        return {}
    return {name: weight.to(dtype) for name, weight in block.named_parameters() if weight.ndim == 2}
