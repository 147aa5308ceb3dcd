"""Keeps many workers busy by running a second copy of the search ahead of the first.

A build, a timing, a count or a memory check takes as long as many screenings, and usually comes out as expected. The
scout starts each as a guess, assumes the expected answer and goes on. The real search follows, and finds the answers
in the store. When it has been told something else and takes another path, the scout starts again.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

from looppunch.driver.execute.cache import before_work
from looppunch.driver.execute.queue import GUESSED, NEEDED, Task
from looppunch.driver.execute.trace import because
from looppunch.driver.measure.timing import Speed
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.evaluator import RecordingEvaluator

T = TypeVar("T")
Confirm = Callable[[RecordingEvaluator, Variant], None]


class Scout:
    """`search` runs the whole search on an evaluator, and `confirm` gives a variant its last checks there."""

    def __init__(
        self, evaluator: RecordingEvaluator, search: Callable[[RecordingEvaluator], None], confirm: Confirm
    ) -> None:
        self._evaluator, self._search, self._confirm = evaluator, search, confirm
        self._tasks: list[Task] = []
        self._passed: set[Variant] = set()

    def lead(self, variant: Variant) -> None:
        """Start again, unless the scout has already passed this variant, which the search is about to check."""
        if variant in self._passed:
            return
        self.stop()
        queue = self._evaluator.session.queue
        self._passed = passed = set[Variant]()

        def look_ahead() -> None:
            """Search again with the answers that were only assumed, until none is."""
            while True:
                optimist = _Optimist(self._evaluator, self._confirm, passed)
                self._search(optimist)
                for task in optimist.assumed:
                    queue.join(task)
                if not optimist.assumed or any(task.error for task in optimist.assumed):
                    return

        with because("looking ahead"):
            self._tasks = [queue.start(look_ahead, GUESSED)]

    def stop(self) -> None:
        self._evaluator.session.queue.withdraw(self._tasks)


class _NotStored(Exception):
    """A question needs a job that has not run."""


def _refuse() -> None:
    raise _NotStored


class _Optimist(RecordingEvaluator):
    """Waits for screenings alone. It adds to `passed` the variants of which it asks more.

    `assumed` are the tasks that find the answers that it has assumed.
    """

    def __init__(self, real: RecordingEvaluator, confirm: Confirm, passed: set[Variant]) -> None:
        super().__init__(real.measurer, real.criteria, real.deadline)
        self.assumed: list[Task] = []
        self._passed, self._confirm = passed, confirm
        self._stored = self.apart()

    def build(self, variants: Sequence[Variant]) -> None:
        for variant in variants:
            self._ask(variant, lambda other, variant: other.build([variant]), None)

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        expected = [Speed.exact(1 / work) if work else None for work in self._work(variants)]
        return [
            self._ask(variant, lambda other, variant: other.time([variant])[0], speed)
            for variant, speed in zip(variants, expected, strict=True)
        ]

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        return [
            self._ask(variant, lambda other, variant: other.instructions([variant])[0], work)
            for variant, work in zip(variants, self._work(variants), strict=True)
        ]

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        return [self._ask(variant, RecordingEvaluator.is_clean, True) for variant in variants]

    def fails_like(self, variant: Variant, dirty: Variant) -> bool:
        return self._ask(variant, lambda other, variant: other.fails_like(variant, dirty), False)

    def milestone(self, variant: Variant) -> None:
        self._start(lambda other: self._confirm(other, variant))

    def announce(self, combinations: int, loops: int) -> None:
        """The real search tells the user."""

    def _work(self, variants: Sequence[Variant]) -> list[float | None]:
        screened = (self.screen([variant])[0] if variant else None for variant in variants)
        return [1 if not seen else self.original.profile.work(seen.kept) if seen.within else None for seen in screened]

    def _ask(self, variant: Variant, question: Callable[[RecordingEvaluator, Variant], T], expected: T) -> T:
        """Return the stored answer; or else have it found, and return the expected one."""

        def from_store() -> T:
            before_work(_refuse)
            return question(self._stored, variant)

        self._passed.add(variant)
        try:
            return copy_context().run(from_store)
        except _NotStored:
            self.assumed.append(self._start(lambda other: question(other, variant)))
            return expected

    def _start(self, question: Callable[[RecordingEvaluator], object]) -> Task:
        return self.session.queue.start(lambda: question(self.apart()), NEEDED)  # as much as the scout itself is
