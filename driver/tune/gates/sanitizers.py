"""The sanitizers' gates: addresses and undefined behaviour in one build, and data races in another.

A variant's sanitized build is a canary build, so the first also shows that planted errors are caught.
"""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.wrapper.arguments import UNITS
from looppunch.driver.measure.findings import UNDEFINED
from looppunch.driver.measure.memcheck import MemcheckJob
from looppunch.driver.model.verdict import Failure
from looppunch.driver.tune.gates.comparison import Unusable, new_error, require_planted
from looppunch.driver.tune.original import Original

PLANTED = {"a write past a block": "heap-buffer-overflow", "a signed overflow": UNDEFINED}
NAME, THREAD_NAME = "the sanitizers", "ThreadSanitizer"


class Sanitizers:
    """Each method returns the first new error with its input, and raises Unusable if it cannot check."""

    def __init__(self, original: Original) -> None:
        self._saw_threads = False
        self._original, self._cache = original, original.cache
        self._is_prepared = self._is_proved = False

    @property
    def has_threads(self) -> bool:
        return self._saw_threads or self._original.is_threaded

    def prepare(self) -> None:
        """Build and run the original. Where there are several units, later builds reuse most of its objects."""
        if sum(name.endswith(tuple(UNITS)) for name in self._original.session.survey().read) > 1:
            self._is_prepared = True
            self._cache.get(MemcheckJob(BuildSpec(mode="sanitized"), self._original.project.train[0], False, 0, True))

    def prove(self, spec: BuildSpec) -> None:
        """Raise Unusable unless the errors planted in this build are caught, or those in an earlier one were."""
        if self._is_proved:
            return
        if self._is_prepared:
            self.prepare()  # to wait for those objects
        for given in self._original.project.train:
            checked = self._cache.get(MemcheckJob(replace(spec, mode="sanitized", canary=True), given, plants=True))
            if checked.findings or checked.failure:  # otherwise this input may not load the edited code
                break
        require_planted(checked, PLANTED, NAME)
        self._is_proved = True

    def memory_error(self, spec: BuildSpec, inputs: Sequence[Input]) -> tuple[Failure, Input] | None:
        self.prove(spec)
        jobs = [MemcheckJob(replace(spec, mode="sanitized", canary=True), given) for given in inputs]
        with self._cache.in_turn(jobs) as results:
            for job, checked in zip(jobs, results, strict=True):
                self._saw_threads |= checked.has_threads
                if failure := new_error(self._original, job, checked, NAME):
                    return failure, job.given
        return None

    def race(self, spec: BuildSpec, inputs: Sequence[Input]) -> tuple[Failure, Input] | None:
        jobs = [MemcheckJob(replace(spec, mode="threads"), given) for given in inputs]
        with self._cache.in_turn(jobs) as results:
            for job, checked in zip(jobs, results, strict=True):
                if failure := new_error(self._original, job, checked, THREAD_NAME):
                    return failure, job.given
                if not checked.watches_threads:
                    raise Unusable(f"{THREAD_NAME} does not start in this program")
        return None
