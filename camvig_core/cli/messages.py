"""Printing results, warnings and refusals: one line each, above any progress bar."""

import argparse
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TextIO

from ..errors import CamViGError


def say(options: argparse.Namespace, message: str) -> None:
    if not options.quiet:
        tell(message)


def tell(message: str) -> None:
    """Print a result. The work goes on if the reader has left, as `head` does."""
    try:
        _write(message, sys.stdout)
    except BrokenPipeError:
        # Otherwise Python would flush the rest as it exits, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(message: str) -> None:
    """Print a warning or a refusal, as one line on stderr."""
    with suppress(OSError):  # the terminal may have closed
        _write(" ".join(["camvig:", *message.split()]), sys.stderr)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Print each of the block's warnings once, as a plain line."""
    once = cache(complain)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: once(str(message))  # type: ignore[assignment]
        yield


@contextmanager
def refusing_when_out_of_memory() -> Iterator[None]:
    from ..memory import is_out_of_memory  # imported late, to keep --help quick

    try:
        yield
    except Exception as error:
        if isinstance(error, CamViGError) or not is_out_of_memory(error):
            raise
        remedies = "ask for a smaller {size}", "on a GPU use {device} cpu"
        raise CamViGError("Out of memory.", *remedies) from None


def _write(line: str, stream: TextIO) -> None:
    # A file's name may hold characters that the terminal's encoding lacks.
    encoding = stream.encoding or "utf-8"
    line = line.encode(encoding, "backslashreplace").decode(encoding)
    if bars := sys.modules.get("tqdm"):  # it is slow to import, and without it there is no bar
        bars.tqdm.write(line, stream)
    else:
        print(line, file=stream)
    stream.flush()
