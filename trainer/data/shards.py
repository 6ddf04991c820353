"""Datasets on disk: folders of safetensors shards, which are made in parallel and memory-mapped."""

import json
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from tqdm import tqdm

from camvig_core.clip import FRAMES, LATENT_FRAMES, SIZE
from camvig_core.errors import CamViGError
from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors

from ..run.parallel import World
from ..run.workers import on_all_cores
from .photo_folder import PhotoFolder

VERSION = 1
PHOTO_SIZE = 224
KEY_SIZE = 64
NETWORK_BATCH = 8
"""Examples that go through a network together when tokens or features are made."""
MOST_MAPPED_SHARDS = 40_000
"""Linux allows a process 65,530 memory maps by default."""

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
    """(224, 224, 3) uint8 frame 0, resized to a square."""
    frames: Tensor
    """uint8 (17, 128, 128, 3), or (5, 64, 64, 3) key frames. Those are every fourth frame, which
    is all that the anchored tokenizer reads."""
    flow: Tensor
    """(5, 64, 64, 2) displacement of frame 0's pixels at those frames, in picture fractions."""
    nearness: Tensor | None = None
    """(224, 224) disparity of frame 0, with median 1. Shards store it under this name."""
    poses: Tensor | None = None
    """(17, 4, 4) relative to the first, in units of the median depth. None: uncontrolled video."""
    focal: Tensor | None = None
    """(17, 2) fx over width and fy over height."""


def write_shards(
    folder: Path, count: int, make_shard: Callable[[int], list[Clip]], on_device: bool = False
) -> "ClipSet":
    """Make the shards of clips that the folder lacks, as `fill` does, and open them."""
    fill(folder, count, lambda number: [_record(clip) for clip in make_shard(number)], on_device)
    return ClipSet(folder, count)


def fill(
    folder: Path, count: int, make_shard: Callable[[int], list[Record]], on_device: bool = False
) -> None:
    """Make those of shards 0 to `count` - 1 that the folder lacks. All processes must call it.

    The processes share the shards out, and each forks a worker for each of its cores.
    `on_device` says that `make_shard` may use a GPU, which a forked worker cannot.
    """
    world = World.current()

    def write(number: int) -> None:
        # Another run may be filling the same folder.
        if not _shard_file(folder, number).exists():
            _write(_shard_file(folder, number), make_shard(number))

    # The leader makes the first shard alone. That stores what all shards need, such as a fitted
    # radiance field, so that it is made once.
    if world.leads and count:
        write(0)
    world.wait()
    own = range(1 + world.rank, count, world.size)
    missing = [number for number in own if not _shard_file(folder, number).exists()]
    written = map(write, missing) if on_device else on_all_cores(write, missing)
    name, silent = f"{folder.parent.name}/{folder.name}", not (missing and world.leads)
    for _ in tqdm(written, name, len(missing), unit="shard", disable=silent):
        pass
    world.wait()


class Records:
    """A sequence of examples, each a set of named tensors, read from memory-mapped shards."""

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
        """Return one tensor of an example. Stored half floats come back as float32.

        It may be a view of the mapped file, so never change it in place.
        """
        shard, place = self._locate(index)
        tensor = shard.read(f"{place}.{name}")
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        kind, shapes = self._layout[name]
        if tensor.dtype != kind or tensor.shape not in shapes:
            raise _damaged(shard.file)
        return tensor


class ShardSet(Records):
    def __init__(self, folder: Path, layout: Layout, shards: int | None = None) -> None:
        """Open the folder's first `shards` shards, or by default all of them."""
        self.folder = Path(folder)
        self.files = sorted(self.folder.glob("clips-*.safetensors"))[:shards]
        super().__init__(self.files, layout)

    def derived(
        self, name: str, layout: Layout, make: Callable[[int], Record], on_device: bool = True
    ) -> Records:
        """Compute a record for each example's index once, and cache them beside the shards.

        `name` must change with whatever the result depends on. `on_device` is as for `fill`.
        """
        return self._derived(name, layout, lambda indices: [*map(make, indices)], on_device)

    def derived_in_batches(
        self, name: str, layout: Layout, make: Callable[[range], Record]
    ) -> Records:
        """Like `derived`, for a network: `make` takes several indices and stacks its results."""

        def records(indices: range) -> list[Record]:
            starts = range(0, len(indices), NETWORK_BATCH)
            batches = (make(indices[start : start + NETWORK_BATCH]) for start in starts)
            return [
                dict(zip(batch, row, strict=True))
                for batch in batches
                for row in zip(*(value.cpu() for value in batch.values()), strict=True)
            ]

        return self._derived(name, layout, records, on_device=True)

    def _derived(
        self, name: str, layout: Layout, make: Callable[[range], list[Record]], on_device: bool
    ) -> Records:
        @torch.no_grad()
        def shard(number: int) -> list[Record]:
            return make(range(self._starts[number], self._starts[number + 1]))

        folder, count = self.folder / name, len(self.files)
        fill(folder, count, shard, on_device)
        derived = Records([_shard_file(folder, number) for number in range(count)], layout)
        for ours, theirs in zip(self._shards, derived._shards, strict=True):
            if theirs.count != ours.count:
                raise _damaged(theirs.file)
        return derived


class ClipSet(ShardSet):
    made_up_depth = False
    """Whether the clips' disparity only drives their motion, and is not that of what they show."""

    def __init__(self, folder: Path, shards: int | None = None) -> None:
        super().__init__(folder, _OF_A_CLIP, shards)

    def __getitem__(self, index: int) -> Clip:
        names = [each.name for each in fields(Clip) if self.has(index, each.name)]
        if names[:3] != ["photo", "frames", "flow"]:
            raise CamViGError(f"Clip {index} of {self.folder} lacks its photo, frames or flow.")
        return Clip(**{name: self.read(index, name) for name in names})


@dataclass(frozen=True)
class TrainingData:
    """What a recipe's sources have made. Each list has an entry for each source of its kind."""

    train: list[ClipSet]
    held_out: list[ClipSet]
    stills: list[tuple[ShardSet, ShardSet]] = field(default_factory=list)
    """Single pictures, for the depth network: those to train on, and those held out."""
    photos: list[tuple[PhotoFolder, ShardSet, ShardSet]] = field(default_factory=list)
    """The stills that are real photos, each pair of sets with the folder that it came from."""
    whole_photos: list[tuple[ShardSet, ShardSet]] = field(default_factory=list)
    """Uncropped photos, for the inpainter: those to train on, and those held out."""


class _Shard:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._verified: set[str] = set()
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
        """Return a view of a tensor. Its checksum is verified the first time."""
        try:
            tensor = _mapped(self).get_tensor(name)
            if name not in self._verified:
                self._stored.verify(name, tensor)
                self._verified.add(name)
        except (DamagedFile, SafetensorError, OSError) as error:
            raise _damaged(self.file) from error
        return tensor


@lru_cache(MOST_MAPPED_SHARDS)
def _mapped(shard: _Shard) -> Any:
    """Map a shard into memory. This keeps no file descriptor open."""
    return safe_open(shard.file, "pt")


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
