"""Reads Open-MAGVIT2's Lightning checkpoint, which is a pickle, without running code from it."""

from collections import OrderedDict
from itertools import count
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ....errors import CamViGError
from .network import Autoencoder

_AVERAGED = "model_ema."
"""The prefix of the weights' moving averages, which the authors evaluate with."""


def stored_names(network: Autoencoder) -> dict[str, str]:
    """Map each weight's name to its key in the checkpoint's `state_dict`.

    The file nests each convolution in a module `conv_1`, and keeps each weight's moving average
    under `model_ema.` and that weight's name with the dots removed.
    """
    names = {}
    for name in network.state_dict():
        layer, _, kind = name.rpartition(".")
        nested = "conv_1" if isinstance(network.get_submodule(layer), nn.Conv3d) else ""
        names[name] = _AVERAGED + layer.replace(".", "") + nested + kind
    return names


def read_network(file: Path) -> Autoencoder:
    """Return the frozen network in float32 on the CPU. Its size is taken from the file."""
    try:
        stored = _unpickled(file)["state_dict"]
    except Exception as error:  # a damaged pickle can raise anything
        raise CamViGError(f"{file} is damaged, or is not a Lightning checkpoint.") from error
    try:
        width = len(stored[f"{_AVERAGED}encoderconv_inconv_1weight"])
        first_norms = (f"{_AVERAGED}encodermid_block{n}norm1weight" for n in count())
        blocks = next(n for n, name in enumerate(first_norms) if name not in stored)
        with torch.device("meta"):
            network = Autoencoder(width, blocks)
        weights = {ours: _copied(stored[key]) for ours, key in stored_names(network).items()}
        network.load_state_dict(weights, assign=True)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CamViGError(f"{file} does not hold Open-MAGVIT2's video tokenizer.") from error
    return network.eval().requires_grad_(False)


def _copied(weight: Tensor) -> Tensor:
    """Copy a weight out of the mapped file."""
    if not weight.isfinite().all():
        raise ValueError("a weight is not finite")
    return weight.to(torch.float32, copy=True)


class _Ignored:
    """Stands in for any class or function that the pickle names, and yields an empty dictionary."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def _unpickled(file: Path) -> Any:
    """Load only tensors and plain data. Lightning may also store objects, such as its settings."""
    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    with torch.serialization.safe_globals([(_Ignored, name) for name in foreign]):
        return torch.load(file, "cpu", weights_only=True, mmap=True)
