"""How much room a variant must leave under the bound, so that it holds on inputs that the search never saw.

Two things raise the error there. The inputs differ, which shows in the scatter of a variant's errors. And a search
picks the variants that were lucky on its few inputs, which matters where any small edit shakes every error.
"""

import math
import statistics

from looppunch.driver.search.evaluator import Screened

UNSEEN_INPUTS = 3
DEVIATIONS = 1.3
LEAST, WITH_ONE_INPUT = 0.03, 0.1  # of the error
TELLING = 0.2  # of the bound: smaller errors say little about those near it
SMALL_EDIT = 0.25  # of the error
RECENT_STEPS, RECENT_TRIES = 9, 30


class Margin:
    """Scatters and shakes are standard deviations over the inputs, relative to the error."""

    def __init__(self, bound: float) -> None:
        self._telling = TELLING * bound
        self._scatters: list[float] = []
        self._shakes: list[float] = []

    def note_step(self, seen: Screened) -> None:
        if len(seen.errors) > 1 and seen.error > self._telling:
            self._scatters.append(statistics.stdev(seen.errors) / seen.error)

    def note_try(self, before: Screened, after: Screened) -> None:
        """`after` skips all that `before` does, and more."""
        is_comparable = len(after.errors) == len(before.errors) > 1 and before.error > self._telling
        if is_comparable and abs(after.error - before.error) < SMALL_EDIT * before.error:
            changes = [new - old for new, old in zip(after.errors, before.errors, strict=True)]
            if min(changes) < 0 or max(changes) > 0:
                self._shakes.append(statistics.stdev(changes) / math.sqrt(2) / before.error)

    def above(self, errors: tuple[float, ...]) -> float:
        """Errors can agree by luck, so their scatter is taken to be at least the usual one."""
        mean, count = statistics.fmean(errors), len(errors)
        if count == 1:
            return WITH_ONE_INPUT * mean
        deviation = max(statistics.stdev(errors), mean * statistics.median(self._scatters[-RECENT_STEPS:] or [0]))
        return max(LEAST * mean, DEVIATIONS * deviation * math.sqrt(1 / count + 1 / UNSEEN_INPUTS) + self.luck(errors))

    def luck(self, errors: tuple[float, ...]) -> float:
        """How far an edit that does neither good nor harm may well move the mean of these errors."""
        shake = statistics.median(self._shakes[-RECENT_TRIES:] or [0])
        return shake * statistics.fmean(errors) / math.sqrt(len(errors)) if errors else 0
