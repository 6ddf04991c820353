"""Reads a torch.distributed.checkpoint folder without running the code that its pickle names."""

import pickle
from pathlib import Path, PurePath
from typing import Any

import torch
from torch.distributed.checkpoint import FileSystemReader, Metadata

# BytesStorageMetadata is left out, because torch would unpickle what it points to, unchecked.
_ALLOWED = {
    "torch.distributed.checkpoint.metadata": (
        "Metadata",
        "MetadataIndex",
        "StorageMeta",
        "ChunkStorageMetadata",
        "TensorStorageMetadata",
        "TensorProperties",
        "_MEM_FORMAT_ENCODING",
    ),
    "torch.distributed.checkpoint.filesystem": ("_StorageInfo",),
    "torch.serialization": ("_get_layout",),
    "torch": ("Size", *(name for name, it in vars(torch).items() if isinstance(it, torch.dtype))),
}


class SnapshotReader(FileSystemReader):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        # It is read here, because torch logs a traceback for whatever `read_metadata` raises.
        with (folder / ".metadata").open("rb") as stream:
            self._metadata = _Unpickler(stream).load()
        if not isinstance(self._metadata, Metadata):
            raise pickle.UnpicklingError("its metadata is not a snapshot's")

    def read_metadata(self) -> Metadata:
        return self._metadata


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "pathlib":
            return PurePath  # where it was saved, perhaps on another system; never used
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"its metadata asks for {module}.{name}")
        return super().find_class(module, name)
