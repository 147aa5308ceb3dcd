"""The model that `auto` fits: what each edit adds to each input's error, and how it scales each loop's iterations.

Iterations multiply. Errors add up, or else their squares do, as with an RMS measure: whichever fits the leader better.
Both are measured as the difference that an edit makes to the leader, so the model is right near the leader, where it is
used. What has not been measured is filled in from the same ladder.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from looppunch.driver.profile.model import Profile
from looppunch.driver.search.evaluator import Outcome, Variant
from looppunch.driver.search.rule import Array
from looppunch.driver.search.space import Ladder, form_of
from looppunch.rewriter.transforms.spec import Perforation

LEAST_WEIGHT = 1e-6  # of a loop that only holds others, so that an edit's overhead can be charged to it
LEAST_WORK = 1e-4
POWERS = (1, 2)


@dataclass(frozen=True)
class Estimate:
    """`errors` is what the edit adds to each input's error, or to its square. `kept` is by watched loop."""

    edit: Perforation
    errors: Array
    kept: Array


@dataclass(frozen=True)
class _Sample:
    without: float
    with_it: float
    kept: Array
    leader: Variant  # on top of which it was measured

    def added(self, power: int) -> float:
        """A fall in error is taken for luck."""
        return max(0, self.with_it**power - self.without**power) if math.isfinite(self.with_it) else math.inf


class Effects:
    """`origin` is the share of each loop's iterations that runs with no edit but the pinned ones.

    `power` is that of the errors which add up.
    """

    def __init__(self, profile: Profile, inputs: int, origin: Mapping[str, float]) -> None:
        self.power = 1
        self._profile, self._inputs = profile, inputs
        self._place = {loop: place for place, loop in enumerate(profile.watched)}
        own = np.array([profile.loops[loop].own for loop in profile.watched])
        self.weights: Array = np.maximum(own * self.vector(origin), LEAST_WEIGHT)
        self.rest = max(LEAST_WORK, 1 - own.sum())  # the work outside every watched loop
        self._samples: defaultdict[Perforation, dict[int, _Sample]] = defaultdict(dict)
        self._overheads: dict[Hashable, float] = {}  # by form, as a share of its loop's own work

    def vector(self, kept: Mapping[str, float]) -> Array:
        return np.array([kept.get(loop, 1.0) for loop in self._profile.watched])

    def add(self, edit: Perforation, given: int, leader: Variant, without: Outcome, with_it: Outcome) -> None:
        """Record the difference that an edit made on one input."""
        before, after = self.vector(without.kept), self.vector(with_it.kept)
        kept = self.vector(self._profile.predict([edit]))
        if math.isfinite(with_it.error + without.error):
            np.divide(after, before, out=kept, where=before > 0)
        self._samples[edit][given] = _Sample(without.error, with_it.error, kept, leader)

    def fit(self, variant: Variant, errors: Array, origin: Array) -> None:
        """Choose the power with which a variant's edits best add up to its errors, where all of them were tried."""
        samples = [self._samples[edit] for edit in variant]
        inputs = [given for given in range(self._inputs) if all(given in each for each in samples)]

        def misfit(power: int) -> float:
            sums = (origin[given] ** power + sum(each[given].added(power) for each in samples) for given in inputs)
            return float(sum(abs(total ** (1 / power) - errors[g]) for g, total in zip(inputs, sums, strict=True)))

        self.power = min(POWERS, key=misfit) if len(variant) > 1 and inputs else self.power

    def is_measured(self, edit: Perforation, given: int, leader: Variant | None = None) -> bool:
        """Return whether an edit has been tried on an input; with `leader`, on top of that one."""
        sample = self._samples[edit].get(given)
        return sample is not None and leader in (None, sample.leader)

    def worst(self, edit: Perforation) -> tuple[float, int] | None:
        """Return the most error that an edit would cause alone, and on which input; None if it was never tried."""
        samples = self._samples[edit].items()
        return max(((sample.added(self.power) ** (1 / self.power), given) for given, sample in samples), default=None)

    def estimates(self, ladder: Ladder) -> list[Estimate]:
        """Return those of the rungs up to the highest that was measured, but for any beside one that fails."""
        found: list[Estimate] = []
        below, errors, kept = -1, np.zeros(self._inputs), np.ones(len(self.weights))
        has_failed = False
        for rung, edit in enumerate(ladder.rungs):
            if not (samples := self._samples[edit]):
                continue
            known = [sample.added(self.power) for sample in samples.values()]
            if math.inf in known:
                has_failed = True
                continue
            new_errors = np.maximum(errors, np.mean(known))
            new_errors[list(samples)] = known
            new_kept = np.mean([sample.kept for sample in samples.values()], axis=0)
            low, high = ladder.kept[below] if below >= 0 else 1, ladder.kept[rung]
            for between in range(rung if has_failed else below + 1, rung + 1):
                by_error = (math.log(low / ladder.kept[between]) / math.log(low / high)) ** self.power
                by_work = (low - ladder.kept[between]) / (low - high)
                guess = errors + by_error * (new_errors - errors), kept + by_work * (new_kept - kept)
                found.append(self._charged(ladder.rungs[between], *guess))
            below, errors, kept = rung, new_errors, new_kept
        return found

    def work(self, estimates: Iterable[Estimate]) -> float:
        """Return the share of the original's work that is left with these edits."""
        return float(self.rest + self.left(estimates).sum())

    def left(self, estimates: Iterable[Estimate]) -> Array:
        """Return the part of that which is each watched loop's own."""
        return np.asarray(np.prod([self.weights, *(each.kept for each in estimates)], axis=0))

    def is_counted(self, edit: Perforation) -> bool:
        return form_of(edit) in self._overheads

    def charge(self, edit: Perforation, others: Sequence[Estimate], shortfall: float) -> None:
        """Record that beside these others an edit, and so its whole form, saves so much less than iterations say."""
        place = self._place.get(edit.target)
        entered = LEAST_WEIGHT if place is None else self.left(others)[place]
        self._overheads[form_of(edit)] = self._overheads.get(form_of(edit), 0) + shortfall / max(entered, 1e-12)

    def _charged(self, edit: Perforation, errors: Array, kept: Array) -> Estimate:
        if edit.target in self._place:
            kept[self._place[edit.target]] += self._overheads.get(form_of(edit), 0)
        return Estimate(edit, errors, kept)
