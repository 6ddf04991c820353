"""Safetensors files that carry a checksum, so that a flipped bit is noticed."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from .atomic import replacing

_CHECKSUMS = "camvig_checksums"
_OF_METADATA = "__metadata__"


class DamagedFile(Exception):
    """The file is cut short, is not safetensors, or differs from what was written."""


def write_tensors(file: str | Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    """Write the file atomically, with a checksum for each tensor. A full disk raises `OSError`."""
    own = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    checksums = {_OF_METADATA: _text_checksum(metadata)}
    checksums |= {name: _checksum(tensor) for name, tensor in own.items()}
    with replacing(file) as draft:
        draft.touch()
        usual = draft.stat().st_mode
        try:
            save_file(own, draft, metadata | {_CHECKSUMS: json.dumps(checksums)})
        except SafetensorError as error:
            if code := re.search(r"os error (\d+)", str(error)):  # it wraps the system's error
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            raise
        draft.chmod(usual)  # safetensors makes its files private


class TensorFile:
    """An opened file, with its `metadata` and `shapes`. Its tensors are read on demand.

    Files from 0.2.0 have no checksums, and are read unchecked.
    """

    def __init__(self, file: str | Path) -> None:
        self.file = file
        try:
            with safe_open(file, "pt") as opened:
                self.metadata: dict[str, str] = opened.metadata() or {}
                names = opened.keys()
                self.shapes = {name: tuple(opened.get_slice(name).get_shape()) for name in names}
            self._checksums = dict(json.loads(self.metadata.pop(_CHECKSUMS, "{}")))
        except (SafetensorError, OSError, TypeError, ValueError) as error:
            raise DamagedFile(file) from error
        # Checksums under a damaged name must not pass for a file that has none.
        if any(text.startswith(f'{{"{_OF_METADATA}":') for text in self.metadata.values()):
            raise DamagedFile(file)
        if self._checksums and (
            self._checksums.keys() != {_OF_METADATA, *self.shapes}
            or self._checksums[_OF_METADATA] != _text_checksum(self.metadata)
        ):
            raise DamagedFile(file)

    def read(self, *names: str) -> dict[str, Tensor]:
        """Return copies of the named tensors, or of all, which stay valid if the file changes."""
        try:
            with safe_open(self.file, "pt") as opened:
                tensors = {name: opened.get_tensor(name).clone() for name in names or self.shapes}
        except (SafetensorError, OSError) as error:
            raise DamagedFile(self.file) from error
        for name, tensor in tensors.items():
            self.verify(name, tensor)
        return tensors

    def verify(self, name: str, tensor: Tensor) -> None:
        """Raise DamagedFile unless the tensor matches the checksum stored under that name."""
        if self._checksums and _checksum(tensor) != self._checksums[name]:
            raise DamagedFile(self.file)


def _checksum(tensor: Tensor) -> int:
    layout = f"{tensor.dtype}{list(tensor.shape)}".encode()
    return zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, zlib.crc32(layout))


def _text_checksum(metadata: Mapping[str, str]) -> int:
    return zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
