"""Answers the questions of `auto`, with the pinned edits under every variant, and keeps the records up to date."""

import math
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from statistics import geometric_mean

from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Action, Outcome, Variant
from looppunch.driver.tune.budget import COUNTING_SLOWDOWN
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.measurer import Runs
from looppunch.driver.tune.records import Measurement
from looppunch.rewriter.transforms.spec import Perforation

LEAST_TYPICAL = 0.1  # of the upper quartile of a loop's iterations on the inputs
MOST_FIXED = 0.5  # of the time; a greater shortfall is more likely one edit's own than the program's start-up


class RecordingRacer:
    """Implements search.evaluator.Racer. `speedup` is that of its options alone."""

    def __init__(self, evaluator: RecordingEvaluator, speedup: float = 1) -> None:
        self._evaluator, self._measurer, self._criteria = evaluator, evaluator.measurer, evaluator.criteria
        self._training, self._pins, self._budget = evaluator.original.training, evaluator.targets.pins, evaluator.budget
        self._speedup, self._timed_cost = speedup, 1.0
        self._outcomes: dict[tuple[Variant, int], Outcome] = {}
        self._iterations: dict[str, list[int]] = {}  # of each loop, on each input
        self.rule, self.inputs = self._criteria.rule(self._training), len(self._training)
        self.width, self.price, self.fixed = evaluator.width, self._criteria.min_gain, 0.0

    def run(self, runs: Sequence[tuple[Variant, int]]) -> list[Outcome]:
        results: dict[tuple[Variant, int], tuple[Measurement, Runs]] = {}

        def run_one(run: tuple[Variant, int]) -> None:
            variant, inputs = run[0] | self._pins, [self._training[run[1]]]
            results[run] = self._measurer.errors(variant, self._criteria.unbounded(), inputs, own=False)

        new = [each for each in dict.fromkeys(runs) if each not in self._outcomes]
        self._evaluator.for_each("screening", "Probing", run_one, new)
        for variant, given in new:
            self._outcomes[variant, given] = self._outcome(variant | self._pins, *results[variant, given])
        return [self._outcomes[each] for each in runs]

    def _outcome(self, variant: Variant, measured: Measurement, runs: Runs) -> Outcome:
        """Add one run to the variant's record, unless a race has settled that."""
        records, binary = self._evaluator.records, self._measurer.binary
        (given,) = measured.errors
        if variant and (variant not in records or records[variant].partial):
            record = records.setdefault(variant, self._evaluator.record(variant, measured, runs))
            for run in runs.values():
                record.train.add(given, run)
            record.train.within = not measured.failure and not self._criteria.is_missed(record.train, self.inputs)
            record.partial = record.train.within
        kept = binary.kept(runs) if binary and self._measurer.can_imitate(variant) and not measured.failure else {}
        kept = {loop: share for loop, share in kept.items() if self.is_typical(loop, self._training.index(given))}
        return Outcome(self._error(measured, given), self._evaluator.targets.profile.predict(variant) | kept)

    def _error(self, measured: Measurement, given: Input) -> float:
        """Return an error that is past the bound also where a region is past its own limit."""
        region = measured.regions.get(given)
        local = region.error / self._criteria.region * self.rule.bound if region and self._criteria.region else 0
        return max(measured.errors[given], local)

    def race(self, variants: Sequence[Variant], order: Sequence[int]) -> list[tuple[dict[int, float], bool]]:
        whole = [variant | self._pins for variant in variants]
        self._evaluator.order = [self._training[given] for given in order]
        self._evaluator.screen(whole)
        numbers = {given: number for number, given in enumerate(self._training)}
        trains = (self._evaluator.records[variant].train for variant in whole)
        return [({numbers[given]: self._error(each, given) for given in each.errors}, each.within) for each in trains]

    def costs(self, variants: Sequence[Variant]) -> list[float | None]:
        """Count instructions or, where they say nothing of the time, time. Where neither fits, count iterations."""
        whole, evaluator = [variant | self._pins for variant in variants], self._evaluator
        if COUNTING_SLOWDOWN * self._budget.one_run / self._speedup > self._budget.left() / 10:
            runs = self.run([(variant, self._training.index(self._typical[0])) for variant in variants])
            return [evaluator.targets.profile.work(each.kept) for each in runs]
        with evaluator.stage("counting", "Building and counting"):
            counted = self._measurer.instructions(whole, self._typical) if whole else []
        return [self._timed(each) for each in whole] if counted is None else counted

    def over_all_inputs(self, variant: Variant, cost: float) -> float:
        """Scale by the iterations, which the race has counted on every input. A timing needs no scaling."""
        if self._evaluator.original.clock == "wall":
            return cost
        outcomes = self.run([(variant, given) for given in range(self.inputs)])
        work = [self._evaluator.targets.profile.work(each.kept) for each in outcomes]
        return cost * geometric_mean(work) / geometric_mean(work[self._training.index(each)] for each in self._typical)

    def _timed(self, variant: Variant) -> float | None:
        """Return a variant's share of the time, taking it to be on the fast side of its interval."""
        if not variant:
            return 1
        with self._evaluator.stage("timing", "Timing"):
            measured, inputs = Measurement(), self._evaluator.session.project.train
            self._measurer.time(variant, measured, inputs, "search", against=self._measurer.choices)
        return 1 / math.sqrt(measured.speed.speedup * measured.speed.high) if measured.speed else None

    @cached_property
    def _typical(self) -> Sequence[Input]:
        """One input of middling cost that runs every candidate, or else a few."""
        sample, baselines = sample_of(self._evaluator.session.project.train), self._evaluator.original.baselines
        loops = self._evaluator.targets.searchable
        whole = [each for each in sample if all(self.is_typical(loop, self._training.index(each)) for loop in loops)]
        return [sorted(whole, key=lambda given: baselines[given].cpu)[(len(whole) - 1) // 2]] if whole else sample

    def gating(self, variant: Variant) -> AbstractContextManager[None]:
        return self._evaluator.gating(variant | self._pins, is_finalist=False)

    def culprit(self, variant: Variant, trusted: Collection[Perforation]) -> Perforation | None:
        record = self._evaluator.records[variant | self._pins]
        objection = self._evaluator.objection(record, is_finalist=False)
        return self._evaluator.culprit(record, objection, trusted) if objection else None

    def has_crashed(self, variant: Variant) -> bool:
        failure = self._evaluator.records[variant | self._pins].train.failure
        return bool(failure and failure.verdict == "crash")

    def runs_target(self, target: str, given: int) -> bool:
        binary = self._measurer.binary
        return not binary or bool(binary.idle(self._training[given])[1].get(target, 1))

    def is_typical(self, target: str, given: int) -> bool:
        if not (binary := self._measurer.binary):
            return True
        if target not in self._iterations:
            self._iterations[target] = [binary.idle(each)[1].get(target, 1) for each in self._training]
        counts = self._iterations[target]
        return counts[given] > LEAST_TYPICAL * sorted(counts)[3 * len(counts) // 4]

    def runs_for(self, edit: Perforation) -> float:
        if not (binary := self._measurer.binary) or self._measurer.can_imitate(frozenset([edit])):
            return 1
        seconds = self._evaluator.session.host.builder.cost_of(binary.spec) / len(binary.spec.edits)
        return 1 + seconds / self._budget.a_run()

    def spare_runs(self) -> float:
        has_result = any(each.expected for each in self._evaluator.records.values()) or self._speedup > 1
        spare = max(self._budget.spare(), -math.inf if has_result else self._budget.left() - self._budget.a_finalist())
        self._budget.was_spent |= spare <= 0
        return spare if math.isinf(spare) else spare / self._budget.a_run()

    def milestone(self, variant: Variant, cost: float) -> None:
        if not variant:
            return
        is_due = cost * (1 + SETTINGS.noise) < self._timed_cost and self._evaluator.original.clock == "cpu"
        if is_due and self._budget.spare() > self._budget.a_timing() and (timed := self._timed(variant | self._pins)):
            self._timed_cost, self.fixed = cost, min(MOST_FIXED, max(0, (timed - cost) / (1 - cost)))
        record = self._evaluator.records[variant | self._pins]
        self.offer(variant, cost, self._evaluator.risk(record))
        self._evaluator.on_milestone(record)

    def offer(self, variant: Variant, cost: float, risk: float) -> None:
        """Mark a variant as one for the chain."""
        if whole := variant | self._pins:
            self._evaluator.records[whole].expected = self._speedup / (self.fixed + (1 - self.fixed) * cost)
            self._evaluator.predicted_risks[whole] = risk

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        self._evaluator.note(action, perforation, variant | self._pins, reason)
