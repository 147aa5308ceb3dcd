"""A rehearsal of the paper's greedy search, to learn whether running it could beat what `auto` has found.

It costs screening alone: the count of work stands in for every timing, and every variant is taken to be clean.
"""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.measuring.timing import Speed
from looppunch.driver.profiling.profile import Profile
from looppunch.driver.search.criticality import hopeful_pairs
from looppunch.driver.search.evaluator import Action, Evaluator, Oracle, Screened, Variant
from looppunch.driver.search.method import greedy
from looppunch.rewriter.spec import Perforation

WORTH_RUNNING = 1.04


def could_win(evaluator: Evaluator, profile: Profile, singles: Sequence[Perforation], found: Variant) -> bool:
    """Counts are compared with counts, since gains in time are smaller. Repairs show only in real instructions."""
    rehearsal = _Rehearsal(evaluator, profile)
    rival = greedy(rehearsal, hopeful_pairs(rehearsal, singles))
    if not rival or not found:
        return bool(rival)
    theirs, ours = (profile.work(seen.kept) for seen in evaluator.screen([rival, found]))
    return WORTH_RUNNING * theirs < ours or WORTH_RUNNING * theirs < (evaluator.instructions([found])[0] or 0)


class _Rehearsal:
    def __init__(self, real: Oracle, profile: Profile) -> None:
        self._real, self._profile = real, profile
        self.bound, self.worst, self.min_gain = real.bound, real.worst, real.min_gain
        self.width, self.hosts = real.width, real.hosts

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        return [replace(seen, work=self._profile.work(seen.kept)) for seen in self._real.screen(variants)]

    def build(self, variants: Sequence[Variant]) -> None:
        """A rehearsal builds nothing."""

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        return [Speed.exact(1 / seen.work) if seen.within and seen.work else None for seen in self.screen(variants)]

    def is_clean(self, variant: Variant) -> bool:
        return True

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        return [True] * len(variants)

    def milestone(self, variant: Variant) -> None:
        """Nothing that a rehearsal finds is worth confirming."""

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        """Its steps are not the search's."""
