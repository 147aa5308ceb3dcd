"""Decides whether a variant has a memory error that the original lacks, with as little of Valgrind as settles it.

Before its first check, the checker must catch errors planted in the project's own build. If it does not, the build
is changed, or the other checker is tried.

While the original is not known to have errors of its own, a run ends at its first error, which mostly comes early.
After that it ends once it has taken twice as long as the original's: reporting thousands of errors is what takes long.
A run that was stopped with nothing new to show is repeated to its end.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.base.errors import MissingToolError, OriginalError
from looppunch.driver.build.build_dir import BuildSpec, Mode
from looppunch.driver.build.project import Input
from looppunch.driver.execute.queue import is_needed
from looppunch.driver.measure.findings import new_findings
from looppunch.driver.measure.memcheck import MemcheckJob, MemcheckResult
from looppunch.driver.measure.valgrind import INSTALL_VALGRIND
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Checker, Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.original import Original

UNCHECKED = "Memory was checked with AddressSanitizer, so reads of uninitialised memory went unchecked."
PLANTED: dict[Checker, dict[str, str]] = {  # what each checker must find, and its name for that kind of error
    "valgrind": {"a write past a block": "InvalidWrite", "a read of unset memory": "UninitCondition", "a leak": "Leak"},
    "sanitizers": {"a write past a block": "heap-buffer-overflow"},
}


class _ValgrindCannotRun(Exception):
    """Valgrind fails on the original itself."""


class MemoryChecker:
    def __init__(self, original: Original) -> None:
        self.tool: Checker = "valgrind"
        self.stops_at_first = True
        self._original = original
        self._mode: Mode | None = None  # the build that the checker has been shown to work on
        self._get = original.cache.get
        self._found: dict[Variant, tuple[Input, float]] = {}  # on which input an error showed, and after how long
        if original.config.measure.checker == "sanitizers":
            self._use_sanitizers("")
        if not original.session.scheduler.has_valgrind:
            self.without_valgrind(f"Valgrind is not on PATH. {INSTALL_VALGRIND}.")

    def without_valgrind(self, why: str) -> None:
        """Use AddressSanitizer from now on, or raise if the config needs Valgrind."""
        measure = self._original.config.measure
        if measure.checker == "valgrind" or measure.clock == "instructions":
            raise MissingToolError(f"{why} [measure] asks for Valgrind.")
        if self.tool == "valgrind":
            self._use_sanitizers(f" {why}")

    def error(self, variant: Variant, inputs: Sequence[Input], *, stop_at_first: bool = True) -> Failure | None:
        """Return the variant's first new error. The original is checked only where there are findings to compare."""
        self.prove()
        jobs = self._original.session.each(lambda given: self._job(variant, given, stop_at_first), inputs)
        try:
            with self._original.cache.in_turn(jobs) as results:
                for job, checked in zip(jobs, results, strict=True):
                    failure = self._so_far(job, checked)
                    if not failure and _is_partial(job, checked):
                        self.stops_at_first &= not is_needed()  # a guess must not change what is asked later
                        whole = MemcheckJob(job.spec, job.given)
                        failure = self._compare(whole, self._get(whole))
                    if failure:
                        self._found[variant] = job.given, checked.seconds if checked.cut_short else 0
                        return failure
        except _ValgrindCannotRun as error:
            self._use_sanitizers(f" Valgrind cannot run the original: {error}.")
            return self.error(variant, inputs)
        return None

    def prove(self) -> None:
        """Settle on a checker and a build with which the errors planted in the original's canary are caught."""
        if self._mode:
            return
        if self.tool == "valgrind":
            for mode in ("plain", "checkable"):
                if not (missed := self._missed("valgrind", mode)):
                    self._mode = mode
                    return
            if self._original.config.measure.checker == "valgrind":
                raise OriginalError(f'no variant can be checked for memory errors: {missed}. Set checker = "auto"')
            self._use_sanitizers(f" Valgrind does not work here: {missed}.")
        if missed := self._missed("sanitizers", "sanitized"):
            raise MissingToolError(
                f"no variant can be checked for memory errors: {missed}.\n"
                "The sanitizers need the compiler's runtime (libasan, or libclang-rt-dev)."
            )
        self._mode = "sanitized"

    def _missed(self, tool: Checker, mode: Mode) -> str | None:
        """Return what the checker fails to catch in a canary build, if anything."""
        assert self._original.canary
        canary = replace(self._original.canary, mode=mode)
        checked = self._get(MemcheckJob(canary, self._original.project.train[0]))
        for error, kind in PLANTED[tool].items():
            if not any(finding.kind.startswith(kind) for finding in checked.findings):
                why = f" ({checked.failure.reason})" if checked.failure else ""
                return f"with {tool}, {error} that was planted in the program went unreported{why}"
        return None

    def probe(self, variant: Variant, like: Variant, slowdown: float) -> Failure | None:
        """Check only the input on which `like` had its error, and not for much longer. So None proves nothing."""
        given, seconds = self._found.get(like, (self._original.project.train[0], 0))
        job = self._job(variant, given, self.stops_at_first)
        if seconds and job.stop_at_first:
            job = replace(job, patience=_patience(seconds * slowdown))
        return self._so_far(job, self._get(job))

    def _job(self, variant: Variant, given: Input, stop_at_first: bool) -> MemcheckJob:
        spec = self._original.spec(variant)
        if self.tool == "sanitizers":
            return MemcheckJob(replace(spec, mode="sanitized"), given)
        if self._mode == "checkable" or any(self._frees(each.target) for each in variant):
            spec = replace(spec, mode="checkable")
        if stop_at_first:
            return MemcheckJob(spec, given, stop_at_first=True)
        original = self._of_original(spec.mode, given)
        return MemcheckJob(spec, given, patience=_patience(original.seconds))

    def _of_original(self, mode: Mode, given: Input) -> MemcheckResult:
        return self._get(MemcheckJob(BuildSpec(mode=mode), given, lists_unfreed=True))

    def _so_far(self, job: MemcheckJob, checked: MemcheckResult) -> Failure | None:
        """Compare what a run found, without blaming the variant if we stopped it."""
        return self._compare(job, replace(checked, failure=None) if _is_partial(job, checked) else checked)

    def _frees(self, name: str) -> bool:
        loop = self._original.catalog.targets[name]
        lines = self._original.catalog.sources[loop.file].split(b"\n")[loop.line - 1 : loop.end_line]
        return any(re.search(rb"(?i)free\w*\s*\(", line) for line in lines)

    def _compare(self, job: MemcheckJob, checked: MemcheckResult) -> Failure | None:
        if not checked.failure and not checked.findings:
            return None
        original = self._of_original(job.spec.mode, job.given)
        if original.failure:
            if job.spec.mode != "sanitized" and self._original.config.measure.checker == "auto":
                raise _ValgrindCannotRun(original.failure.reason)
            kind = MissingToolError if original.failure.verdict == "build-failed" else OriginalError
            raise kind(
                f"no variant can be checked for memory errors: with {self.tool}, {original.failure.reason}.\n"
                f"{original.failure.detail[-1000:]}\nValgrind cannot run AVX-512, so build without -march=native; "
                "the sanitizers need the compiler's runtime (libasan, or libclang-rt-dev)."
            )
        if any(finding.is_error and not finding.site.in_project for finding in original.findings):
            self._original.warn(
                "The original has memory errors that cannot be traced to a line of its source, as in a stripped "
                "program. A variant's new error may be taken for one of those."
            )
        edited = {name: self._original.session.workspace.blobs.read(blob) for name, blob in job.spec.edits}
        if new := new_findings(checked.findings, original.findings, self._original.catalog.sources, edited):
            site = new[0].site
            where = f" at {site.file}:{site.line}" if site.in_project else ""
            detail = "\n\n".join(each.describe() for each in new[:3])
            return Failure("memory-error", f"{new[0].what}{where}{job.given.on}", detail)
        return checked.failure and replace(checked.failure, reason=f"under {self.tool}, {checked.failure.reason}")

    def _use_sanitizers(self, why: str) -> None:
        self.tool, self._mode = "sanitizers", None
        self._original.warn(UNCHECKED + why)


def _patience(seconds: float) -> int:
    return round(SETTINGS.memcheck_patience * seconds + 1)


def _is_partial(job: MemcheckJob, checked: MemcheckResult) -> bool:
    return checked.cut_short or bool(job.patience and checked.failure and checked.failure.verdict == "timeout")
