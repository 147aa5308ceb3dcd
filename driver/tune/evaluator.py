"""Answers a search's questions: from the records where it can, and else by having variants measured side by side."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from statistics import fmean

from looppunch.driver.base.errors import UsageError
from looppunch.driver.execute.cache import before_work
from looppunch.driver.execute.queue import GUESSED, Task, is_main, is_needed
from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.search.evaluator import Action, Evaluator, Screened, Variant
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.records import Note, Record, Records
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.transforms.spec import Perforation


class RecordingEvaluator:
    """Implements search.evaluator.Evaluator. `deadline`, on the queue's clock, is only for planning.

    `before_checks` is told of each variant that is about to be timed, counted or checked. A `caption` is shown in the
    progress line, in place of the number of variants tried.
    """

    def __init__(self, measurer: Measurer, criteria: Criteria, deadline: float | None = None) -> None:
        self.measurer = measurer
        self.original = measurer.original
        self.session = measurer.original.session
        self.criteria = criteria
        self.deadline = deadline
        self.records: Records = {}
        self.notes: list[Note] = []
        self.confirmed = 0.0  # the greatest speedup that has passed every check, to show
        self.caption = ""
        self.on_milestone: Callable[[Variant], None] = lambda _: None
        self.before_checks: Callable[[Variant], None] = lambda _: None
        self.bound, self.worst, self.min_gain = criteria.bound, criteria.worst, criteria.min_gain
        self.edit_price = criteria.edit_price or 0
        self.width = max(2, self.session.queue.capacity)
        self._train = self.session.project.train
        self._probes: dict[Variant, Screened] = {}
        self._guesses: list[Task] = []

    def apart(self) -> "RecordingEvaluator":
        """Return an evaluator with records of its own, for another task."""
        return RecordingEvaluator(self.measurer, self.criteria, self.deadline)

    def guess(self, questions: Sequence[Callable[[Evaluator], object]]) -> None:
        def ask(question: Callable[[Evaluator], object]) -> None:
            question(self.apart())

        self.session.queue.withdraw(self._guesses)
        self._guesses = [self.session.queue.start(partial(ask, each), GUESSED) for each in questions]

    def probe(self, variant: Variant) -> Screened:
        if variant not in self._probes:
            with self.stage("screening", "Screening"):
                is_lazy = self.session.config.measure.memcheck == "lazy"
                record = self.measurer.probe(variant, self.criteria) if is_lazy else None
            if record and variant:
                self.records.setdefault(variant, record)
            self._probes[variant] = self._screened(record) if record else self.screen([variant])[0]
        return self._probes[variant]

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        def screen_one(variant: Variant) -> None:
            self.records[variant] = self.measurer.screen(variant, self.criteria)

        new = [each for each in dict.fromkeys(variants) if each not in self.records or self.records[each].partial]
        self._for_each("screening", "Screening", screen_one, new)
        if new and self.session.config.measure.memcheck == "all":
            self.are_clean(self._within(new))
        return [self._screened(self.records[variant]) for variant in variants]

    def _screened(self, record: Record) -> Screened:
        """The count of work may stand in for a timing only if it covers every edit."""
        train, watched = record.train, self.original.profile.watched
        is_enough = self.original.clock != "instructions" and all(each.target in watched for each in record.variant)
        error, work = math.inf if train.failure else train.error, record.work if is_enough else None
        return Screened(train.within, error, tuple(train.errors), work, record.kept, record.slower, record.partial)

    def build(self, variants: Sequence[Variant]) -> None:
        """Replace the switchable binary's figures, where they are within the bound, with those of real builds."""

        def build_one(variant: Variant) -> None:
            self.records[variant].train = self.measurer.errors(variant, self.criteria)
            self.records[variant].own_build = True

        self.screen(variants)
        unbuilt = [variant for variant in self._within(variants) if not self.records[variant].own_build]
        for variant in unbuilt:
            self.before_checks(variant)
        self._for_each("building", "Building", build_one, unbuilt)

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        def time_one(variant: Variant) -> None:
            self.measurer.time(variant, self.records[variant].train, self._train, "search")

        self.build(variants)
        untimed = [variant for variant in self._within(variants) if not self.records[variant].train.speed]
        self._for_each("timing", "Timing", time_one, untimed)
        return [self.records[v].train.speed if self.records[v].train.within else None for v in variants]

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        self.build([variant for variant in variants if variant])
        sound = [variant for variant in variants if not variant or self.records[variant].train.within]
        with self.stage("counting", "Counting instructions"):
            counts = dict(zip(sound, self.measurer.instructions(sound), strict=True))
        return list(map(counts.get, variants))

    def can_afford_count(self, gain: float) -> bool:
        """A count may take as large a share of the time left as the step would save of the program's."""
        runs = sum(each.wall for each in self.original.baselines)
        seconds = self._seconds_a_build() + SETTINGS.usual_callgrind_slowdown * runs / self.width
        return self.deadline is None or seconds < gain * (self.deadline - self.session.queue.now())

    def most_pairs(self) -> int | None:
        """Return how many pairs can be timed before the budget ends, if there is one."""
        pair = 2 * fmean(each.wall for each in self.original.baselines)
        return (
            None
            if self.deadline is None
            else int(SETTINGS.timing_allowance * (self.deadline - self.session.queue.now()) / pair)
        )

    def is_clean(self, variant: Variant) -> bool:
        return self.are_clean([variant])[0]

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        self.build(variants)
        records, memory = {variant: self.records[variant] for variant in variants}, self.measurer.memory
        stop_at_first = memory.stops_at_first  # read once, so that a repeated tune asks for the same jobs

        def check(variant: Variant) -> None:
            if failure := memory.error(variant, self._train, stop_at_first=stop_at_first):
                records[variant].train.fail(failure)
            else:
                records[variant].checker = memory.tool

        unchecked = [variant for variant, each in records.items() if not each.checker and not each.train.failure]
        self._for_each("memory checks", "Checking memory", check, unchecked)
        return [not records[variant].train.failure for variant in variants]

    def fails_like(self, variant: Variant, dirty: Variant) -> bool:
        self.build([variant])
        record, work = self.records[variant], self.original.profile.work
        if not record.checker and not record.train.failure:
            with self.stage("memory checks", "Tracing a memory error"):
                slowdown = max(1, work(record.kept) / work(self.records[dirty].kept))
                if failure := self.measurer.memory.probe(variant, dirty, slowdown):
                    record.train.fail(failure)
        return record.train.failure is not None

    def milestone(self, variant: Variant) -> None:
        self.on_milestone(variant)

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        self.notes.append(Note(action, perforation, variant, reason))

    def warn(self, message: str) -> None:
        """Add a warning about the search to the result, unless the search is only a guess."""
        if is_needed():
            self.original.warn(message)

    def affordable(self) -> int:
        if self.deadline is None:
            return SETTINGS.affordable_combinations
        return int((self.deadline - self.session.queue.now()) / 2 / self._seconds_a_combination())

    def announce(self, combinations: int, loops: int) -> None:
        seconds = combinations * self._seconds_a_combination()
        plan = f"{combinations:,} combinations of {loops} loops, in up to about {_duration(seconds)}"
        if seconds > SETTINGS.endless_seconds and self.deadline is None:
            raise UsageError(f"an exhaustive search would try {plan}. Add --max-loops 4, or use --search hybrid")
        self.session.progress.say(f"Exhaustive search: {plan}." + " --max-loops makes it fewer." * (seconds > 600))

    def wrap_up(self) -> None:
        before_work(lambda: None)

    def having(self, verdict: Verdict) -> list[Record]:
        return self.criteria.select(self.records, verdict)

    def stage(self, phase: str, title: str, total: int | None = None) -> AbstractContextManager[None]:
        """Show what is being done, and return a context that charges its time to `phase`."""
        if is_main():
            so_far = f"{len(self.records)} tried" + (f", best {self.confirmed:.2f}×" if self.confirmed else "")
            self.session.progress.stage(f"{title} ({self.caption or so_far})", total)
        return self.session.phase(phase, title.lower())

    def _seconds_a_combination(self) -> float:
        """Estimate the cost of one within the bound: two runs of each input, a build, and the timed pairs."""
        runs = [each.wall for each in self.original.baselines]
        return 2 * sum(runs) / self.width + self._seconds_a_build() + 2 * SETTINGS.usual_pairs * fmean(runs)

    def _seconds_a_build(self) -> float:
        built = (record.variant for record in list(self.records.values()) if record.own_build and record.train.within)
        costs = [self.session.host.builder.cost_of(self.original.spec(variant)) for variant in built]
        return fmean(costs) if any(costs) else 1

    def _within(self, variants: Sequence[Variant]) -> list[Variant]:
        return [variant for variant in dict.fromkeys(variants) if self.records[variant].train.within]

    def _for_each(self, phase: str, title: str, work: Callable[[Variant], None], variants: list[Variant]) -> None:
        is_shown = is_main()

        def counted(variant: Variant) -> None:
            work(variant)
            if is_shown:
                self.session.progress.advance()

        if variants:
            with self.stage(phase, title, len(variants)):
                self.session.each(counted, variants)


def _duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
