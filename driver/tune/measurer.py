"""Takes one kind of measurement of one variant, with as few jobs as settle it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.build.build_dir import ORIGINAL
from looppunch.driver.build.project import Input
from looppunch.driver.measure.count import CountJob, CountResult
from looppunch.driver.measure.pairs import TimeJob, TimeResult
from looppunch.driver.measure.timing import Purpose, Speed, estimate, goal_for
from looppunch.driver.measure.trial import TrialJob, TrialResult
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.memory import MemoryChecker
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement, Record
from looppunch.driver.tune.switchable import SwitchableBinary
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.errors import Refused


class Measurer:
    """It keeps no record and gives no verdict. `switchable` is the binary to screen on, if there is one."""

    def __init__(self, original: Original, switchable: SwitchableBinary | None = None) -> None:
        self.original = original
        self.memory = MemoryChecker(original)
        self._switchable = switchable
        self._cache = original.cache
        self._train = original.project.train

    def screen(self, variant: Variant, criteria: Criteria) -> Record:
        """Measure the error on the training inputs, without a build where the switchable binary can stand in."""
        if jobs := self._imitations(variant):
            return self._counted(variant, *self._errors(jobs, criteria))
        measured = self.errors(variant, criteria)
        return Record(variant, measured, True, self.original.profile.predict(variant) if measured.within else {})

    def probe(self, variant: Variant, criteria: Criteria) -> Record | None:
        """Measure the first of several inputs alone. None if that needs a build, says too little, or is not within."""
        binary, jobs = self._switchable, self._imitations(variant)
        if not binary or not jobs or len(jobs) < 2 or not all(binary.runs_on_first(each.target) for each in variant):
            return None
        measured, runs = self._errors(jobs[:1], criteria)
        return replace(self._counted(variant, measured, runs), partial=True) if measured.within else None

    def _imitations(self, variant: Variant) -> list[TrialJob] | None:
        jobs = self._switchable.trials(variant, self._train) if self._switchable else None
        if jobs:
            self.original.session.trace.variants[jobs[0].switches] = sorted(map(str, variant))
        return jobs

    def _counted(self, variant: Variant, measured: Measurement, runs: Sequence[TrialResult]) -> Record:
        """Return the record of runs of the switchable binary."""
        profile, binary = self.original.profile, self._switchable
        record = Record(variant, measured, False, profile.predict(variant) if measured.within else {})
        if binary and measured.within and (counted := binary.kept(runs)):
            record.kept |= counted
            record.work = profile.work(record.kept)
            record.slower = self.original.clock != "instructions" and binary.looks_slower(runs)  # so that it repeats
        return record

    def errors(self, variant: Variant, criteria: Criteria, inputs: Sequence[Input] = ()) -> Measurement:
        """Measure the error of the variant's own build, by default on the training inputs."""
        try:
            spec = self.original.spec(variant)
        except Refused as refusal:
            return Measurement(failure=Failure("build-failed", f"the edits cannot be combined: {refusal}"))
        return self._errors([TrialJob(spec, given) for given in inputs or self._train], criteria)[0]

    def proven_errors(self, variant: Variant, criteria: Criteria, inputs: Sequence[Input] = ()) -> Measurement:
        """Measure the error, and show that the run loads the edits. A tune shows that once, for all its variants."""
        self.original.clock  # noqa: B018 (it raises if the original's output cannot be measured)
        measured = self.errors(variant, criteria, inputs)
        measured.failure = measured.failure or self.original.prove_edits_run(self.original.spec(variant))
        return measured

    def _errors(self, jobs: Sequence[TrialJob], criteria: Criteria) -> tuple[Measurement, list[TrialResult]]:
        """Stop at the first input that settles a failure."""
        measured, runs = Measurement(), []
        with self._cache.in_turn([replace(job, regions=bool(criteria.region)) for job in jobs]) as results:
            for run in results:
                runs.append(run)
                measured.errors.append(run.error)
                measured.failure = run.failure
                if run.region and (not measured.region or run.region.error > measured.region.error):
                    measured.region = run.region
                if run.failure or criteria.is_missed(measured, len(jobs)):
                    return measured, runs
        measured.within = True
        return measured, runs

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        """Return each one's share of the original's instructions; None without Valgrind, or for a threaded program.

        The first input stands for all, if it runs every edited loop about as much as they do.
        """
        original, binary = self.original, self._switchable
        can_count = original.session.scheduler.has_valgrind and original.config.measure.checker != "sanitizers"
        if not can_count or original.clock == "wall":
            return [None] * len(variants)
        is_typical = binary and all(binary.runs_on_first(each.target) for variant in variants for each in variant)
        counts = self._counts([frozenset(), *variants], self._train[:1] if is_typical else self._train)
        whole, *totals = (0 if any(r.failure for r in runs) else sum(r.instructions for r in runs) for runs in counts)
        return [total / whole if total and whole else None for total in totals]

    def _counts(self, variants: Sequence[Variant], inputs: Sequence[Input]) -> list[list[CountResult]]:
        jobs = [[CountJob(self.original.spec(variant), given) for given in inputs] for variant in variants]
        distinct = list(dict.fromkeys(job for each in jobs for job in each))
        results = dict(zip(distinct, self._cache.get_all(distinct), strict=True))
        return [[results[job] for job in each] for each in jobs]

    def time(
        self,
        variant: Variant,
        measured: Measurement,
        inputs: tuple[Input, ...],
        purpose: Purpose,
        most: int | None = None,
    ) -> None:
        """Add the variant's speed, or its failure, to `measured`. `most` limits the pairs, where time is short."""
        if self.original.clock == "instructions":
            result = self._counted_pairs(variant, inputs)
            speed = Speed.exact(fmean(before / max(after, 1) for ((before, after),) in result.samples))
        else:
            settings = self.original.config.measure
            goal = goal_for(purpose, settings.min_gain, settings.max_pairs)
            goal = goal if most is None else replace(goal, max_pairs=min(goal.max_pairs, max(most, goal.min_pairs)))
            result = self._cache.get(TimeJob(self.original.spec(variant), inputs, self.original.clock, goal, purpose))
            speed = Speed.exact(1) if result.failure else estimate(result.samples)
        if result.failure:
            measured.fail(result.failure)
        else:
            measured.speed, measured.samples, measured.load = speed, result.samples, result.load

    def _counted_pairs(self, variant: Variant, inputs: Sequence[Input]) -> TimeResult:
        before, after = self._counts([frozenset(), variant], inputs)
        if failure := next((each.failure for each in before if each.failure), None):
            raise OriginalError(
                f'clock = "instructions" runs the original under Valgrind, where {failure.reason}. '
                'Build it without -march=native, or set clock = "auto"'
            )
        if self.original.baselines[0].threaded:  # threads that spin execute as much as they happen to be allowed
            first, again = before[0].instructions, self._cache.get(CountJob(ORIGINAL, inputs[0], 1)).instructions
            if not math.isclose(first, again, rel_tol=SETTINGS.count_tolerance):
                raise UsageError(
                    f"two runs of the original execute {first:,} and {again:,} instructions{inputs[0].on}, so that "
                    'count does not measure its work. Set clock = "auto" under [measure], or run it on one thread'
                )
        samples = [[(float(a.instructions), float(b.instructions))] for a, b in zip(before, after, strict=True)]
        return TimeResult(next((each.failure for each in after if each.failure), None), samples)
