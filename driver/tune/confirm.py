"""Chooses the variants that are worth the last checks: memory, the test inputs, and a timing on fresh runs.

Those cost a Valgrind run of every input, so they go to the fastest variant and to a few that are spread along the
front. One that fails, or turns out slower, makes way for the next.
"""

import math
import time
from collections.abc import Iterator

from looppunch.driver.model.result import Search
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.records import Record
from looppunch.driver.tune.verdict import Criteria


class Confirmer:
    """`slowest` is the longest that one confirmation has taken, in seconds."""

    def __init__(self, evaluator: RecordingEvaluator) -> None:
        self.slowest = 0.0
        self._evaluator = evaluator
        self._records, self._criteria = evaluator.records, evaluator.criteria
        self._project = evaluator.session.project

    def milestone(self, variant: Variant) -> None:
        """Confirm a search's best so far if it is well ahead, so that an interrupted tune has a result."""
        ahead = [SETTINGS.confirm_growth * each.speedup for each in self._evaluator.having("ok")]
        if self._records[variant].speedup >= max(ahead, default=SETTINGS.first_confirmation):
            self._confirm(variant)

    def is_promising(self, variant: Variant) -> bool:
        """Whether a timed variant is faster, and holds on the test inputs."""
        record = self._records[variant]
        return self._criteria.verdict(record) in ("ok", "unconfirmed") and self._holds_on_test(record)

    def finish(self, search: Search) -> None:
        """Confirm the best variant and the front, once the search has ended."""
        self._confirm_best()
        self._fall_back()
        self._time_best_closely()
        for record in self._waiting() if self._project.config.measure.memcheck == "all" else ():
            self._confirm(record.variant)
        self._confirm_front(whole=search == "exhaustive", avoid_checks=search == "greedy")
        self._confirm_best()
        self._time_best_closely()

    def _confirm(self, variant: Variant, *, closely: bool = False) -> None:
        began, record, evaluator = time.monotonic(), self._records[variant], self._evaluator
        evaluator.time([variant])
        if self._criteria.verdict(record) != "unconfirmed" or not evaluator.is_clean(variant):
            return
        is_clear = record.train.speed is not None and record.train.speed.low > SETTINGS.clear_speedup
        if self._holds_on_test(record) and closely and is_clear and evaluator.deadline is None:
            self._time_closely(record)  # a budget might end so long a timing
        else:
            with evaluator.stage("timing", "Timing again on fresh runs"):
                evaluator.measurer.time(
                    variant, record.train, self._project.train, "confirmation", evaluator.most_pairs()
                )
            record.retimed = True
        self.slowest = max(self.slowest, time.monotonic() - began)

    def _holds_on_test(self, record: Record) -> bool:
        inputs = self._project.test
        if inputs and not record.test:
            unbounded = Criteria(region=self._criteria.region and math.inf)  # so that every input runs
            with self._evaluator.session.phase("screening", "trying the test inputs"):
                record.test = self._evaluator.measurer.errors(record.variant, unbounded, len(inputs), inputs)
            record.test.within &= not self._criteria.is_missed(record.test, len(inputs))
        return not record.test or record.test.within

    def _time_closely(self, record: Record) -> None:
        with self._evaluator.stage("timing", "Timing the best variant"):
            self._evaluator.measurer.time(record.variant, record.train, self._project.train, "best")
            record.retimed = record.closely_timed = True
            if record.test and not record.test.failure and self._criteria.verdict(record) == "ok":
                self._evaluator.measurer.time(record.variant, record.test, self._project.test, "test")

    def _time_best_closely(self) -> None:
        """Whichever looks fastest was lucky, so time it again, until the fastest is one that has been."""
        while (best := self._criteria.best(self._records)) and not best.closely_timed:
            self._time_closely(best)

    def _confirm_best(self) -> None:
        """A variant that fails on the test inputs is confirmed only if it is the fastest, to say that it failed."""
        seen: set[Variant] = set()
        while True:
            best = self._criteria.best(self._records)
            tie = SETTINGS.tie if best and best.train.speed and best.train.speed.pairs else 1
            fastest = self._criteria.preferred(filter(None, [best, *self._rivals(best, tie, seen)]))
            if not fastest or fastest is best:
                return
            is_beaten = self._criteria.preferred([*self._evaluator.having("ok"), fastest]) is not fastest
            if self._holds_on_test(fastest) or not is_beaten:
                self._confirm(fastest.variant, closely=not is_beaten)
            seen.add(fastest.variant)

    def _rivals(self, best: Record | None, tie: float, seen: set[Variant]) -> Iterator[Record]:
        """Yield the waiting variants that are clearly faster than the best or, where edits have a price, simpler."""
        for record in self._waiting():
            is_simpler = best and self._criteria.prices_edits and len(record.variant) < len(best.variant)
            if record.variant not in seen and record.speedup > (best.speedup * tie if best and not is_simpler else 1):
                yield record

    def _fall_back(self) -> None:
        """Where the search went too far for the test inputs, confirm the last of its steps that holds there."""
        best = self._criteria.best(self._records)
        if self._criteria.preferred(self._evaluator.having("ok")) is best:
            return
        steps = [self._records[note.variant] for note in reversed(self._evaluator.notes) if note.action == "kept"]
        for record in steps[: SETTINGS.steps_back]:
            if record.train.within and self._holds_on_test(record):
                self._evaluator.time([record.variant])
                return self._confirm_best()

    def _confirm_front(self, *, whole: bool, avoid_checks: bool) -> None:
        """Fill the front's widest gaps. Only a sparse front takes untimed variants, or overrides `avoid_checks`."""
        untimed_tries = SETTINGS.sparse_front
        while True:
            known = [1.0, *(record.speedup for record in self._criteria.front(self._records))]
            is_sparse = len(known) <= SETTINGS.sparse_front
            waiting = [each for each in self._waiting() if each.checker or is_sparse or not avoid_checks]
            speedups = [(each, each.speedup) for each in self._evaluator.having("ok") + waiting]
            speedups += self._expected_speedups() if is_sparse and untimed_tries else []
            gaps = [
                (min(abs(math.log(speedup / other)) for other in known), record)
                for record, speedup in pareto(speedups, lambda pair: (pair[1], pair[0].train.error))
                if not record.retimed
            ]
            if not whole:
                gaps = [g for g in gaps if g[0] >= math.log(SETTINGS.front_gap) and len(known) <= SETTINGS.full_front]
            if not gaps:
                return
            _, record = max(gaps, key=lambda gap: (gap[1].checker is not None, gap[1].train.speed is not None, gap[0]))
            untimed_tries -= not record.train.speed
            self._confirm(record.variant)

    def _expected_speedups(self) -> list[tuple[Record, float]]:
        """Return guesses for untimed variants that do more work than the best, scaled as its count and time are."""
        best = self._criteria.best(self._records)
        if not best or not best.work or best.work >= 1:
            return []
        power, least = math.log(best.speedup) / math.log(best.work), SETTINGS.timeable_gains * self._criteria.min_gain
        untimed = (each for each in self._evaluator.having("unconfirmed") if not each.train.speed)
        expected = ((each, each.work**power) for each in untimed if each.work and each.work > best.work)
        return [(each, speedup) for each, speedup in expected if speedup > 1 + least]

    def _waiting(self) -> list[Record]:
        return [record for record in self._evaluator.having("unconfirmed") if record.train.speed]
