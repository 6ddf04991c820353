"""Clips on disk: a folder of safetensors shards, written one at a time and read on demand."""

import json
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from camvig_core.clip import FRAMES, LATENT_FRAMES, SIZE
from camvig_core.errors import CamViGError
from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors

from .photo_folder import PhotoFolder

VERSION = 1
PHOTO_SIZE = 224
KEY_SIZE = 64

Record = dict[str, Tensor]
Layout = dict[str, tuple[torch.dtype, list[tuple[int, ...]]]]
"""The type that each tensor is read as, and the shapes that it may have."""
_OF_A_CLIP: Layout = {
    "photo": (torch.uint8, [(PHOTO_SIZE, PHOTO_SIZE, 3)]),
    "frames": (torch.uint8, [(FRAMES, SIZE, SIZE, 3), (LATENT_FRAMES, KEY_SIZE, KEY_SIZE, 3)]),
    "flow": (torch.float32, [(LATENT_FRAMES, KEY_SIZE, KEY_SIZE, 2)]),
    "nearness": (torch.float32, [(PHOTO_SIZE, PHOTO_SIZE)]),
    "poses": (torch.float32, [(FRAMES, 4, 4)]),
    "focal": (torch.float32, [(FRAMES, 2)]),
}


@dataclass(frozen=True)
class Clip:
    photo: Tensor
    """(224, 224, 3) uint8 frame 0, squashed."""
    frames: Tensor
    """uint8 (17, 128, 128, 3), or (5, 64, 64, 3): every fourth frame, which is all that the
    anchored tokenizer reads."""
    flow: Tensor
    """(5, 64, 64, 2) displacement of frame 0's pixels at those frames, in picture fractions."""
    nearness: Tensor | None = None
    """(224, 224) inverse depth of frame 0, with median 1."""
    poses: Tensor | None = None
    """(17, 4, 4) relative to the first, in units of the median depth. None: uncontrolled video."""
    focal: Tensor | None = None
    """(17, 2) fx over width and fy over height."""


def write_shards(folder: Path, count: int, make_shard: Callable[[int], list[Clip]]) -> "ClipSet":
    """Make those of shards 0 to `count` - 1 that are not in the folder yet."""
    fill(folder, count, lambda number: [_record(clip) for clip in make_shard(number)])
    return ClipSet(folder, count)


def fill(folder: Path, count: int, make_shard: Callable[[int], list[Record]]) -> None:
    missing = [number for number in range(count) if not _shard_file(folder, number).exists()]
    for number in tqdm(missing, f"clips for {folder.name}", unit="shard", disable=not missing):
        # Another process may be filling the same folder.
        if not _shard_file(folder, number).exists():
            _write(_shard_file(folder, number), make_shard(number))


class Records:
    """Named tensors for each of a run of examples, read from memory-mapped shards."""

    def __init__(self, files: list[Path], layout: Layout) -> None:
        self._shards, self._layout = [_Shard(file) for file in files], layout
        self._starts = [0, *accumulate(shard.count for shard in self._shards)]

    def __len__(self) -> int:
        return self._starts[-1]

    def _locate(self, index: int) -> tuple["_Shard", int]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        number = bisect_right(self._starts, index) - 1
        return self._shards[number], index - self._starts[number]

    def has(self, index: int, name: str) -> bool:
        shard, place = self._locate(index)
        return f"{place}.{name}" in shard.names

    def read(self, index: int, name: str) -> Tensor:
        """Stored half floats come back as float32."""
        shard, place = self._locate(index)
        tensor = shard.read(f"{place}.{name}")
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        kind, shapes = self._layout[name]
        if tensor.dtype != kind or tensor.shape not in shapes:
            raise _damaged(shard.file)
        return tensor


class ShardSet(Records):
    def __init__(self, folder: Path, layout: Layout, shards: int | None = None) -> None:
        """The folder's first `shards` shards; by default, all."""
        self.folder = Path(folder)
        self.files = sorted(self.folder.glob("clips-*.safetensors"))[:shards]
        super().__init__(self.files, layout)

    def derived(self, name: str, layout: Layout, make: Callable[[int], Record]) -> Records:
        """Something worked out once for each clip's index, and kept beside the shards.

        `name` must change with whatever the result depends on.
        """
        files = [self.folder / name / file.name for file in self.files]
        missing = [number for number, file in enumerate(files) if not file.exists()]
        for number in tqdm(missing, name, unit="shard", disable=not missing):
            if not files[number].exists():
                with torch.no_grad():
                    records = [make(index) for index in range(*self._starts[number : number + 2])]
                _write(files[number], records)
        derived = Records(files, layout)
        for ours, theirs in zip(self._shards, derived._shards, strict=True):
            if theirs.count != ours.count:
                raise _damaged(theirs.file)
        return derived


class ClipSet(ShardSet):
    def __init__(self, folder: Path, shards: int | None = None) -> None:
        super().__init__(folder, _OF_A_CLIP, shards)

    def __getitem__(self, index: int) -> Clip:
        names = [each.name for each in fields(Clip) if self.has(index, each.name)]
        if names[:3] != ["photo", "frames", "flow"]:
            raise CamViGError(f"Clip {index} of {self.folder} lacks its photo, frames or flow.")
        return Clip(**{name: self.read(index, name) for name in names})


@dataclass(frozen=True)
class TrainingData:
    train: list[ClipSet]
    held_out: list[ClipSet]
    stills: list[tuple[ShardSet, ShardSet]] = field(default_factory=list)
    """Single pictures, for the depth network: those to train on, and those held out."""
    photos: list[tuple[PhotoFolder, ShardSet, ShardSet]] = field(default_factory=list)
    """Those of the stills that are real photos, after their folder."""


class _Shard:
    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            self._stored = TensorFile(file)
            self.names = frozenset(self._stored.shapes)
            header = json.loads(self._stored.metadata["camvig_clips"])
            version, self.count = int(header["version"]), int(header["count"])
        except (DamagedFile, KeyError, TypeError, ValueError, OverflowError) as error:
            raise _damaged(file) from error
        if version > VERSION:
            raise CamViGError(
                f"{file} is from a newer CamViG (format {version}): update to read it."
            )
        if not 0 <= self.count <= len(self.names):
            raise CamViGError(f"{file} claims {self.count} clips: delete it to remake it.")

    def read(self, name: str) -> Tensor:
        try:
            return self._stored.read(name)[name]
        except DamagedFile as error:
            raise _damaged(self.file) from error


def _damaged(file: Path) -> CamViGError:
    return CamViGError(f"{file} is damaged, or is not a CamViG shard: delete it to remake it.")


def _shard_file(folder: Path, number: int) -> Path:
    return folder / f"clips-{number:06}.safetensors"


def _record(clip: Clip) -> Record:
    record = {name: value for name, value in vars(clip).items() if value is not None}
    return record | {name: record[name].half() for name in ("flow", "nearness") if name in record}


def _write(file: Path, records: list[Record]) -> None:
    tensors = {
        f"{place}.{name}": tensor
        for place, record in enumerate(records)
        for name, tensor in record.items()
    }
    header = json.dumps({"version": VERSION, "count": len(records)})
    write_tensors(file, tensors, camvig_clips=header)
