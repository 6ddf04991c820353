"""Atomic writes: an output appears whole, or the old one stays as it was."""

import os
import re
import secrets
import shutil
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """Yield a path at which to write a file or make a new folder; on success it becomes `target`.

    The path has the target's name, so writers that go by extension work. After an error, a full
    disk or Ctrl-C, an existing target is as it was. Missing parent folders are made.
    """
    target = Path(target).resolve()  # follow a link, as a plain write would
    # The draft lies beside the target, because a rename is only atomic within one file system.
    with scratch_in(target.parent, target.name) as scratch:
        draft = scratch / target.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # some file systems report a full disk only now
            if target.is_file():
                shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def scratch_in(home: Path, name: str) -> Iterator[Path]:
    """Yield a hidden folder for drafts of `name`, and remove any that a killed process left."""
    home.mkdir(parents=True, exist_ok=True)
    # A process id means something only on its own machine.
    prefix = f".partial-{zlib.crc32(os.fsencode(f'{socket.gethostname()}/{name}')):08x}"
    for left in home.glob(f"{prefix}-*"):
        owner = re.fullmatch(rf"{prefix}-(\d{{1,9}})-\w+", left.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(left, ignore_errors=True)
    scratch = home / f"{prefix}-{os.getpid()}-{secrets.token_hex(4)}"
    try:
        # We avoid tempfile: on Windows, files from its folders stay private when moved out.
        scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source to its target. If one fails, undo the others."""
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
