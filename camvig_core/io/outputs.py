"""Refusing an output that cannot be written, in one line that names the user's path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CamViGError


@contextmanager
def writing(file: str | Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn an `OSError` in the block, or one of a library's `errors`, into a refusal."""
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except caught as error:
        reason = getattr(error, "strerror", None) or error
        raise CamViGError(f"Cannot write {file}: {reason}.") from None


def check_writable(file: Path, as_folder: bool = False) -> None:
    """Refuse a path at which a file, or a folder, could not be made."""
    with writing(file):
        if file.exists() and file.is_dir() != as_folder:
            other = "file" if as_folder else "folder"
            raise CamViGError(f"Cannot write {file}: a {other} has that name.")
        home = file if file.is_dir() else next(filter(Path.exists, file.absolute().parents), file)
        if not (home.is_dir() and os.access(home, os.W_OK)):
            raise CamViGError(f"Cannot write {file}: {home} is not a folder that you can write to.")
