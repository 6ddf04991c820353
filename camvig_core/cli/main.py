"""The `camvig` command: its subcommands, and how it stops."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from ..errors import CamViGError
from ..memory import is_out_of_memory
from . import evaluate, generate
from .conduct import Parser, stopping_like_ctrl_c

REFUSED, INTERRUPTED = 2, 130
COMMANDS = {
    "generate": (generate, "make a video from a photo"),
    "eval": (evaluate, "measure whether a video's camera obeyed"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status. Whatever stops a command is told in one line on stderr."""
    flags: dict[str, str] = {}
    try:
        with stopping_like_ctrl_c(), warnings.catch_warnings():
            warnings.showwarning = _tell  # type: ignore[assignment]
            options = _parser().parse_args(arguments)
            flags = options.flags
            options.run(options)
        return 0
    except KeyboardInterrupt:
        _tell("Stopped.")
        return INTERRUPTED
    except CamViGError as error:
        _tell(error.worded(flags))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        remedies = "ask for a smaller {size}", "on a GPU use {device} cpu"
        _tell(CamViGError("Out of memory.", *remedies).worded(flags))
    return REFUSED


def _tell(message: object, *_: object) -> None:
    with suppress(OSError):  # the terminal may have closed
        print("camvig:", *str(message).split(), file=sys.stderr)


class _Parser(Parser):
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
