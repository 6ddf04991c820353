"""Progress callbacks for long work. A callback may raise an exception to cancel the work."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of steps done, and the total."""
CancelCheck = Callable[[], None]
"""Called often during a long step, so that it can raise to cancel."""


def ignore(*_: object) -> None:
    """Do nothing. This is the default for both kinds of callback."""


class Steps:
    """Reports several consecutive jobs on one progress bar."""

    _PARTS = 1000

    def __init__(self, progress: Progress | None, total: int) -> None:
        self._progress, self._total = progress or ignore, total * self._PARTS
        self._allotted = self._done = 0

    def next(self, size: int = 1) -> Progress:
        """Start the next job, which takes `size` of the bar's total, and return its callback."""
        start, span = self._allotted, size * self._PARTS
        self._allotted += span

        def report(done: int, total: int) -> None:
            self._done = start + span * done // total
            self.check_cancelled()

        report(0, 1)
        return report

    def check_cancelled(self) -> None:
        """Report the current progress again, which gives the callback a chance to raise."""
        self._progress(self._done, self._total)
