"""A dry run of the paper's greedy search, to learn whether the real one could beat what `auto` has found.

It costs screening alone: the count of work stands in for every timing, and every variant is taken to be clean.
"""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.driver.search.criticality import screened_pairs
from looppunch.driver.search.evaluator import Evaluator, Oracle, Screened, Variant
from looppunch.driver.search.method import greedy
from looppunch.rewriter.transforms.spec import Perforation


def greedy_could_win(evaluator: Evaluator, profile: Profile, singles: Sequence[Perforation], found: Variant) -> bool:
    """Compare the two by their counts of work, and by real instructions, since only those show what repairs cost."""
    dry_run = _DryRun(evaluator, profile)
    other = greedy(dry_run, screened_pairs(dry_run, singles))
    if not other or not found:
        return bool(other)
    theirs, ours = (profile.work(seen.kept) for seen in evaluator.screen([other, found]))
    theirs *= SETTINGS.worth_changing
    return theirs < ours or theirs < (evaluator.instructions([found])[0] or 0)


class _DryRun(Oracle):
    def __init__(self, real: Oracle, profile: Profile) -> None:
        self._real, self._profile = real, profile
        self.bound, self.worst, self.min_gain = real.bound, real.worst, real.min_gain
        self.width = real.width

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        return [replace(seen, work=self._profile.work(seen.kept)) for seen in self._real.screen(variants)]

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        return [Speed.exact(1 / seen.work) if seen.within and seen.work else None for seen in self.screen(variants)]

    def is_clean(self, variant: Variant) -> bool:
        return True
