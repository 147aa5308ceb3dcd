"""One bound's way from the options to the winner: search, gate, judge. Each stage ends before the next begins."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from looppunch.driver.base.errors import UsageError
from looppunch.driver.execute.queue import NEEDED
from looppunch.driver.execute.trace import because
from looppunch.driver.model.config import Choices
from looppunch.driver.model.result import Search
from looppunch.driver.profile.refused import refused_note
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.budget import Budget
from looppunch.driver.tune.confirm import Confirmer
from looppunch.driver.tune.do_nothing import measure_do_nothing
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.gates.keeper import Gates
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.options import are_sound, leading_options
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Record
from looppunch.driver.tune.searches import AutoSearcher, PaperSearcher, Searcher, run_first_probes
from looppunch.driver.tune.switchable import loops_to_switch, prove_loaded, switchable_for_search
from looppunch.driver.tune.targets import Targets
from looppunch.driver.tune.verdict import Criteria


@dataclass(frozen=True)
class Steering:
    """The pinned edits, and the edits and the options of the variant to start from. SPECs come with no options."""

    pins: Variant = frozenset()
    start: Variant = frozenset()
    choices: Choices | None = None


@dataclass(frozen=True)
class Plan:
    """`bounds` are in the metric's own unit; none means the config's. `budget` is in seconds.

    `steering` is called once the project's loops have been read.
    """

    bounds: tuple[float, ...]
    search: Search
    paper: bool = False
    max_loops: int | None = None
    budget: float | None = None
    steering: Callable[[], Steering] = Steering


@dataclass
class Shared:
    """What the bounds of one tune have in common. `programs` has the targets and the measurer for some options."""

    original: Original
    gates: Gates
    plan: Plan
    steering: Steering
    programs: dict[Choices, tuple[Targets, Measurer]] = field(default_factory=dict)


class Tuning:
    """`searched` are the evaluators under whose options loops were searched, the most promising first."""

    def __init__(self, shared: Shared, criteria: Criteria, deadline: float | None) -> None:
        self.searched: list[RecordingEvaluator] = []
        self.budget = Budget(shared.original, shared.gates, deadline)
        self._shared, self._original, self._plan, self._criteria = shared, shared.original, shared.plan, criteria
        self._pins, self._start = shared.steering.pins, shared.steering.start
        self._evaluators: dict[Choices, RecordingEvaluator] = {}
        self._taken_up: set[Choices] = set()  # those under which a search began, or proved impossible
        self._searchers: dict[Choices, Searcher] = {}
        self._idle = ""  # why some options could not be searched under
        price = criteria.min_gain if self._plan.search == "auto" else 0
        self.confirmer = Confirmer(self._original, self._evaluators, criteria, self.budget, price)

    def run(self) -> None:
        preparing = self._original.session.early("checking memory", [self._shared.gates.sanitizers.prepare])
        with because("searching"), preparing:
            self._search_in_turn(self._options())
        self._judge()
        while self._search_further():
            self._judge()
        if self._idle and not self.searched and not self.budget.was_spent:
            raise UsageError(self._idle)

    def confirm_others(self) -> None:
        with because("confirming the front"):
            if self._original.config.measure.memcheck == "all":
                self.confirmer.confirm_all()
            self.confirmer.confirm_front(whole=self._plan.search == "exhaustive")

    def _options(self) -> Iterable[tuple[Choices, float]]:
        config = self._original.config
        if config.options and self._plan.search != "auto":
            self._original.warn("Only the `auto` search tries [options], so each stayed at its first value.")
        leading = leading_options(config, self._evaluator_for, self._shared.steering.choices)
        return leading if self._plan.search == "auto" else [((), 1)]

    def _search_in_turn(self, options: Iterable[tuple[Choices, float]]) -> None:
        """Search under each, while a budget has room for half as much as the one before took.

        Options that have yet to be confirmed are not put at risk for a search that has no time to begin.
        """
        needed = None
        for choices, speedup in options:
            began, evaluator = self._original.session.queue.now(), self._evaluator_for(choices)
            if needed is None:
                is_at_risk = choices and not self._pins and not self.confirmer.best
                needed = self.budget.a_set_up() if is_at_risk else -math.inf
            if self.budget.spare() <= needed:
                continue
            self._taken_up.add(choices)
            if not choices or are_sound(evaluator):
                self._search(evaluator, speedup)
                needed = (self._original.session.queue.now() - began) / 2 if self._searchers else needed

    def _search_further(self) -> bool:
        """Take up the winner's options, and return whether they were new and there was time.

        With no winner, take the fastest that the test inputs have not judged, as with pins, or at last the original's.
        """
        best = self.confirmer.best
        alone = (each for each in self.confirmer.records if each.expected and not each.variant and not each.test)
        speedups = {each.choices: each.expected or 1 for each in ([best] if best else alone)}
        if not (waiting := [each for each in [*speedups, *[()] * (not best)] if each not in self._taken_up]):
            return False
        choices = max(waiting, key=lambda each: speedups.get(each, 1))
        if self.budget.spare() > 0:
            with because("searching"):
                self._search_in_turn([(choices, speedups.get(choices, 1))])
        self.budget.was_spent |= choices not in self._taken_up
        return choices in self._taken_up

    def _evaluator_for(self, choices: Choices) -> RecordingEvaluator:
        shared = self._shared
        if choices not in shared.programs:
            targets = Targets(self._original, choices, self._pins, paper=self._plan.paper)
            shared.programs[choices] = targets, Measurer(self._original, choices)
        if choices not in self._evaluators:
            targets, measurer = shared.programs[choices]
            self._evaluators[choices] = RecordingEvaluator(measurer, targets, self._criteria, shared.gates, self.budget)
            self._evaluators[choices].on_milestone = self.confirmer.milestone
        return self._evaluators[choices]

    def _search(self, evaluator: RecordingEvaluator, speedup: float) -> None:
        targets, measurer, plan = evaluator.targets, evaluator.measurer, self._plan
        pins, start = self._pins, self._start
        targets.take_profile(self._set_up_early)
        has_options = bool(self._original.config.options)
        if has_options and plan.search == "auto":  # it may be from other options
            start = frozenset(each for each in start if each.target in targets.profile.loops)
        if idle := sorted(each.target for each in pins | start if each.target not in targets.profile.loops):
            self._idle = f"{idle[0]} is pinned or in the starting variant, but never runs on the training inputs"
            self._idle += ", with the options that were tried" * has_options
            return
        if (note := refused_note(targets.profile, self._original.catalog)) and note not in self._original.warnings:
            self._original.session.progress.say(note)
            self._original.warnings.insert(0, note)
        self.searched.append(evaluator)
        self._set_up(evaluator)
        if pins and not (
            evaluator.screen([pins])[0].within and not evaluator.objection(evaluator.records[pins], is_finalist=True)
        ):
            return  # the result's advice says why
        searcher = self._searchers[measurer.choices] = (
            AutoSearcher(evaluator, start, plan.max_loops, speedup)
            if plan.search == "auto"
            else PaperSearcher(evaluator, start, plan.max_loops, plan.search)
        )
        searcher.search()

    def _set_up_early(self, draft: Targets) -> None:
        """Set up from a draft of the profile. The real set-up then finds its build made, and its answers stored."""
        if not self._pins | self._start:  # which may name loops that never run
            measurer = Measurer(self._original, draft.choices)
            self._set_up(RecordingEvaluator(measurer, draft, self._criteria, self._shared.gates, self.budget))

    def _set_up(self, evaluator: RecordingEvaluator) -> None:
        """Build the switchable binary. Then, beside the first probes, make the checks that may stop the tune."""
        targets, measurer, original = evaluator.targets, evaluator.measurer, self._original
        steered = self._pins | {each for each in self._start if each.target in targets.profile.loops}
        is_auto = self._plan.search == "auto"
        if loops := loops_to_switch(targets, steered):
            measurer.binary = measurer.binary or switchable_for_search(targets, loops)
        is_plain = is_auto and not steered and not measurer.choices  # otherwise the probes depend on earlier runs
        with original.session.early("probing", [partial(run_first_probes, evaluator)] * is_plain, NEEDED):
            prove_loaded(original, loops, measurer.binary)
            original.clock  # noqa: B018 (it needs every baseline)
            if measurer.binary:
                holds = is_auto and "doing-nothing" not in original.config.loops.allow
                evaluator.do_nothing = measure_do_nothing(targets, measurer.binary, self._criteria, holds=holds)

    def _judge(self) -> None:
        with because("confirming"):
            self.confirmer.judge(self._gated_chains())

    def _gated_chains(self) -> list[list[Record]]:
        """Return the chains, once the first one's boldest patch has passed every gate. Its others hold like edits.

        Where a budget leaves no time to go on without an edit at fault, only the winner is gated.
        """
        while self.budget.left() > self.budget.the_gates() + 2 * self.budget.a_finalist():
            chain = next(iter(chains := self.confirmer.next_chains()), [])
            record = max((each for each in chain if each.variant), key=lambda each: each.expected or 0, default=None)
            with self.confirmer.expecting(chain):
                objection = record and self._evaluators[record.choices].objection(record, is_finalist=True)
            if not record or not objection:
                return chains
            if objection.given.under(()) in self._original.project.test:
                self.confirmer.forfeit(record.choices)
            if culprit := self._evaluators[record.choices].culprit(record, objection):
                with because("searching"):
                    self._searchers[record.choices].rule_out(culprit, record.variant)
                    self._searchers[record.choices].search()
        return self.confirmer.next_chains()
