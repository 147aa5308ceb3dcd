"""The evaluator that searches run on: it answers with real measurements, and keeps a record of every variant."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from looppunch.driver.errors import UsageError
from looppunch.driver.measuring.jobs import Failure, Trial
from looppunch.driver.measuring.timing import Speed
from looppunch.driver.project import Input
from looppunch.driver.search.evaluator import Action, Screened, Variant
from looppunch.driver.tuning.examiner import Examiner
from looppunch.driver.tuning.record import Measured, Record, Standard
from looppunch.driver.tuning.subject import Subject
from looppunch.driver.tuning.switchboard import Switchboard
from looppunch.rewriter.spec import Perforation, Refused

CLEAR_GAIN = 1.2
FIRST_MILESTONE = 1.1
MILESTONE_GAIN = 1.5
AFFORDABLE = 125
USUAL_PAIRS = 9
ENDLESS = 30 * 86_400


@dataclass(frozen=True)
class Note:
    action: Action
    perforation: Perforation
    variant: Variant
    reason: str


class Ledger:
    """`deadline`, on the monotonic clock, is only for planning; `Measurements.before_work` enforces it."""

    def __init__(
        self,
        subject: Subject,
        examiner: Examiner,
        switchboard: Switchboard | None,
        standard: Standard,
        deadline: float | None = None,
    ) -> None:
        self.subject = subject
        self.examiner = examiner
        self.switchboard = switchboard
        self.standard = standard
        self.bound, self.worst, self.min_gain = standard.bound, standard.worst, standard.min_gain
        self.width = max(2, subject.session.executor.capacity)
        self.hosts = subject.session.executor.hosts
        self.records: dict[Variant, Record] = {}
        self.notes: list[Note] = []
        self.slowest_confirmation = 0.0
        self._deadline = deadline
        self._session = subject.session
        self._train, self._test = subject.session.project.train, subject.session.project.test

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        new = [variant for variant in dict.fromkeys(variants) if variant not in self.records]
        self._for_each("screening", "Screening", self._screen_one, new)
        if new and self.subject.config.measure.memcheck == "all":
            self.are_clean([variant for variant in new if self.records[variant].train.within])
        return [self.records[variant].screened for variant in variants]

    def build(self, variants: Sequence[Variant]) -> None:
        """Replaces the switchable binary's figures for survivors with those of their own builds."""

        def rebuild(variant: Variant, at_once: int) -> None:
            self.records[variant].train = self._judge_own_build(variant, at_once)
            self.records[variant].own_build = True

        self.screen(variants)
        wanted = [v for v in dict.fromkeys(variants) if self.records[v].train.within and not self.records[v].own_build]
        self._for_each("building", "Building", rebuild, wanted)

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        self.build(variants)
        untimed = [
            v for v in dict.fromkeys(variants) if self.records[v].train.within and not self.records[v].train.speed
        ]
        self._for_each("timing", "Timing", self._time_one, untimed)
        return [self.records[v].train.speed if self.records[v].train.within else None for v in variants]

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        edited = [variant for variant in variants if variant]
        self.build(edited)
        sound = [variant for variant in variants if not variant or self.records[variant].train.within]
        self._stage("Counting instructions")
        with self._session.phase("counting"):
            counts = self.examiner.instructions(list(map(self.subject.recipe, sound)), self._train)
        return list(map(dict(zip(sound, counts, strict=True)).get, variants))

    def is_clean(self, variant: Variant) -> bool:
        return self.are_clean([variant])[0]

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        self.build(variants)
        records = {variant: self.records[variant] for variant in variants}
        unchecked = [variant for variant, each in records.items() if not each.checker and not each.train.failure]
        memory = self.examiner.memory
        hasty = memory.is_hasty  # read once, so that a repeated tune asks for the same jobs whichever ends first

        def check(variant: Variant, _: int) -> None:
            if failure := memory.error(variant, self._train, self._session.executor.capacity, hasty):
                records[variant].train.fail(failure)
            else:
                records[variant].checker = memory.tool

        self._for_each("memory checks", "Checking memory", check, unchecked)
        return [not records[variant].train.failure for variant in variants]

    def fails_like(self, variant: Variant, dirty: Variant) -> bool:
        self.build([variant])
        record, work = self.records[variant], self.subject.profile.work
        if not record.checker and not record.train.failure:
            self._stage("Tracing a memory error")
            with self._session.phase("memory checks"):
                slowdown = max(1, work(record.kept) / work(self.records[dirty].kept))
                if failure := self.examiner.memory.probe(variant, dirty, slowdown):
                    record.train.fail(failure)
        return record.train.failure is not None

    def milestone(self, variant: Variant) -> None:
        confirmed = [MILESTONE_GAIN * each.speedup for each in self.having("ok")]
        if self.records[variant].speedup >= max(confirmed, default=FIRST_MILESTONE):
            self.confirm(variant)

    def confirm(self, variant: Variant, *, closely: bool = False) -> None:
        """The last checks before a variant is reported: memory, the test inputs, and a timing on fresh runs."""
        began, record = time.monotonic(), self.records[variant]
        self.time([variant])
        if record.verdict(self.standard) != "unconfirmed" or not self.is_clean(variant):
            return
        is_clear = record.train.speed is not None and record.train.speed.low > CLEAR_GAIN  # else it must pass twice
        if self.test(variant) and closely and is_clear and self._deadline is None:  # a budget might end a long timing
            self.time_closely(record)
        else:
            self._stage("Timing again on fresh runs")
            with self._session.phase("timing"):
                self.examiner.time(record.train, self.subject.recipe(variant), self._train, "confirmation")
            record.retimed = True
        self.slowest_confirmation = max(self.slowest_confirmation, time.monotonic() - began)

    def time_closely(self, record: Record) -> None:
        """For the best variant, whose figures are the ones that get quoted."""
        self._stage("Timing the best variant")
        recipe = self.subject.recipe(record.variant)
        with self._session.phase("timing"):
            self.examiner.time(record.train, recipe, self._train, "best")
            record.retimed = record.closely_timed = True
            if record.test and not record.test.failure and record.verdict(self.standard) == "ok":
                self.examiner.time(record.test, recipe, self._test, "test")

    def test(self, variant: Variant) -> bool:
        """Whether the bound holds on the test inputs, if there are any. No search calls this."""
        record = self.records[variant]
        if self._test and not record.test:
            with self._session.phase("screening"):
                record.test = self.measure(variant, self._test)
        return not record.test or record.test.within

    def measure(self, variant: Variant, inputs: Sequence[Input]) -> Measured:
        """The errors of the variant's own build on all of `inputs`."""
        trials = [Trial(self.subject.recipe(variant), given) for given in inputs]
        measured, _ = self.examiner.judge(trials, Standard(math.inf, None, 0), len(trials))
        measured.within = measured.within and not self.standard.is_missed(measured.errors, len(inputs))
        return measured

    def having(self, *verdicts: str) -> list[Record]:
        return [record for record in list(self.records.values()) if record.verdict(self.standard) in verdicts]

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        self.notes.append(Note(action, perforation, variant, reason))

    def affordable(self) -> int:
        if self._deadline is None:
            return AFFORDABLE
        return int((self._deadline - time.monotonic()) / 2 / self._seconds_a_combination())

    def announce(self, combinations: int, loops: int) -> None:
        seconds = combinations * self._seconds_a_combination()
        plan = f"{combinations:,} combinations of {loops} loops, in up to about {_duration(seconds)}"
        if seconds > ENDLESS and self._deadline is None:
            raise UsageError(f"an exhaustive search would try {plan}. Add --max-loops 4, or use --search hybrid")
        self._session.progress.say(f"Exhaustive search: {plan}." + " --max-loops makes it fewer." * (seconds > 600))

    def _seconds_a_combination(self) -> float:
        """If it is within the bound: a run of each input to screen, a build, another run of each, and the pairs."""
        runs = [each.wall for each in self.subject.habits]
        phases, tally = self._session.phases, self._session.tally()
        build = phases.get("building", 0) / tally["builds"] if phases.get("building") and tally["builds"] else 1
        return 2 * sum(runs) / self.width + build + 2 * USUAL_PAIRS * sum(runs) / len(runs)

    def _screen_one(self, variant: Variant, at_once: int) -> None:
        profile = self.subject.profile
        kept, work, board = profile.predict(variant), None, self.switchboard
        slower = False
        is_enough = self.subject.clock != "instructions" and all(each.loop in profile.watched for each in variant)
        trials = board.trials(variant, self._train) if board else None
        if board and trials:
            measured, runs = self.examiner.judge(trials, self.standard, at_once)
            if measured.within and (counted := board.kept(runs)):
                kept |= counted
                work, slower = profile.work(kept), board.looks_slower(runs)
        else:
            measured = self._judge_own_build(variant, at_once)
        self.records[variant] = Record(
            variant, measured, not trials, kept if measured.within else {}, work, slower, is_enough
        )

    def _judge_own_build(self, variant: Variant, at_once: int) -> Measured:
        try:
            recipe = self.subject.recipe(variant)
        except Refused as refusal:
            return Measured(failure=Failure("build-failed", f"the edits cannot be combined: {refusal}"))
        return self.examiner.judge([Trial(recipe, given) for given in self._train], self.standard, at_once)[0]

    def _time_one(self, variant: Variant, _: int) -> None:
        self.examiner.time(self.records[variant].train, self.subject.recipe(variant), self._train, "search")

    def _for_each(self, phase: str, title: str, work: Callable[[Variant, int], None], variants: list[Variant]) -> None:
        """Where there are fewer variants than places, each runs several inputs at once."""
        if not variants:
            return
        self._stage(title, len(variants))
        at_once = max(1, self._session.executor.capacity // len(variants))

        def counted(variant: Variant) -> None:
            work(variant, at_once)
            self._session.progress.advance()

        with self._session.phase(phase):
            self._session.each(counted, variants)

    def _stage(self, title: str, total: int | None = None) -> None:
        best = max((each.speedup for each in self.records.values() if each.retimed and each.train.within), default=0)
        so_far = f"{len(self.records)} tried" + (f", best {best:.2f}×" if best else "")
        self._session.progress.stage(f"{title} ({so_far})", total)


def _duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
