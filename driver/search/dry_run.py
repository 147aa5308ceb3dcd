"""A dry run of the paper's greedy search, to learn whether the real one could beat what `auto` has found.

It costs screening alone: the count of work stands in for every timing, and every variant is taken to be clean.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.driver.search.criticality import screened_pairs
from looppunch.driver.search.evaluator import Evaluator, Oracle, Screened, Variant
from looppunch.driver.search.method import greedy
from looppunch.rewriter.transforms.spec import Perforation


def greedy_rival(evaluator: Evaluator, profile: Profile, singles: Sequence[Perforation], found: Variant) -> Variant:
    """Return greedy's variant if it promises more than `found`, and else no edits.

    The two are compared by their counts of work, and by real instructions, since only those show what repairs cost.
    One edit that costs more than it saves can hide the others' gain, so a variant that loses is tried without each.
    """
    dry_run = _DryRun(evaluator, profile)
    other = greedy(dry_run, screened_pairs(dry_run, _worth_adding(evaluator, profile, singles)))
    if not other:
        return other
    margin, real_ours = SETTINGS.worth_changing if found else 1, evaluator.instructions([found])[0]
    ours = max(profile.work(evaluator.screen([found])[0].kept) if found else 1, real_ours or 0)

    def best_of(variants: Sequence[Variant]) -> Variant:
        screened = zip(variants, evaluator.screen(variants), strict=True)
        hopeful = [each for each, seen in screened if seen.within and profile.work(seen.kept) * margin < ours]
        counts = {each: count or 0 for each, count in zip(hopeful, evaluator.instructions(hopeful), strict=True)}
        winners = (each for each in hopeful if counts[each] * margin < (real_ours or math.inf))
        return min(winners, key=counts.__getitem__, default=frozenset())

    return best_of([other]) or best_of([other - {each} for each in sorted(other, key=str) if len(other) > 1])


def _worth_adding(evaluator: Evaluator, profile: Profile, singles: Sequence[Perforation]) -> list[Perforation]:
    """Return the singles that fit the bound and earn an edit. A loop's rates are tried in turn, until one fails."""

    def earns_an_edit(kept: Mapping[str, float]) -> bool:
        return -math.log(profile.work(kept)) > evaluator.edit_price

    waiting: dict[str, list[Perforation]] = {}
    for each in sorted(singles, key=lambda each: -each.kept_share(profile.loops[each.target].trips)):
        if earns_an_edit(profile.predict([each])):
            waiting.setdefault(each.target, []).append(each)
    passed = set()
    while batch := [rates.pop(0) for rates in waiting.values() if rates]:
        for each, seen in zip(batch, evaluator.screen([frozenset({each}) for each in batch]), strict=True):
            if not seen.within:
                del waiting[each.target]
            elif earns_an_edit(seen.kept):
                passed.add(each)
    return [each for each in singles if each in passed]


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
