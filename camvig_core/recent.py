"""A small cache of the latest results, keyed by the content of their inputs."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")


class Recent:
    def __init__(self, size: int) -> None:
        self._size = size
        self._results: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the result for this key, and make it first if it is not among the latest."""
        result = self._results.pop(key) if key in self._results else make()
        self._results[key] = result
        while len(self._results) > self._size:
            self._results.popitem(last=False)
        return result


def digest(tensor: Tensor) -> str:
    return hashlib.sha256(tensor.detach().cpu().contiguous().numpy().data).hexdigest()
