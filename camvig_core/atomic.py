"""Writing that either finishes or leaves no trace."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """Yield a path at which to write a file or make a folder; on success it becomes `target`.

    The path has the target's name, so writers that go by extension work. After an error, a full
    disk or Ctrl-C, an existing target is as it was. Missing parent folders are made.
    """
    target = Path(target).resolve()  # through a link, as a plain write would go
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is only atomic within one file system.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_dir() and target.is_dir():
            _swap_folder(draft, target, Path(tempfile.mkdtemp(dir=scratch), "old"))
            return
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # some file systems report a full disk only now
            if target.is_file():
                shutil.copymode(target, draft)
        draft.replace(target)


def _swap_folder(draft: Path, target: Path, aside: Path) -> None:
    """No portable rename replaces a folder that has files, so the old one steps aside first."""
    try:
        target.rename(aside)
        draft.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)
