"""The `camvig` command's entry point. It imports a subcommand only once the flags are parsed."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..errors import CamViGError
from . import flags
from .conduct import Parser, stopping_like_ctrl_c
from .flag_values import check_names
from .messages import complain, printing_warnings, refusing_when_out_of_memory

REFUSED, INTERRUPTED = 2, 130
COMMANDS = {
    "generate": ("generate", flags.add_generate, "make a video from a photo or a scene"),
    "scene": ("scene", flags.add_scene, "build a scene to draw from, to repaint or to export"),
    "eval": ("evaluate", flags.add_evaluate, "measure whether a video's camera obeyed"),
}
"""Each subcommand's module, the function that adds its flags, and its summary."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Whatever stops it is one line on stderr."""
    options = argparse.Namespace(flags={}, given=set())
    try:
        with stopping_like_ctrl_c():
            check_names(options := _parser().parse_args(arguments))
            with printing_warnings(), refusing_when_out_of_memory():
                options.run(options)
        return 0
    except KeyboardInterrupt:
        complain("Stopped.")
        return INTERRUPTED
    except CamViGError as error:
        complain(_worded(error, options))
    return REFUSED


def program() -> int:
    """Run `main` as a process that ends without taking torch apart, which takes 0.1 s."""
    status = None

    @atexit.register  # before any library's handler, so that it runs after them
    def leave() -> None:
        if status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status)

    return (status := main())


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
    parser.add_argument("--version", action="version", version=f"camvig {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, add_flags, summary) in COMMANDS.items():
        add_flags(command := commands.add_parser(name, help=summary))
        command.set_defaults(run=partial(_run, module))
    return parser


def _run(module: str, options: argparse.Namespace) -> None:
    with _without_collection() if "torch" not in sys.modules else nullcontext():
        command = import_module(f".{module}", __package__)
    command.run(options)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Keep the garbage collector off all that the block makes, now and until the process ends.

    Scanning the objects of torch and SciPy takes a third of the time to start and to exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
