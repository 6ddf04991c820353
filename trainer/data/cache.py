"""The data cache: a folder for each source, named by a hash of what determines its clips."""

import hashlib
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..stored import read_record, write_record
from ..tables import flattened, inside
from .shards import TrainingData
from .sources import Source
from .splits import SHARD

MARKER = "camvig.json"
"""The file that marks every folder which the trainer fills."""
_OF_A_RUN = (MARKER, "lock", "model.safetensors", "start.safetensors", "recipe.json", "stages")
_LATER_DEFAULTS = [
    ("depth_model", ""),
    ("crops", 1),
    ("size", 320),
    ("cropped", True),
    ("least_fov", 0),
]
"""Keys added since 0.3.0. At these values they are not hashed, so older folders are still found."""


def source_folder(cache: Path, kind: str, source: Source, seed: int) -> Path:
    keys = {k: v for k, v in described(source).items() if (k, v) not in _LATER_DEFAULTS} | {
        "seed": seed
    }
    for count in ("clips", "held_out"):
        keys[count] = min(keys[count], SHARD)  # beyond one shard, more clips only add shards
    return cache / f"{kind}-{_digest(keys)}"


def described(source: Any) -> dict[str, Any]:
    """Return a source's keys, and a digest of the names and sizes of the files that it reads."""
    keys = flattened(source)
    if not keys.get("path"):
        return keys
    root = Path(keys["path"])
    files = [root] if root.is_file() else []
    for folder, below, names in os.walk(root):
        # A run or a cache may well be kept inside the capture.
        below[:] = [name for name in below if not _is_ours(Path(folder, name))]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    if (root / MARKER).exists():  # or in the capture's own folder
        files = [file for file in files if file.relative_to(root).parts[0] not in _OF_A_RUN]
    sizes = sorted((str(file), file.stat().st_size) for file in files if file.is_file())
    return keys | {"files": _digest(sizes)}


def content_digest(inputs: Iterable[Path | bytes]) -> str:
    digest = hashlib.sha256()
    for each in inputs:
        with each.open("rb") if isinstance(each, Path) else io.BytesIO(each) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:12]


def contents_of(sources: Iterable[tuple[str, Source]]) -> list[str]:
    """Return a digest of each source's inputs. This reads every file, so call it once."""
    return [content_digest(source.inputs()) for _, source in sources]


def check_sources(sources: Iterable[tuple[str, Source]]) -> None:
    for number, (kind, source) in enumerate(sources, 1):
        with inside(f"[[data]] {number} ({kind})"):
            source.check()


def build_sources(
    sources: Iterable[tuple[str, Source]], contents: list[str], cache: Path, seed: int
) -> TrainingData:
    """Make the clips that the cache lacks, and open them all. All processes must call it."""
    data = TrainingData([], [])
    for (kind, source), digest in zip(sources, contents, strict=True):
        built = source.build(claimed_folder(cache, kind, source, digest, seed), seed)
        for name, sets in vars(built).items():
            getattr(data, name).extend(sets)
    return data


def claimed_folder(cache: Path, kind: str, source: Source, contents: str, seed: int) -> Path:
    """Return the source's folder, or a new one beside it if its inputs have since been edited.

    `contents` is the inputs' digest. The folder's marker records it, and also the source's keys,
    so that someone who tidies the cache can tell what each folder holds.
    """
    folder = source_folder(cache, kind, source, seed)
    marker = read_record(folder / MARKER)
    if marker is not None and marker.get("contents") != contents:
        folder = folder.with_name(f"{folder.name}-{contents}")
    if not (folder / MARKER).exists():
        keys = {"kind": kind, "seed": seed, "contents": contents, **flattened(source)}
        write_record(folder / MARKER, keys)
    return folder


def _is_ours(folder: Path) -> bool:
    return folder.name.startswith(".") or (folder / MARKER).exists()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
