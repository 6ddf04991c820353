"""Compiles a task's blocks and checkpoints their activations, without renaming their weights."""

import shutil
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch._dynamo import config as dynamo_config
from torch.utils.checkpoint import checkpoint

MOST_GRAPHS = 64
"""torch stops compiling a function after eight input layouts, and MAGVIT's blocks have more."""


def has_compiler(device: torch.device) -> bool:
    """Return whether torch.compile can build kernels for this device.

    That takes a Volta GPU or later, Triton, a C compiler, and Python's headers, which Debian and
    Ubuntu package apart from Python.
    """
    return (
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (7, 0)
        and find_spec("triton") is not None
        and any(map(shutil.which, ("gcc", "clang", "cl")))
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )


@contextmanager
def wrapped_blocks(blocks: list[nn.Module], compiled: bool, recomputed: bool) -> Iterator[None]:
    """Replace each block's `forward` for training. Validation still runs the plain one.

    Blocks of one class and input shape share their compiled code, so this compiles far sooner than
    a whole model. Shapes are static. With dynamic ones the kernels are slower, and a block may be
    recomputed by another graph than it first ran in, which activation checkpointing refuses.
    """
    for block in blocks:
        training = torch.compile(block.forward, dynamic=False) if compiled else block.forward
        if recomputed:
            training = partial(checkpoint, training, use_reentrant=False)
        block.forward = partial(_by_mode, block, training, block.forward)
    try:
        with dynamo_config.patch(cache_size_limit=MOST_GRAPHS):
            yield
    finally:
        for block in blocks:
            del block.forward


def _by_mode(
    block: nn.Module, training: Callable, plain: Callable, /, *inputs: Any, **keywords: Any
) -> Any:
    return (training if block.training else plain)(*inputs, **keywords)
