"""Runs a search for one set of options, and lets it go on without an edit that the last gates object to."""

from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Protocol

from looppunch.driver.execute.cache import before_work
from looppunch.driver.model.result import Search
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search import method
from looppunch.driver.search.auto import FAILS_GATES, Auto
from looppunch.driver.search.criticality import costliest, screened_pairs, timed_pairs
from looppunch.driver.search.evaluator import Evaluator, OutOfTime, Variant
from looppunch.driver.search.pinned import Pinned
from looppunch.driver.search.probing import first_probes
from looppunch.driver.tune.do_nothing import unmeasured_loops
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.racer import RecordingRacer
from looppunch.rewriter.transforms.spec import Perforation


class Searcher(Protocol):
    def search(self) -> None:
        """Search until done or out of time, and give the records that may enter the chain their `expected` speedups."""

    def rule_out(self, edit: Perforation, variant: Variant) -> None: ...


class AutoSearcher:
    """`speedup` is that of the evaluator's options alone."""

    def __init__(self, evaluator: RecordingEvaluator, start: Variant, max_loops: int | None, speedup: float) -> None:
        self._evaluator, omitted = evaluator, evaluator.do_nothing
        if omitted and omitted.held_to:
            evaluator.criteria = replace(evaluator.criteria, bound=omitted.held_to)
        unmeasured = unmeasured_loops(omitted, evaluator.targets.profile)
        self._racer = RecordingRacer(evaluator, speedup)
        self._auto = Auto(self._racer, evaluator.targets.space(without=unmeasured), start, max_loops)

    def search(self) -> None:
        self._auto.search()
        self._offer()

    def rule_out(self, edit: Perforation, variant: Variant) -> None:
        self._auto.rule_out(edit, variant - self._evaluator.targets.pins)
        self._offer()

    def _offer(self) -> None:
        for record in self._evaluator.records.values():
            record.expected = None if record.variant else record.expected
        for raced in self._auto.front.values():
            self._racer.offer(raced.variant, raced.cost, float(self._racer.rule.risk(raced.errors)))


def run_first_probes(evaluator: RecordingEvaluator) -> None:
    """Run the probes with which `auto` will begin, as far as they need no build. It will find them in the store."""
    measurer, budget, given = evaluator.measurer, evaluator.budget, evaluator.original.training[0]
    if not measurer.binary:
        return
    iterations, allowance = measurer.binary.idle(given)[1], SETTINGS.probing_share * budget.spare() / budget.a_run()
    edits = (
        each for each in first_probes(evaluator.targets.space(), evaluator.min_gain) if iterations.get(each.target)
    )
    variants = [variant for each in edits if measurer.can_imitate(variant := frozenset([each]))]
    run = partial(measurer.errors, criteria=evaluator.criteria.unbounded(), inputs=[given], own=False)
    evaluator.session.each(run, [each for number, each in enumerate(variants) if number < allowance])


class PaperSearcher:
    """Every answer is remembered, so to go on is to search again from the start."""

    def __init__(self, evaluator: RecordingEvaluator, start: Variant, max_loops: int | None, search: Search) -> None:
        self._evaluator, self._start, self._max_loops, self._search = evaluator, start, max_loops, search
        self._ruled_out: set[Perforation] = set()

    def search(self) -> None:
        evaluator, budget = self._evaluator, self._evaluator.budget
        with suppress(OutOfTime):
            copy_context().run(self._search_in_time)
        waiting = [each for each in evaluator.records.values() if each.train.within and each.work]
        if budget.was_spent and waiting:
            evaluator.time([min(waiting, key=lambda each: each.work or 1).variant])
        for record in evaluator.records.values():
            record.expected = record.speedup if self._ruled_out.isdisjoint(record.variant) else None

    def rule_out(self, edit: Perforation, variant: Variant) -> None:
        self._evaluator.note("dropped", edit, variant, FAILS_GATES)
        self._ruled_out.add(edit)
        self._start -= {edit}

    def _check_clock(self) -> None:
        if self._evaluator.budget.spare() <= 0:
            self._evaluator.budget.was_spent = True
            raise OutOfTime

    def _search_in_time(self) -> None:
        before_work(self._check_clock)
        recorder, targets, start = self._evaluator, self._evaluator.targets, self._start
        evaluator: Evaluator = recorder
        if targets.pins and (speed := recorder.time([targets.pins])[0]):
            evaluator = Pinned(recorder, targets.pins, speed)
        singles = [each for each in targets.singles(paper=targets.paper) if each not in self._ruled_out]
        pairs = (screened_pairs if self._search == "greedy" and not self._max_loops else timed_pairs)(
            evaluator, singles
        )
        pairs = costliest(evaluator, pairs, self._max_loops) if self._max_loops else pairs
        if start and evaluator.time([start])[0] and evaluator.is_clean(start):
            method.greedy(evaluator, pairs, start)
            return
        if start:
            recorder.original.warn(
                "The starting variant is past the bound or fails, so the search began from the original."
            )
        getattr(method, self._search)(evaluator, pairs)
