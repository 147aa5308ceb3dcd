"""The last checks of a variant, and the choice of the variants that get them.

They cost a Valgrind run of every input, so they go to the search's milestones, to the fastest variant and to a few
that are spread along the front. One that fails, or turns out slower, makes way for the next.
"""

import math
from collections.abc import Iterator

from looppunch.driver.execute.queue import Task
from looppunch.driver.execute.trace import because
from looppunch.driver.model.result import Search
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.records import Record
from looppunch.driver.tune.verdict import Criteria


def confirm(evaluator: RecordingEvaluator, variant: Variant, *, closely: bool = False) -> None:
    """Give a variant the checks that it lacks: its own build, memory, the test inputs, and a timing on fresh runs.

    With `closely`, the timing is the one that the best variant gets, unless it may be lucky or a budget may end it.
    """
    evaluator.time([variant])
    record, criteria, project = evaluator.records[variant], evaluator.criteria, evaluator.session.project
    if criteria.verdict(record) not in ("ok", "unconfirmed") or not evaluator.is_clean(variant):
        return
    is_clear = record.train.speed is not None and record.train.speed.low > SETTINGS.clear_speedup
    is_ready = holds_on_test(evaluator, record) and (record.retimed or (is_clear and evaluator.deadline is None))
    if closely and is_ready:
        with evaluator.stage("timing", "Timing the best variant"):
            evaluator.measurer.time(variant, record.train, project.train, "best")
            record.retimed = record.closely_timed = True
            if record.test and not record.test.failure and criteria.verdict(record) == "ok":
                evaluator.measurer.time(variant, record.test, project.test, "test")
    elif not record.retimed:
        with evaluator.stage("timing", "Timing again on fresh runs"):
            evaluator.measurer.time(variant, record.train, project.train, "confirmation", evaluator.most_pairs())
        record.retimed = True


def holds_on_test(evaluator: RecordingEvaluator, record: Record) -> bool:
    inputs, criteria = evaluator.session.project.test, evaluator.criteria
    if inputs and not record.test:
        unbounded = Criteria(region=criteria.region and math.inf)  # so that every input runs
        with evaluator.session.phase("screening", "trying the test inputs"):
            measured = evaluator.measurer.errors(record.variant, unbounded, inputs)
        measured.within &= not criteria.is_missed(measured, len(inputs))
        record.test = measured
    return not record.test or record.test.within


class Confirmer:
    """`slowest` is the longest that one confirmation has taken, in seconds."""

    def __init__(self, evaluator: RecordingEvaluator) -> None:
        self.slowest = 0.0
        self._evaluator = evaluator
        self._records, self._criteria = evaluator.records, evaluator.criteria
        self._queue = evaluator.session.queue
        self._next_milestone = SETTINGS.first_confirmation
        self._background: list[tuple[Task, RecordingEvaluator]] = []

    def milestone(self, variant: Variant) -> None:
        """Confirm a search's best so far while it goes on, so that a tune has a result whenever it is stopped."""
        if (speedup := self._records[variant].speedup) >= self._next_milestone:
            self._next_milestone = SETTINGS.confirm_growth * speedup
            apart = self._evaluator.apart()

            def work() -> None:
                apart.wrap_up()
                self._confirm(variant, apart)

            with because("confirming the leader"):
                self._background.append((self._queue.start(work), apart))

    def collect(self) -> None:
        """Wait for the milestones, and take over the records of those that were confirmed to the end."""
        while self._background:
            task, apart = self._background[0]
            with self._evaluator.stage("timing", "Confirming the leader"):
                self._queue.join(task)
            del self._background[0]
            if not task.error:
                self._records.update(apart.records)

    def is_promising(self, variant: Variant) -> bool:
        """Whether a timed variant is faster, and holds on the test inputs."""
        record = self._records[variant]
        return self._criteria.verdict(record) in ("ok", "unconfirmed") and holds_on_test(self._evaluator, record)

    def finish(self, search: Search) -> None:
        """Confirm the best variant and the front, once the search has ended."""
        self._confirm_best()
        self._fall_back()
        self._time_best_closely()
        self._simplify_best()
        for record in self._waiting() if self._evaluator.session.config.measure.memcheck == "all" else ():
            self._confirm(record.variant)
        self._confirm_front(whole=search == "exhaustive", avoid_checks=search == "greedy")
        self._confirm_best()
        self._time_best_closely()

    def _confirm(self, variant: Variant, apart: RecordingEvaluator | None = None, *, closely: bool = False) -> None:
        began, evaluator = self._queue.now(), apart or self._evaluator
        confirm(evaluator, variant, closely=closely)
        self.slowest = max(self.slowest, self._queue.now() - began)
        if self._criteria.verdict(record := evaluator.records[variant]) == "ok":
            self._evaluator.confirmed = max(self._evaluator.confirmed, record.speedup)

    def _time_best_closely(self) -> None:
        """Whichever looks fastest was lucky, so time it again, until the fastest is one that has been."""
        while (best := self._criteria.best(self._records)) and not best.closely_timed:
            self._confirm(best.variant, closely=True)

    def _simplify_best(self) -> None:
        """Time a short best without each edit, since a counted gain may not be real. The simpler one wins a tie."""
        seen: set[Variant] = set()
        while self._criteria.edit_price is not None and (best := self._criteria.best(self._records)):
            if best.variant in seen or not 1 < len(best.variant) <= SETTINGS.timed_contributions:
                return
            seen.add(best.variant)
            free = best.variant - self._evaluator.original.pins
            self._evaluator.time([best.variant - {each} for each in sorted(free, key=str)])
            self._confirm_best()
            self._time_best_closely()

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
            if holds_on_test(self._evaluator, fastest) or not is_beaten:
                self._confirm(fastest.variant, closely=not is_beaten)
            seen.add(fastest.variant)

    def _rivals(self, best: Record | None, tie: float, seen: set[Variant]) -> Iterator[Record]:
        """Yield the waiting variants that are clearly faster than the best or, where edits have a price, simpler."""
        for record in self._waiting():
            is_simpler = best and self._criteria.edit_price is not None and len(record.variant) < len(best.variant)
            if record.variant not in seen and record.speedup > (best.speedup * tie if best and not is_simpler else 1):
                yield record

    def _fall_back(self) -> None:
        """Where the search went too far for the test inputs, confirm the last of its steps that holds there."""
        best = self._criteria.best(self._records)
        if self._criteria.preferred(self._evaluator.having("ok")) is best:
            return
        steps = [self._records[note.variant] for note in reversed(self._evaluator.notes) if note.action == "kept"]
        for record in steps[: SETTINGS.steps_back]:
            if record.train.within and holds_on_test(self._evaluator, record):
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
            if record.train.speed:
                self._confirm(record.variant)
            else:  # its timing may show that it fills no gap
                untimed_tries -= 1
                self._evaluator.time([record.variant])

    def _expected_speedups(self) -> list[tuple[Record, float]]:
        """Return guesses for untimed variants that do more work than the best, scaled as its count and time are."""
        best = self._criteria.best(self._records)
        if not best or not best.work or best.work >= 1:
            return []
        power, least = math.log(best.speedup) / math.log(best.work), SETTINGS.timeable_gains * self._criteria.min_gain
        untimed = (e for e in self._evaluator.having("unconfirmed") if not e.train.speed and not e.partial)
        expected = ((each, each.work**power) for each in untimed if each.work and each.work > best.work)
        return [(each, speedup) for each, speedup in expected if speedup > 1 + least]

    def _waiting(self) -> list[Record]:
        return [record for record in self._evaluator.having("unconfirmed") if record.train.speed]
