"""Takes one kind of measurement of one variant, with as few jobs as settle it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.build.build_dir import ORIGINAL
from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.measure.count import CountJob, CountResult
from looppunch.driver.measure.pairs import TimeJob, TimeResult
from looppunch.driver.measure.timing import Purpose, Speed, estimate, goal_for
from looppunch.driver.measure.trial import TrialJob, TrialResult
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement
from looppunch.driver.tune.switchable import SwitchableBinary
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.errors import Refused

Runs = dict[Input, TrialResult]


class Measurer:
    """It keeps no record and gives no verdict. Variants run with the options in `choices`.

    `binary` is the one to screen on, if there is one. With `anew`, a method takes nothing from an earlier command.
    """

    def __init__(self, original: Original, choices: Choices = (), binary: SwitchableBinary | None = None) -> None:
        self.original, self.choices, self.binary = original, choices, binary
        self._cache = original.cache

    def can_imitate(self, variant: Variant) -> bool:
        return bool(self.binary and self.binary.trial(variant, self.original.project.train[0]))

    def errors(
        self, variant: Variant, criteria: Criteria, inputs: Sequence[Input], *, own: bool = True, anew: bool = False
    ) -> tuple[Measurement, Runs]:
        """Run the inputs in turn, until one settles a failure. Unless `own`, the switchable binary may stand in."""
        measured, runs = Measurement(), Runs()
        try:
            jobs = [self._trial(variant, given, own=own) for given in inputs]
        except Refused as refusal:
            measured.add(inputs[0], TrialResult(Failure("build-failed", f"the edits cannot be combined: {refusal}")))
            return measured, runs
        with self._cache.in_turn([replace(job, regions=bool(criteria.region)) for job in jobs], anew=anew) as results:
            for given, run in zip(inputs, results, strict=True):
                measured.add(given, run)
                runs[given] = run
                if run.failure or criteria.is_missed(measured, len(jobs)):
                    return measured, runs
        measured.within = True
        return measured, runs

    def _trial(self, variant: Variant, given: Input, *, own: bool) -> TrialJob:
        imitation = self.binary.trial(variant, given) if self.binary and not own else None
        return imitation or TrialJob(self.original.spec(variant), given.under(self.choices))

    def instructions(self, variants: Sequence[Variant], inputs: Sequence[Input]) -> list[float | None] | None:
        """Return each one's share of the unedited program's instructions, unless those say nothing of the time."""
        original = self.original
        if not original.session.scheduler.has_valgrind or original.config.measure.checker == "sanitizers":
            return None
        if original.clock == "wall":
            return None
        counts = self._counts([(each, self.choices) for each in [frozenset(), *variants]], inputs)
        whole, *totals = (0 if any(r.failure for r in runs) else sum(r.instructions for r in runs) for runs in counts)
        return [total / whole or None for total in totals] if whole else None

    def _counts(
        self, programs: Sequence[tuple[Variant, Choices]], inputs: Sequence[Input], *, anew: bool = False
    ) -> list[list[CountResult]]:
        spec = self.original.spec
        jobs = [[CountJob(spec(variant), given.under(choices)) for given in inputs] for variant, choices in programs]
        distinct = list(dict.fromkeys(job for each in jobs for job in each))
        results = dict(zip(distinct, self._cache.get_all(distinct, anew=anew), strict=True))
        return [[results[job] for job in each] for each in jobs]

    def time(
        self,
        variant: Variant,
        measured: Measurement,
        inputs: Sequence[Input],
        purpose: Purpose,
        *,
        most: int | None = None,
        against: Choices = (),
        anew: bool = False,
    ) -> None:
        """Add the variant's speed on a few of the inputs, or its failure, to `measured`.

        `most` limits the pairs, where time is short. The original runs with the options in `against`.
        """
        inputs = sample_of(inputs)
        if self.original.clock == "instructions":
            result = self._counted_pairs(variant, inputs, against, anew)
            speed = Speed.exact(fmean(before / max(after, 1) for ((before, after),) in result.samples))
        else:
            settings = self.original.config.measure
            goal = goal_for(purpose, settings.min_gain, settings.max_pairs)
            goal = goal if most is None else replace(goal, max_pairs=min(goal.max_pairs, max(most, goal.min_pairs)))
            chosen = tuple(given.under(self.choices) for given in inputs)
            job = TimeJob(self.original.spec(variant), chosen, self.original.clock, goal, purpose, against)
            has_own_core = self.original.session.scheduler.timing_cores > 0 and not self.original.is_threaded
            result = self._cache.get(replace(job, has_own_core=has_own_core), anew=anew)
            speed = Speed.exact(1) if result.failure else estimate(result.samples)
        if result.failure:
            measured.fail(result.failure)
        else:
            measured.speed, measured.load = speed, result.load
            measured.samples = dict(zip(inputs, result.samples, strict=True))

    def _counted_pairs(self, variant: Variant, inputs: Sequence[Input], against: Choices, anew: bool) -> TimeResult:
        before, after = self._counts([(frozenset(), against), (variant, self.choices)], inputs, anew=anew)
        if failure := next((each.failure for each in before if each.failure), None):
            raise OriginalError(
                f'clock = "instructions" runs the original under Valgrind, where {failure.reason}. '
                'Build it without -march=native, or set clock = "auto"'
            )
        if self.original.is_threaded:  # threads that spin execute as much as they happen to be allowed
            repeat = CountJob(ORIGINAL, inputs[0].under(against), 1)
            first, again = before[0].instructions, self._cache.get(repeat, anew=anew).instructions
            if not math.isclose(first, again, rel_tol=SETTINGS.slight_share):
                raise UsageError(
                    f"two runs of the original execute {first:,} and {again:,} instructions{inputs[0].on}, so that "
                    'count does not measure its work. Set clock = "auto" under [measure], or run it on one thread'
                )
        samples = [[(float(a.instructions), float(b.instructions))] for a, b in zip(before, after, strict=True)]
        return TimeResult(next((each.failure for each in after if each.failure), None), samples)
