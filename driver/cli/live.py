"""Progress on stderr: a live bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from looppunch.driver.base.progress import Progress
from looppunch.driver.report.text import printable

if TYPE_CHECKING:
    import rich.progress

LOG_EVERY = 10


class Logged(Progress):
    """Each kind of stage is announced once, and after that at most one line comes every LOG_EVERY seconds."""

    def __init__(self) -> None:
        self._kinds: set[str] = set()
        self._last = time.monotonic()
        self._title, self._done, self._total = "", 0, 0

    def stage(self, title: str, total: int | None = None) -> None:
        self._title, self._done, self._total = title, 0, total or 0
        kind = title.partition(" (")[0]
        if kind not in self._kinds or time.monotonic() - self._last > LOG_EVERY:
            self._kinds.add(kind)
            self.say(title)

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._last > LOG_EVERY:
            self.say(f"{self._title}: {self._done}" + (f" of {self._total}" if self._total else " done"))

    def say(self, message: str) -> None:
        self._last = time.monotonic()
        print(printable(message), file=sys.stderr, flush=True)


class Bar(Progress):
    def __init__(self, display: "rich.progress.Progress") -> None:
        self._display = display
        self._task = display.add_task("Starting", total=None)

    def stage(self, title: str, total: int | None = None) -> None:
        task = self._display.tasks[0]
        task.total, task.completed, task.finished_time = total if total != 1 else None, 0, None
        self._display.update(self._task, description=printable(title))

    def advance(self) -> None:
        self._display.tasks[0].completed += 1

    def say(self, message: str) -> None:
        self._display.console.print(printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def live_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Logged()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(16),
        progress.TaskProgressColumn("{task.completed:.0f}/{task.total:.0f}", markup=False),
        progress.TimeElapsedColumn(),
    )
    # Few refreshes: drawing competes with the runs that are being timed.
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2, redirect_stdout=False
    ) as display:
        yield Bar(display)
