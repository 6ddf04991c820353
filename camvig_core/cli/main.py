"""The `camvig` command: its subcommands, and how it stops."""

import argparse
import warnings
from collections.abc import Sequence
from typing import NoReturn

from ..errors import CamViGError
from . import evaluate, generate, scene
from .conduct import Parser, stopping_like_ctrl_c
from .messages import complain, refusing_when_out_of_memory

REFUSED, INTERRUPTED = 2, 130
COMMANDS = {
    "generate": (generate, "make a video from a photo or a scene"),
    "scene": (scene, "build a scene to draw many moves from, to repaint or to export"),
    "eval": (evaluate, "measure whether a video's camera obeyed"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status. Whatever stops a command is told in one line on stderr."""
    options = argparse.Namespace(flags={}, given=set())
    try:
        with stopping_like_ctrl_c(), warnings.catch_warnings(), refusing_when_out_of_memory():
            warnings.showwarning = complain  # type: ignore[assignment]
            options = _parser().parse_args(arguments)
            options.run(options)
        return 0
    except KeyboardInterrupt:
        complain("Stopped.")
        return INTERRUPTED
    except CamViGError as error:
        complain(_worded(error, options))
    return REFUSED


def _worded(error: CamViGError, options: argparse.Namespace) -> str:
    """Return the refusal's message with flags for settings, and name the flag at fault."""
    message = error.worded(options.flags)
    flag = options.flags.get(error.setting) if error.setting in options.given else None
    return f"{message} Check {flag}." if flag and flag not in message else message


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
