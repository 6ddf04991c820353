"""What the command says: one line at a time, above any progress bar."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from ..errors import CamViGError
from ..memory import is_out_of_memory


def say(options: argparse.Namespace, message: str) -> None:
    if not options.quiet:
        tell(message)


def tell(message: str) -> None:
    """A reader that has left, as `head` does, stops no work."""
    try:
        tqdm.write(_printable(message))
        sys.stdout.flush()
    except BrokenPipeError:
        # Or Python would flush the rest as it exits, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(message: object, *_: object) -> None:
    with suppress(OSError):  # the terminal may have closed
        tqdm.write(" ".join(["camvig:", *_printable(str(message)).split()]), sys.stderr)


@contextmanager
def refusing_when_out_of_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, CamViGError) or not is_out_of_memory(error):
            raise
        remedies = "ask for a smaller {size}", "on a GPU use {device} cpu"
        raise CamViGError("Out of memory.", *remedies) from None


def _printable(message: str) -> str:
    """A file's name may hold what the terminal's encoding cannot."""
    encoding = sys.stdout.encoding or "utf-8"
    return message.encode(encoding, "backslashreplace").decode(encoding)
