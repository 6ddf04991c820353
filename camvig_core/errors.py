"""What CamViG tells its users when something is wrong: refusals and warnings."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from string import Formatter

_COLLECTED: ContextVar[list[str]] = ContextVar("warnings")


class CamViGError(ValueError):
    """A refusal of the user's input. Its message is one line: the cause and, if known, the fix.

    `remedies` are alternative fixes. Each is a constant phrase in which `{crop}` stands for a
    setting by its Python name. `setting` is the Python name of the setting whose value is at
    fault, if there is one. The command turns these names into flags, and a node into widgets.
    """

    def __init__(self, cause: str, *remedies: str, setting: str | None = None) -> None:
        self.cause, self.remedies, self.setting = cause, remedies, setting
        names = {name: f"`{name}`" for remedy in remedies for name in _settings(remedy)}
        super().__init__(self.worded(names))

    def worded(self, names: Mapping[str, str]) -> str:
        """Return the message with `names` for the settings, less remedies that need any other."""
        usable = [each.format_map(names) for each in self.remedies if _settings(each) <= {*names}]
        advice = ", or ".join(usable)
        return f"{self.cause} {advice[0].upper()}{advice[1:]}." if advice else self.cause


@contextmanager
def checking(setting: str) -> Iterator[None]:
    """Mark `setting` as the one at fault in any refusal that the block raises."""
    try:
        yield
    except CamViGError as error:
        error.setting = setting
        raise


def warn(message: str) -> None:
    """Tell the user, in a sentence or two, that the result is not all that they asked for.

    Python callers get a `UserWarning`, the command prints it, and a node shows it.
    """
    if (collected := _COLLECTED.get(None)) is None:
        warnings.warn(message, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather the block's `warn` messages in a list, each once, in place of issuing them.

    Unlike `warnings.catch_warnings`, this is safe while other threads run.
    """
    collected: list[str] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def _settings(remedy: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(remedy) if name}
