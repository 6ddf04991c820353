"""Compiles a task's blocks and checkpoints their activations, without renaming their weights."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def has_compiler(device: torch.device) -> bool:
    """Return whether torch.compile can build GPU kernels, which takes Triton and a C compiler."""
    c_compiler = any(map(shutil.which, ("gcc", "clang", "cl")))
    return device.type == "cuda" and find_spec("triton") is not None and c_compiler


@contextmanager
def wrapped_blocks(blocks: list[nn.Module], compiled: bool, recomputed: bool) -> Iterator[None]:
    """Replace each block's `forward` for training. Validation still runs the plain one.

    Blocks of one class share their compiled code, so this compiles far sooner than a whole model.
    """
    for block in blocks:
        training = torch.compile(block.forward) if compiled else block.forward
        if recomputed:
            training = partial(checkpoint, training, use_reentrant=False)
        block.forward = partial(_by_mode, block, training, block.forward)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward


def _by_mode(
    block: nn.Module, training: Callable, plain: Callable, /, *inputs: Any, **keywords: Any
) -> Any:
    return (training if block.training else plain)(*inputs, **keywords)
