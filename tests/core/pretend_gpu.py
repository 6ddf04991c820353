"""A device that computes on the CPU but, like a GPU, refuses CPU tensors and numpy.
It also lacks what MPS lacks in the oldest torch that we support.

Importing this registers a backend for good, so only a process of its own may do so.
"""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
DEVICE = torch.device("pretend", 0)
aten = torch.ops.aten
TRANSFERS = (aten._to_copy.default, aten.copy_.default)
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default)
NOT_ON_MPS = ("index_copy", "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa")
BICUBIC, BORDER = 2, 1  # among grid_sample's modes, and its paddings


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, data):
        layout = {"strides": data.stride(), "storage_offset": data.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, data.shape, dtype=data.dtype, device=DEVICE, **layout
        )
        self.held = data
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})

    def tolist(self):
        return self.held.tolist()


def run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    remote, asked = any(isinstance(each, Remote) for each in tensors), kwargs.get("device")
    if not remote and getattr(asked, "type", None) != DEVICE.type:
        return operation(*args, **kwargs)
    # CUDA takes single numbers and indices from the CPU, and nothing else.
    operands = [args[0], *args[2:3]] if operation in INDEXING else tensors
    strays = any(not isinstance(each, Remote) and each.ndim for each in operands)
    if (remote and strays and operation not in TRANSFERS) or kwargs.get("generator"):
        raise RuntimeError(f"{operation} got arguments on two devices")
    if operation.__name__.startswith(NOT_ON_MPS) or (
        operation is aten.grid_sampler_2d.default and (args[2] == BICUBIC or args[3] == BORDER)
    ):
        raise NotImplementedError(f"MPS lacks {operation} with these arguments")

    def local(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        return value.held if isinstance(value, Remote) else value

    result = operation(*tree_map(local, args), **tree_map(local, kwargs))
    if asked and asked.type == "cpu":
        return result
    given = {id(local(each)): each for each in tensors}

    def sent(value):
        if not isinstance(value, torch.Tensor):
            return value
        if value.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        return given[id(value)] if id(value) in given else Remote(value)

    return tree_map(sent, result)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


@contextmanager
def pretend_gpu():
    # Or torch.tensor would make its copy on the device where no mode sees it.
    torch._C._set_only_lift_cpu_tensors(True)
    with Operations():
        yield DEVICE
