"""Telling a caller how far long work has come. The caller may raise, to cancel it."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Takes the steps done, and the total."""
CancelCheck = Callable[[], None]
"""Called between the parts of one long step."""


def ignore(*_: object) -> None:
    """For a caller who does not listen."""


class Steps:
    """Several jobs, one after another, on one bar."""

    _PARTS = 1000

    def __init__(self, progress: Progress | None, total: int) -> None:
        self._progress, self._total = progress or ignore, total * self._PARTS
        self._begun = self._done = 0

    def next(self, size: int = 1) -> Progress:
        """The progress of a job that is `size` of the total."""
        start, span = self._begun, size * self._PARTS
        self._begun += span

        def report(done: int, total: int) -> None:
            self._done = start + span * done // total
            self.check_cancelled()

        report(0, 1)
        return report

    def check_cancelled(self) -> None:
        self._progress(self._done, self._total)
