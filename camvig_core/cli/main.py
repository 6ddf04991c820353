"""The `camvig` command: its subcommands, and how it stops."""

import argparse
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from ..errors import CamViGError
from ..memory import is_out_of_memory
from . import evaluate, generate

REFUSED, INTERRUPTED = 2, 130
COMMANDS = {
    "generate": (generate, "make a video from a photo"),
    "eval": (evaluate, "measure whether a video's camera obeyed"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status. Whatever stops a command is told in one line on stderr."""
    try:
        with _as_a_command():
            options = _parser().parse_args(arguments)
            options.run(options)
        return 0
    except KeyboardInterrupt:
        _tell("Stopped.")
        return INTERRUPTED
    except CamViGError as error:
        _tell(error)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        _tell("Out of memory. Ask for a smaller --size, or, on a GPU, use --device cpu.")
    return REFUSED


def _tell(message: object, *_: object) -> None:
    print("camvig:", *str(message).split(), file=sys.stderr)


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Warnings take one line, and `kill` unwinds like Ctrl-C, so that drafts are removed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _tell  # type: ignore[assignment]
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CamViGError(f"{message}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="camvig", description="One photo and a 3D camera path in, a video out.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for name, (command, summary) in COMMANDS.items():
        options = commands.add_parser(name, help=summary)
        options.set_defaults(run=command.run)
        command.add_options(options)
    return parser
