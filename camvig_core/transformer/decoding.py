"""Running the transformer one pass at a time over a static cache."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..clip import CELLS
from .blocks import Block, CacheSlot, new_cache
from .lone_token import LoneTokenPass
from .model import PREFIX, SPANS, Prompt, VideoTransformer

LENGTH = PREFIX + SPANS * CELLS


class Decoder:
    """Gives the state for each next latent frame, or token, from the tokens drawn so far."""

    def __init__(self, model: VideoTransformer, prompt: Prompt, fixed_shapes: bool = False) -> None:
        """With `fixed_shapes`, passes read the whole cache through a mask, as CUDA graphs need."""
        self.model, self.fixed_shapes = model, fixed_shapes
        self.stride = CELLS if model.config.order == "frame" else 1
        cells = model.cell_inputs(prompt)
        self.inputs = model.frame_inputs(prompt, cells).flatten(1, 2).float()
        self.places = torch.arange(LENGTH, device=cells.device)
        bias = F.pad(model.prefix_bias(prompt), (0, LENGTH - PREFIX))[:, None, None]
        self.bias = bias if fixed_shapes or not prompt.has_camera.all() else None
        device = cells.device.type
        dtype = (
            torch.get_autocast_dtype(device)
            if device == "cuda" and torch.is_autocast_enabled()
            else torch.float32
        )
        # A sharded block is of another class, and must be called to gather its weights.
        plain = [block for block in model.blocks if type(block) is Block]
        alone = device == "cpu" and self.stride == 1 and plain and not fixed_shapes
        self.cache = new_cache(
            len(model.blocks), model.config.heads, cells, PREFIX if alone else LENGTH, dtype
        )
        self.done = 0
        self.latest, self.scale = prompt.photo.clone(), model.steering(prompt)[0]
        self._graph: tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Tensor] | None = None
        self._run(
            model.prefix_inputs(cells, model.camera_inputs(prompt)), self.places[:PREFIX], PREFIX
        )
        visible = bias[:, 0, 0, :PREFIX].isfinite()
        self.lone = LoneTokenPass(plain, self.cache, visible, SPANS * CELLS) if alone else None

    def step(self) -> Tensor:
        """(B, stride, width)"""
        span, cell = divmod(self.done, CELLS)
        if self.model.nearby and not cell:
            nearby = self.model.nearby(self.latest[:, None], self.scale[:, span, None])
            self.inputs[:, self.done : self.done + CELLS] += nearby[:, 0]
        first, end = PREFIX + self.done, PREFIX + self.done + self.stride
        x, at = self.inputs[:, self.done : self.done + self.stride], self.places[first:end]
        if self.lone:
            return self.model.norm(self.lone(x))
        if self.fixed_shapes and x.is_cuda:
            return self._replay(x, at)
        return self._run(x, at, LENGTH if self.fixed_shapes else end)

    def accept(self, tokens: Tensor) -> None:
        """Take the (B, stride) tokens drawn from the last step's states."""
        embedded = self.model.video_embedding(tokens)
        below, cell = self.done + CELLS, self.done % CELLS
        self.latest[:, cell : cell + self.stride] = tokens
        self.done += self.stride
        if below < SPANS * CELLS:
            self.inputs[:, below : below + self.stride] += embedded
        if self.model.last_token and self.done < SPANS * CELLS:
            self.inputs[:, self.done : self.done + 1] += self.model.last_token(embedded)

    def _run(self, x: Tensor, at: Tensor, seen: int) -> Tensor:
        mask = None
        if self.bias is not None:
            mask = self.bias[..., :seen].masked_fill(self.places[:seen] > at[-1:], -math.inf)
        for block, memory in zip(self.model.blocks, self.cache, strict=True):
            x = block(x, mask, CacheSlot(memory, at, seen))
        return self.model.norm(x)

    def _replay(self, x: Tensor, at: Tensor) -> Tensor:
        if self._graph is None:
            graph, fixed_x, fixed_at = torch.cuda.CUDAGraph(), x.clone(), at.clone()
            with torch.cuda.device(x.device):
                side = torch.cuda.Stream()
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):  # kernels must be chosen before capture
                    self._run(fixed_x, fixed_at, LENGTH)
                torch.cuda.current_stream().wait_stream(side)
                with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                    self._graph = graph, fixed_x, fixed_at, self._run(fixed_x, fixed_at, LENGTH)
        graph, fixed_x, fixed_at, states = self._graph
        fixed_x.copy_(x)
        fixed_at.copy_(at)
        graph.replay()
        return states.clone()
