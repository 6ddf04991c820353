"""The stamp at the end of a folder run's clip, which says what the clip was made from.

It is an mp4 `free` box, which players skip. It holds the origin, which is a digest of the photo
and the settings, and a digest of the clip itself, which shows whether it was edited since.
"""

import argparse
import hashlib
from collections.abc import Collection
from pathlib import Path

from .. import __version__
from ..io.photo import reading
from .files import files_by_option

_WEIGHTS = Path(__file__).parents[1] / "weights"
_DIGEST = hashlib.sha256().digest_size
_MARK = b"freeCamViG clip 1"
_LENGTH = 4 + len(_MARK) + 2 * _DIGEST
_HEAD = _LENGTH.to_bytes(4, "big") + _MARK


def settings_digest(options: argparse.Namespace, ignored: Collection[str]) -> bytes:
    """Return a digest of our version and weights, the options, and the files that they name."""
    values = {name: getattr(options, name, None) for name in options.flags if name not in ignored}
    named = {name: files for name, files in files_by_option(options).items() if name in values}
    for name, files in (named | {"weights": sorted(_WEIGHTS.glob("*.safetensors"))}).items():
        with reading("file", values.get(name) or _WEIGHTS):
            # A model from Hugging Face has no file here, and is known by its name.
            contents = [_digest(file, b"") for file in files if file.is_file()]
        values[name] = contents or values.get(name)
    chosen = sorted((name, repr(value)) for name, value in values.items() if value is not None)
    return hashlib.sha256(ascii([__version__, chosen]).encode()).digest()


def origin(photo: Path, settings: bytes) -> bytes:
    return _digest(photo, settings)


def stamp(clip: Path, made_from: bytes) -> None:
    note = _HEAD + made_from + _digest(clip, made_from)
    with clip.open("ab") as file:
        file.write(note)


def stamped_origin(clip: Path) -> bytes | None:
    """Return the origin in a clip's stamp, or None if the file is not ours or was edited."""
    if not clip.is_file() or (length := clip.stat().st_size - _LENGTH) < 0:
        return None
    with clip.open("rb") as file:
        file.seek(length)
        head, made_from, digest = file.read(len(_HEAD)), file.read(_DIGEST), file.read()
    return made_from if head == _HEAD and digest == _digest(clip, made_from, length) else None


def _digest(file: Path, salt: bytes, length: int | None = None) -> bytes:
    """Hash `salt` and then the file, or only its first `length` bytes."""
    digest, left = hashlib.sha256(salt), file.stat().st_size if length is None else length
    with file.open("rb") as stream:
        while block := stream.read(min(left, 1 << 20)):
            digest.update(block)
            left -= len(block)
    return digest.digest()
