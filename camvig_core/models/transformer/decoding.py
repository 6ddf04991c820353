"""Runs the transformer over a static KV cache, one window of tokens in each pass.

In frame order a window is a latent frame. In token order each token needs the one before it, so a
pass reads draft tokens in their place (Jacobi decoding). The samples are final up to and including
the first one that differs from its draft, and the rest become the next pass's drafts. Each position
keeps its own noise, so the result is the same as with one pass for each token.
"""

import torch
from torch import Tensor
from torch.func import functional_call

from ...clip import FRAME_TOKENS, LATENT_FRAMES
from ..blocks import Block, CacheSlot, new_cache
from .model import SPANS, Prompt, VideoTransformer

TOKENS = SPANS * FRAME_TOKENS
LOOKAHEAD = 32
"""The window in token order. On a CPU it costs about as much as two or three single tokens."""


class Decoder:
    """Call `step`, sample from its states, and `accept` the samples, until `done` is 1,024."""

    def __init__(self, model: VideoTransformer, prompt: Prompt, fixed_shapes: bool = False) -> None:
        """Fill the cache with the prefix.

        With `fixed_shapes`, every pass reads the whole cache through a mask, as CUDA graphs need.
        """
        self.model, self.fixed_shapes = model, fixed_shapes
        self.by_token = model.config.order == "token"
        self.stride = LOOKAHEAD if self.by_token else FRAME_TOKENS
        self.prefix, self.length = model.config.prefix, model.config.prefix + TOKENS
        self.given = model.condition(prompt)
        self.indices = torch.arange(self.length, device=model.device)
        self.masked = bool(fixed_shapes or self.by_token or not prompt.has_camera.all())

        device, dtype = model.device.type, torch.float32
        if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
            dtype = torch.get_autocast_dtype(device)
        self.cache = new_cache(
            len(model.blocks), model.config.heads, self.given.prefix, self.length, dtype
        ).unbind()
        self.weights = [_cast_weights(block, dtype) for block in model.blocks]
        self._graph: tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor] | None = None

        self.done = 0
        self._clip = prompt.photo[:, None].repeat(1, LATENT_FRAMES, 1)
        self.tokens = self._clip.flatten(1)[:, FRAME_TOKENS:]
        """(B, 1024) a view of the clip. It is final up to `done`, and holds drafts from there."""
        self._begin_frame()
        self._run(self.given.prefix, self.indices[: self.prefix], None, self.prefix)

    @property
    def window(self) -> slice:
        """The tokens of the next pass. They lie within one latent frame."""
        first = min(self.done, (self.done // FRAME_TOKENS + 1) * FRAME_TOKENS - self.stride)
        return slice(first, first + self.stride)

    def step(self) -> Tensor:
        """Return the (B, stride, width) states of the window."""
        window, start = self.window, self.window.start % FRAME_TOKENS
        x, neighbours = (each[:, start : start + self.stride] for each in self._frame)
        x = self.model.add_previous_tokens(x, self.tokens, self.indices[None, window])
        inputs = x, self.indices[self.prefix :][window], neighbours
        if self.fixed_shapes and x.is_cuda:
            return self._replay(*inputs)
        return self._run(*inputs, self.length if self.fixed_shapes else self.prefix + window.stop)

    def accept(self, sampled: Tensor) -> None:
        """Take the (B, stride) tokens that were sampled from the last step's states."""
        drafts = self.tokens[:, self.done : self.window.stop]
        sampled = sampled[:, -drafts.shape[1] :]
        if self.by_token:
            self.done += 1 + int((sampled == drafts).all(0)[:-1].cumprod(0).sum())
        else:
            self.done += self.stride
        drafts.copy_(sampled)
        if self.done % FRAME_TOKENS == 0 and self.done < TOKENS:
            self._begin_frame()

    def _begin_frame(self) -> None:
        """Work out the next latent frame's inputs, and take the frame before as its draft."""
        frame = self.done // FRAME_TOKENS
        self._clip[:, frame + 1] = self._clip[:, frame]
        self._frame = self.model.frame_inputs(self.given, self._clip, frame, frame + 1)

    def _run(self, x: Tensor, indices: Tensor, neighbours: Tensor | None, length: int) -> Tensor:
        """Run the blocks on the inputs at `indices`, attending to the first `length` positions."""
        model, mask = self.model, None
        if self.masked:
            mask = model.attention_mask(self.given.key_bias, indices)[..., :length]
        layers = zip(model.blocks, self.weights, self.cache, strict=True)
        for number, (block, weights, memory) in enumerate(layers):
            if number == 1 and model.gated_nearby and neighbours is not None:
                x = model.gated_nearby(x, neighbours)
            inputs = x, mask, CacheSlot(memory, indices, length)
            x = functional_call(block, weights, inputs) if weights else block(*inputs)
        return model.norm(x)

    def _replay(self, x: Tensor, indices: Tensor, neighbours: Tensor) -> Tensor:
        """Do `_run` as a CUDA graph, which is recorded on the first call."""
        if self._graph is None:
            graph, static = torch.cuda.CUDAGraph(), (x.clone(), indices.clone(), neighbours.clone())
            with torch.cuda.device(x.device):
                side = torch.cuda.Stream()
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):  # kernels must be chosen before capture
                    self._run(*static, self.length)
                torch.cuda.current_stream().wait_stream(side)
                with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                    self._graph = graph, list(static), self._run(*static, self.length)
        graph, buffers, states = self._graph
        for buffer, value in zip(buffers, (x, indices, neighbours), strict=True):
            buffer.copy_(value)
        graph.replay()
        return states.clone()


def _cast_weights(block: torch.nn.Module, dtype: torch.dtype) -> dict[str, Tensor]:
    """Convert a block's matrices once. Autocast would convert frozen ones again in every pass."""
    # A sharded block is of another class, and gathers its weights only when it is called.
    if dtype == torch.float32 or type(block) is not Block:
        return {}
    return {name: weight.to(dtype) for name, weight in block.named_parameters() if weight.ndim == 2}
