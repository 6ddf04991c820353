"""A note at the end of an mp4, which tells that we wrote it, unchanged, and from what.

It is a `free` box, which players skip, so a clip needs no other file beside it.
"""

import argparse
import hashlib
from collections.abc import Collection
from pathlib import Path

from ..models.checkpoint import BUNDLED
from .files import INPUT_OPTIONS

_DIGEST = hashlib.sha256().digest_size
_MARK = b"freeCamViG clip 1"
_LENGTH = 4 + len(_MARK) + 2 * _DIGEST
_HEAD = _LENGTH.to_bytes(4, "big") + _MARK


def settings_digest(options: argparse.Namespace, ignored: Collection[str]) -> bytes:
    """Of the options' values. One that names a file changes with that file."""
    values = {name: getattr(options, name, None) for name in options.flags if name not in ignored}
    for name in values.keys() & INPUT_OPTIONS:
        if (value := values[name]) and (place := Path(value)).exists():
            # Not by content: checkpoints and captures run to gigabytes.
            stats = [file.stat() for file in [place, *sorted(place.rglob("*"))] if file.is_file()]
            values[name] = [(each.st_size, each.st_mtime_ns) for each in stats]
    chosen = sorted((name, repr(value)) for name, value in values.items() if value is not None)
    return _digest(BUNDLED, ascii(chosen).encode())


def origin(photo: Path, settings: bytes) -> bytes:
    return _digest(photo, settings)


def stamp(clip: Path, made_from: bytes) -> None:
    note = _HEAD + made_from + _digest(clip, made_from)
    with clip.open("ab") as file:
        file.write(note)


def stamped_origin(clip: Path) -> bytes | None:
    """None for a file that is not ours, or has been edited."""
    if not clip.is_file() or (length := clip.stat().st_size - _LENGTH) < 0:
        return None
    with clip.open("rb") as file:
        file.seek(length)
        head, made_from, digest = file.read(len(_HEAD)), file.read(_DIGEST), file.read()
    return made_from if head == _HEAD and digest == _digest(clip, made_from, length) else None


def _digest(file: Path, salt: bytes, length: int | None = None) -> bytes:
    """Of the file, or of its first bytes."""
    digest, left = hashlib.sha256(salt), file.stat().st_size if length is None else length
    with file.open("rb") as stream:
        while block := stream.read(min(left, 1 << 20)):
            digest.update(block)
            left -= len(block)
    return digest.digest()
