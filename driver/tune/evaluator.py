"""Keeps the records of one search, and answers its questions: from those, or by measuring variants side by side."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np

from looppunch.driver.base.errors import UsageError
from looppunch.driver.execute.queue import is_main
from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.report.text import duration
from looppunch.driver.search.evaluator import Action, Screened, Variant
from looppunch.driver.tune.budget import Budget
from looppunch.driver.tune.gates.keeper import Gates, Objection
from looppunch.driver.tune.measurer import Measurer, Runs
from looppunch.driver.tune.records import Measurement, Note, Record
from looppunch.driver.tune.targets import Targets
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.transforms.spec import Perforation

T = TypeVar("T")

USUAL_PAIRS = 9  # of a search's timing
ENDLESS = 30 * 86_400  # seconds; an exhaustive search that would take longer is refused


class RecordingEvaluator:
    """Implements search.evaluator.Evaluator, for the variants that have the options of `measurer`.

    `order` has the training inputs as they are raced. `on_milestone` is told of a search's best variant so far.
    """

    def __init__(self, measurer: Measurer, targets: Targets, criteria: Criteria, gates: Gates, budget: Budget) -> None:
        self.measurer, self.targets, self.criteria, self.gates, self.budget = measurer, targets, criteria, gates, budget
        self.original, self.session = measurer.original, measurer.original.session
        self.records: dict[Variant, Record] = {}
        self.predicted_risks: dict[Variant, float] = {}
        self.notes: list[Note] = []
        self.do_nothing: DoNothing | None = None
        self.order = list(self.original.training)
        self.on_milestone: Callable[[Record], None] = lambda _: None
        self.bound, self.min_gain = criteria.bound, criteria.min_gain
        self.width = max(2, self.session.queue.capacity)

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        def screen_one(variant: Variant) -> None:
            record = self.record(variant, *self.measurer.errors(variant, self.criteria, order, own=False))
            record.expected = self.records.get(variant, record).expected
            self.records[variant] = record

        new = [each for each in dict.fromkeys(variants) if each not in self.records or self.records[each].partial]
        order = tuple(self.order)
        self.original.clock  # noqa: B018 (the tasks below need it, and must not wait for each other on its lock)
        self.for_each("screening", "Screening", screen_one, new)
        for record in (self.records[variant] for variant in new if self.criteria.over == "each"):
            if not record.train.within:
                self.order.sort(key=lambda given: given != list(record.train.errors)[-1])
        if new and self.session.config.measure.memcheck == "all":
            self.are_clean(self._within(new))
        return [self._screened(self.records[variant]) for variant in variants]

    def record(self, variant: Variant, measured: Measurement, runs: Runs) -> Record:
        """Return a new record of these runs, with the count of work where the switchable binary made them."""
        binary, is_imitated = self.measurer.binary, self.measurer.can_imitate(variant)
        record = Record(variant, self.measurer.choices, measured, not is_imitated)
        if binary and is_imitated and measured.within and (counted := binary.kept(runs)):
            record.work = self.targets.profile.work(self.targets.profile.predict(variant) | counted)
            record.slower = self.original.clock != "instructions" and binary.looks_slower(runs)  # so that it repeats
        return record

    def _screened(self, record: Record) -> Screened:
        """The count of work may stand in for a timing only if it covers every edit."""
        train, is_timed = record.train, self.original.clock != "instructions"
        is_enough = is_timed and all(each.target in self.targets.profile.watched for each in record.variant)
        error, work = math.inf if train.failure else train.error, record.work if is_enough else None
        return Screened(train.within, error, work, record.slower)

    def risk(self, record: Record) -> float:
        """Return how much of the bound a variant takes on the training inputs: as predicted, until all have run."""
        if record.partial:
            return self.predicted_risks[record.variant]
        rule = self.criteria.rule(self.original.training)
        return float(rule.risk(np.array([record.train.errors[given] for given in self.original.training])))

    def build(self, variants: Sequence[Variant]) -> None:
        """Replace the switchable binary's figures, where they are within the bound, with those of real builds."""

        def build_one(variant: Variant) -> None:
            self.records[variant].train = self.measurer.errors(variant, self.criteria, tuple(self.order))[0]
            self.records[variant].own_build = True

        self.screen(variants)
        unbuilt = [variant for variant in self._within(variants) if not self.records[variant].own_build]
        self.for_each("building", "Building", build_one, unbuilt)

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        def time_one(variant: Variant) -> None:
            self.measurer.time(variant, self.records[variant].train, self.session.project.train, "search")

        self.build(variants)
        untimed = [variant for variant in self._within(variants) if not self.records[variant].train.speed]
        self.for_each("timing", "Timing", time_one, untimed)
        return [self.records[v].train.speed if self.records[v].train.within else None for v in variants]

    def is_clean(self, variant: Variant) -> bool:
        return self.are_clean([variant])[0]

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        def check(variant: Variant) -> None:
            if variant and (objection := self.gates.check_memory(self.measurer, variant)):
                self.records[variant].train.fail(objection.failure)
            else:
                self.records[variant].passed_valgrind = True

        self.build(variants)
        unchecked = [variant for variant in self._within(variants) if not self.records[variant].passed_valgrind]
        self.for_each("memory checks", "Checking memory", check, unchecked)
        return [not self.records[variant].train.failure for variant in variants]

    def gating(self, variant: Variant, *, is_finalist: bool) -> AbstractContextManager[None]:
        """Return a context in which idle workers begin on the gates that `objection` would ask for."""
        inputs = self.original.training if is_finalist else None
        return self.session.early("checking memory", [partial(self.gates.check, self.measurer, variant, inputs)])

    def objection(self, record: Record, *, is_finalist: bool) -> Objection | None:
        """Put a variant through the gates, and record the outcome."""
        if record.clearance:
            return None
        with self.stage(
            "memory checks", "Checking memory" + " and running the tests" * bool(self.session.config.tests)
        ):
            outcome = self.gates.check(self.measurer, record.variant, self.original.training if is_finalist else None)
        if isinstance(outcome, Objection):
            record.train.fail(outcome.failure)
            return outcome
        record.clearance = outcome if is_finalist else None
        return None

    def culprit(
        self, record: Record, objection: Objection, trusted: Collection[Perforation] = ()
    ) -> Perforation | None:
        with self.stage("memory checks", "Finding the edit at fault"):
            if self.measurer.choices and (failure := objection.repeat(frozenset())):  # none is: the options are
                self.records[frozenset()].train.fail(failure)
                for each in self.records.values():
                    each.expected = None
                return None
            return objection.culprit(record.variant, self.targets.pins, trusted)

    def milestone(self, variant: Variant) -> None:
        self.records[variant].expected = self.records[variant].speedup
        self.on_milestone(self.records[variant])

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        if (note := Note(action, perforation, variant, reason)) not in self.notes:
            self.notes.append(note)

    def affordable(self) -> int:
        if self.budget.deadline is None:
            return SETTINGS.affordable_combinations
        return int(self.budget.left() / 2 / self._seconds_a_combination())

    def announce(self, combinations: int, loops: int) -> None:
        seconds = combinations * self._seconds_a_combination()
        plan = f"{combinations:,} combinations of {loops} loops, in up to about {duration(seconds)}"
        if seconds > ENDLESS and self.budget.deadline is None:
            raise UsageError(f"an exhaustive search would try {plan}. Add --max-loops 4, or use --search hybrid")
        self.session.progress.say(f"Exhaustive search: {plan}." + " --max-loops makes it fewer." * (seconds > 600))

    def stage(self, phase: str, title: str, total: int | None = None) -> AbstractContextManager[None]:
        """Show what is being done, and return a context that charges its time to `phase`."""
        if is_main():
            leader = max((each.expected or 0 for each in list(self.records.values())), default=0)
            so_far = f"{len(self.records)} tried" + (f", best about {leader:.1f}×" if leader else "")
            self.session.progress.stage(f"{title} ({so_far})", total)
        return self.session.phase(phase, title.lower())

    def _seconds_a_combination(self) -> float:
        """Estimate the cost of one within the bound: two runs of each input, a build, and the timed pairs."""
        built = (record.variant for record in list(self.records.values()) if record.own_build and record.train.within)
        costs = [self.session.host.builder.cost_of(self.original.spec(variant)) for variant in built]
        runs = 2 * len(self.order) / self.width + 2 * USUAL_PAIRS
        return runs * self.budget.one_run + (fmean(costs) if any(costs) else 1)

    def _within(self, variants: Sequence[Variant]) -> list[Variant]:
        return [variant for variant in dict.fromkeys(variants) if self.records[variant].train.within]

    def for_each(self, phase: str, title: str, work: Callable[[T], object], items: Sequence[T]) -> None:
        is_shown = is_main()

        def counted(item: T) -> None:
            work(item)
            if is_shown:
                self.session.progress.advance()

        if items:
            with self.stage(phase, title, len(items)):
                self.session.each(counted, items)
