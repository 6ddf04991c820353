"""The argument parser and the signal handling that `camvig` and `camvig-train` share."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# `kill` sends SIGTERM. A terminal that closes sends SIGHUP, or SIGBREAK on Windows.
_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


class Parser(argparse.ArgumentParser):
    """A parser that refuses an empty value, and a flag that is given twice.

    Its result has two more attributes. `flags` maps each setting of the chosen subcommand to its
    flag, and `given` is the set of the settings that the user named.
    """

    def __init__(self, *arguments: Any, **keys: Any) -> None:
        super().__init__(*arguments, **keys)
        self.register("action", None, _Once)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:  # type: ignore[override]
        self.given: set[argparse.Action] = set()
        options, rest = super().parse_known_args(args, namespace)
        own = {
            it.dest: max(it.option_strings, key=len) for it in self._actions if it.option_strings
        }
        options.flags = own | getattr(options, "flags", {})
        # Switches and repeatable flags count as given when they have a value.
        others = (it for it in self._actions if it.option_strings and not isinstance(it, _Once))
        switched = {it for it in others if getattr(options, it.dest, None)}
        options.given = {it.dest for it in self.given | switched} | getattr(options, "given", set())
        return options, rest


class _Once(argparse.Action):
    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        if self in parser.given:
            parser.error(f"{flag} is given twice, and takes one value")
        if flag and value == "":  # as from a shell variable that was never set
            parser.error(f"{flag} is empty")
        parser.given.add(self)
        setattr(options, self.dest, value)


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """Turn `kill` and a closed terminal into `KeyboardInterrupt`, so that drafts are removed.

    A signal that is being ignored, as under nohup, stays ignored.
    """
    before = {stop: signal.getsignal(stop) for stop in _STOPS}
    heeded = [stop for stop in _STOPS if before[stop] != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        # A terminal and its shell each send a hang-up, and the second would cut the tidying short.
        for stop in heeded:
            signal.signal(stop, lambda *_: None)
        raise KeyboardInterrupt

    try:
        for stop in heeded:
            signal.signal(stop, interrupt)
        yield
    finally:
        for stop in heeded:
            signal.signal(stop, before[stop])
