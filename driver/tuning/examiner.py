"""Puts one variant through one kind of test, with as few jobs as settle it."""

from collections.abc import Sequence
from statistics import fmean

from looppunch.driver.errors import OriginalError, UsageError
from looppunch.driver.measuring.count import Count
from looppunch.driver.measuring.jobs import Time, Trial, Tried
from looppunch.driver.measuring.timing import Purpose, Speed, estimate, goal_for
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.project import Input
from looppunch.driver.tuning.memory import MemoryChecker
from looppunch.driver.tuning.record import Measured, Standard
from looppunch.driver.tuning.subject import Subject

COUNT_TOLERANCE = 0.01


class Examiner:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._ask = subject.measurements.ask
        self._clock = subject.clock
        self._is_uncountable = False
        self.memory = MemoryChecker(subject)

    def judge(self, trials: Sequence[Trial], standard: Standard, at_once: int = 1) -> tuple[Measured, list[Tried]]:
        """Stops at the first input that settles a failure."""
        measured, runs = Measured(), []
        for tried in self._subject.measurements.in_waves(trials, at_once):
            runs.append(tried)
            measured.errors.append(tried.error)
            measured.failure = tried.failure
            if measured.failure or standard.is_missed(measured.errors, len(trials)):
                return measured, runs
        measured.within = True
        return measured, runs

    def instructions(self, recipes: Sequence[Recipe], inputs: Sequence[Input]) -> list[float | None]:
        """As parts of the original's. None where Cachegrind cannot run, and for threads, which it takes in turn."""
        session = self._subject.session
        is_countable = session.executor.has_valgrind and self._clock != "wall"
        if not is_countable or self._subject.config.measure.checker == "sanitizers" or self._is_uncountable:
            return [None] * len(recipes)
        jobs = list(dict.fromkeys(Count(recipe, given) for recipe in [Recipe(), *recipes] for given in inputs))
        counts = dict(zip(jobs, session.each(self._ask, jobs), strict=True))

        def total(recipe: Recipe) -> int:
            runs = [counts[Count(recipe, given)] for given in inputs]
            return 0 if any(run.failure for run in runs) else sum(run.instructions for run in runs)

        self._is_uncountable = not total(Recipe())
        return [total(each) / total(Recipe()) if total(each) and total(Recipe()) else None for each in recipes]

    def _require_repeatable_count(self) -> None:
        """Threads that spin while they wait execute as many instructions as the scheduler happens to allow."""
        if self._subject.habits[0].threaded:
            given = self._subject.session.project.train[0]
            low, high = sorted(self._ask(Count(Recipe(), given, repeat)).instructions for repeat in (0, 1))
            if high > (1 + COUNT_TOLERANCE) * low:
                raise UsageError(
                    f"two runs of the original execute {low:,} and {high:,} instructions{given.on}, so that count "
                    'does not measure its work. Set clock = "auto" under [measure], or run it on one thread'
                )

    def time(self, measured: Measured, recipe: Recipe, inputs: tuple[Input, ...], purpose: Purpose) -> None:
        if self._clock == "instructions":
            jobs = [Count(each, given) for given in inputs for each in (Recipe(), recipe)]
            counts = self._subject.session.each(self._ask, jobs)
            if failure := next((each.failure for each in counts[::2] if each.failure), None):
                raise OriginalError(
                    f'clock = "instructions" runs the original under Valgrind, where {failure.reason}. '
                    'Build it without -march=native, or set clock = "auto"'
                )
            self._require_repeatable_count()
            failure = next((each.failure for each in counts if each.failure), None)
            pairs = zip(counts[::2], counts[1::2], strict=True)
            samples = [[(float(original.instructions), float(variant.instructions))] for original, variant in pairs]
            speed = Speed.exact(fmean(original / max(variant, 1) for ((original, variant),) in samples))
        else:
            settings = self._subject.config.measure
            goal = goal_for(purpose, settings.min_gain, settings.max_pairs)
            timed = self._ask(Time(recipe, inputs, self._clock, goal, purpose))
            failure, samples = timed.failure, timed.samples
            speed = Speed.exact(1) if failure else estimate(samples)
        if failure:
            measured.fail(failure)
        else:
            measured.speed, measured.samples = speed, samples
