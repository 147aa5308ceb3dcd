"""How much room a variant must leave under the bound, so that it holds on inputs that the search never saw.

Two things raise the error there. The inputs differ, which shows in the scatter of a variant's errors. And a search
picks the variants that were lucky on its few inputs, which matters where any small edit moves every error at random.
"""

import math
import statistics

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Screened


class Margin:
    """Scatters and noises are standard deviations over the inputs, relative to the error."""

    def __init__(self, bound: float) -> None:
        self._telling = SETTINGS.telling_error * bound
        self._scatters: list[float] = []
        self._noises: list[float] = []

    def note_step(self, seen: Screened) -> None:
        if len(seen.errors) > 1 and seen.error > self._telling:
            self._scatters.append(statistics.stdev(seen.errors) / seen.error)

    def note_try(self, before: Screened, after: Screened) -> None:
        """Record the noise of a small edit. `after` skips all that `before` does, and more."""
        is_comparable = len(after.errors) == len(before.errors) > 1 and before.error > self._telling
        if is_comparable and abs(after.error - before.error) < SETTINGS.small_edit * before.error:
            changes = [new - old for new, old in zip(after.errors, before.errors, strict=True)]
            if min(changes) < 0 or max(changes) > 0:
                self._noises.append(statistics.stdev(changes) / math.sqrt(2) / before.error)

    def above(self, errors: tuple[float, ...]) -> float:
        """Return the room that a variant with these errors must leave above their mean."""
        mean, count = statistics.fmean(errors), len(errors)
        if count == 1:
            return SETTINGS.one_input_margin * mean
        usual = statistics.median(self._scatters[-SETTINGS.recent_steps :] or [0])
        deviation = max(statistics.stdev(errors), mean * usual)  # a few errors can agree by luck
        room = SETTINGS.deviations * deviation * math.sqrt(1 / count + 1 / SETTINGS.unseen_inputs)
        return max(SETTINGS.least_margin * mean, room + self.noise(errors))

    def noise(self, errors: tuple[float, ...]) -> float:
        """Return how far a harmless edit typically moves the mean of these errors."""
        usual = statistics.median(self._noises[-SETTINGS.recent_tries :] or [0])
        return usual * statistics.fmean(errors) / math.sqrt(len(errors)) if errors else 0
