"""Puts one variant through one kind of test, with as few jobs as settle it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

from looppunch.driver.errors import MissingToolError, OriginalError
from looppunch.driver.measuring.findings import novel
from looppunch.driver.measuring.jobs import INSTALL_VALGRIND, Count, Failure, Job, Time, Trial, Tried, on
from looppunch.driver.measuring.memcheck import Checked, Memcheck
from looppunch.driver.measuring.timing import Purpose, Speed, estimate, goal_for
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.project import Input
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tuning.record import Checker, Measured, Standard
from looppunch.driver.tuning.subject import Subject

T = TypeVar("T")

UNCHECKED = "Memory was checked with AddressSanitizer, so reads of uninitialised memory went unchecked."


class _ValgrindCannotRun(Exception):
    pass


class Examiner:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._ask = subject.measurements.ask
        self.checker: Checker = "valgrind"
        chosen, self._clock = subject.config.measure.checker, subject.clock
        if not subject.session.executor.has_valgrind and (chosen == "valgrind" or self._clock == "instructions"):
            raise MissingToolError(f"Valgrind is not on PATH, and [measure] asks for it. {INSTALL_VALGRIND}")
        if chosen == "sanitizers":
            self._use_sanitizers("")
        elif not subject.session.executor.has_valgrind:
            self._use_sanitizers(f" Valgrind is not on PATH. {INSTALL_VALGRIND}.")

    def judge(self, trials: Sequence[Trial], standard: Standard, at_once: int = 1) -> tuple[Measured, list[Tried]]:
        """Stops at the first input that settles a failure."""
        measured, runs = Measured(), []
        for tried in self._in_waves(trials, at_once):
            runs.append(tried)
            measured.errors.append(tried.error)
            measured.failure = tried.failure
            if measured.failure or standard.is_missed(measured.errors, len(trials)):
                return measured, runs
        measured.within = True
        return measured, runs

    def time(self, measured: Measured, recipe: Recipe, inputs: tuple[Input, ...], purpose: Purpose) -> None:
        if self._clock == "instructions":
            jobs = [Count(each, given) for given in inputs for each in (Recipe(), recipe)]
            counts = self._subject.session.each(self._ask, jobs)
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

    def memory_error(self, variant: Variant, inputs: Sequence[Input], at_once: int) -> Failure | None:
        """The original is checked only where the variant has findings to compare."""
        recipe = self._subject.recipe(variant)
        if self.checker == "sanitizers":
            recipe = replace(recipe, flavour="sanitized")
        elif any(self._frees(each.loop) for each in variant):
            recipe = replace(recipe, flavour="allocating")
        jobs = [Memcheck(recipe, given) for given in inputs]
        try:
            for job, checked in zip(jobs, self._in_waves(jobs, at_once), strict=True):
                if failure := self._compare(job, checked):
                    return failure
        except _ValgrindCannotRun as error:
            self._use_sanitizers(f" Valgrind cannot run the original: {error}.")
            return self.memory_error(variant, inputs, at_once)
        return None

    def _frees(self, name: str) -> bool:
        loop = self._subject.loops[name]
        lines = self._subject.catalog.sources[loop.file].split(b"\n")[loop.line - 1 : loop.end_line]
        return any(re.search(rb"(?i)free\w*\s*\(", line) for line in lines)

    def _compare(self, job: Memcheck, checked: Checked) -> Failure | None:
        if not checked.failure and not checked.findings:
            return None
        original = self._ask(Memcheck(Recipe(flavour=job.recipe.flavour), job.given))
        if original.failure:
            if job.recipe.flavour != "sanitized" and self._subject.config.measure.checker == "auto":
                raise _ValgrindCannotRun(original.failure.reason)
            kind = MissingToolError if original.failure.verdict == "build-failed" else OriginalError
            raise kind(
                f"no variant can be checked for memory errors: with {self.checker}, {original.failure.reason}.\n"
                f"{original.failure.detail[-1000:]}\nValgrind cannot run AVX-512, so build without -march=native; "
                "the sanitizers need the compiler's runtime (libasan, or libclang-rt-dev)."
            )
        blobs = self._subject.session.workshop.blobs
        edited = {name: blobs.path(blob).read_bytes() for name, blob in job.recipe.edits}
        if new := novel(checked.findings, original.findings, self._subject.catalog.sources, edited):
            site = new[0].site
            where = f" at {site.file}:{site.line}" if site.in_project else ""
            detail = "\n\n".join(each.describe() for each in new[:3])
            return Failure("memory-error", f"{new[0].what}{where}{on(job.given)}", detail)
        return checked.failure and replace(checked.failure, reason=f"under {self.checker}, {checked.failure.reason}")

    def _use_sanitizers(self, why: str) -> None:
        self.checker = "sanitizers"
        self._subject.warn(UNCHECKED + why)

    def _in_waves(self, jobs: Sequence[Job[T]], at_once: int) -> Iterator[T]:
        for start in range(0, len(jobs), at_once):
            yield from self._subject.session.each(self._ask, jobs[start : start + at_once])
