"""The one error that users are meant to read."""

from collections.abc import Mapping
from string import Formatter


class CamViGError(ValueError):
    """Input that we refuse. The message is one line that names the cause and, if known, the fix.

    `remedies` are alternative fixes, as constant phrases in which `{crop}` stands for a setting by
    its Python name, so that the command can name its flag and a node its widget.
    """

    def __init__(self, cause: str, *remedies: str) -> None:
        self.cause, self.remedies = cause, remedies
        names = {name: f"`{name}`" for remedy in remedies for name in _settings(remedy)}
        super().__init__(self.worded(names))

    def worded(self, names: Mapping[str, str]) -> str:
        """The message with these names for settings. A remedy that needs another is left out."""
        usable = [each.format_map(names) for each in self.remedies if _settings(each) <= {*names}]
        advice = ", or ".join(usable)
        return f"{self.cause} {advice[0].upper()}{advice[1:]}." if advice else self.cause

    def rejects(self, value: object) -> bool:
        """Whether this number is the one at fault, so that a front end can say where it was set."""
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.cause.endswith((f"not {value:g}.", f"not {value}."))


def _settings(remedy: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(remedy) if name}
