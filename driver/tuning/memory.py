"""Decides whether a variant has a memory error that the original lacks, with as little of Valgrind as settles it.

Before its first check, the checker must catch errors planted in the project's own build. If it does not, the build
is changed, or the other checker is tried.

While the original is not known to have errors of its own, a run ends at its first error, which mostly comes early.
After that it ends once it has taken twice as long as the original's: reporting thousands of errors is what takes long.
A run that was stopped with nothing new to show is repeated to its end.
"""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.errors import MissingToolError, OriginalError
from looppunch.driver.measuring.findings import novel
from looppunch.driver.measuring.jobs import Failure
from looppunch.driver.measuring.memcheck import Checked, Memcheck
from looppunch.driver.measuring.valgrind import INSTALL_VALGRIND
from looppunch.driver.measuring.workshop import FlavourName, Recipe
from looppunch.driver.project import Input
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tuning.record import Checker
from looppunch.driver.tuning.subject import Subject

UNCHECKED = "Memory was checked with AddressSanitizer, so reads of uninitialised memory went unchecked."
PATIENCE = 2
PLANTED: dict[Checker, dict[str, str]] = {  # what each checker must find, and its name for that kind of error
    "valgrind": {"a write past a block": "InvalidWrite", "a read of unset memory": "UninitCondition", "a leak": "Leak"},
    "sanitizers": {"a write past a block": "heap-buffer-overflow"},
}


class _ValgrindCannotRun(Exception):
    pass


class MemoryChecker:
    def __init__(self, subject: Subject) -> None:
        self.tool: Checker = "valgrind"
        self.is_hasty = True
        self._subject = subject
        self._flavour: FlavourName | None = None  # the build that the checker has been shown to work on
        self._proving = threading.Lock()
        self._ask = subject.measurements.ask
        self._sightings: dict[Variant, tuple[Input, float]] = {}  # where an error showed, and after how long
        chosen = subject.config.measure.checker
        if not subject.session.executor.has_valgrind and (chosen == "valgrind" or subject.clock == "instructions"):
            raise MissingToolError(f"Valgrind is not on PATH, and [measure] asks for it. {INSTALL_VALGRIND}")
        if chosen == "sanitizers":
            self._use_sanitizers("")
        elif not subject.session.executor.has_valgrind:
            self._use_sanitizers(f" Valgrind is not on PATH. {INSTALL_VALGRIND}.")

    def error(self, variant: Variant, inputs: Sequence[Input], at_once: int, hasty: bool = True) -> Failure | None:
        """The original is checked only where the variant has findings to compare."""
        self.prove(self._subject.recipe(variant))
        jobs = self._subject.session.each(lambda given: self._job(variant, given, hasty), inputs)
        try:
            for job, checked in zip(jobs, self._subject.measurements.in_waves(jobs, at_once), strict=True):
                failure = self._so_far(job, checked)
                if not failure and _is_partial(job, checked):
                    self.is_hasty = False
                    whole = Memcheck(job.recipe, job.given)
                    failure = self._compare(whole, self._ask(whole))
                if failure:
                    self._sightings[variant] = job.given, checked.seconds if checked.cut_short else 0
                    return failure
        except _ValgrindCannotRun as error:
            self._use_sanitizers(f" Valgrind cannot run the original: {error}.")
            return self.error(variant, inputs, at_once)
        return None

    def prove(self, recipe: Recipe) -> None:
        """Settle on a checker and a build with which errors planted in the files of `recipe` are caught."""
        with self._proving:
            if self._flavour:
                return
            if self.tool == "valgrind":
                for flavour in ("plain", "checkable"):
                    if not (missed := self._missed(recipe, flavour)):
                        self._flavour = flavour
                        return
                if self._subject.config.measure.checker == "valgrind":
                    raise OriginalError(f'no variant can be checked for memory errors: {missed}. Set checker = "auto"')
                self._use_sanitizers(f" Valgrind does not work here: {missed}.")
            if missed := self._missed(recipe, "sanitized"):
                raise MissingToolError(
                    f"no variant can be checked for memory errors: {missed}.\n"
                    "The sanitizers need the compiler's runtime (libasan, or libclang-rt-dev)."
                )
            self._flavour = "sanitized"

    def _missed(self, recipe: Recipe, flavour: FlavourName) -> str | None:
        """Return what the checker fails to catch in a canary build, if anything."""
        canary = replace(self._subject.canary or recipe, flavour=flavour, canary=True)
        checked = self._ask(Memcheck(canary, self._subject.session.project.train[0]))
        for error, kind in PLANTED[self.tool].items():
            if not any(finding.kind.startswith(kind) for finding in checked.findings):
                why = f" ({checked.failure.reason})" if checked.failure else ""
                return f"with {self.tool}, {error} that was planted in the program went unreported{why}"
        return None

    def probe(self, variant: Variant, like: Variant, slowdown: float) -> Failure | None:
        """Looks only on the input where `like` had its error, and not for much longer. So None proves nothing."""
        given, seconds = self._sightings.get(like, (self._subject.session.project.train[0], 0))
        job = self._job(variant, given, self.is_hasty)
        if seconds and job.hasty:
            job = replace(job, patience=_patience(seconds * slowdown))
        return self._so_far(job, self._ask(job))

    def _job(self, variant: Variant, given: Input, hasty: bool) -> Memcheck:
        recipe = self._subject.recipe(variant)
        if self.tool == "sanitizers":
            return Memcheck(replace(recipe, flavour="sanitized"), given)
        if self._flavour == "checkable" or any(self._frees(each.loop) for each in variant):
            recipe = replace(recipe, flavour="checkable")
        if hasty:
            return Memcheck(recipe, given, hasty=True)
        original = self._ask(Memcheck(Recipe(flavour=recipe.flavour), given))
        return Memcheck(recipe, given, patience=_patience(original.seconds))

    def _so_far(self, job: Memcheck, checked: Checked) -> Failure | None:
        """Being stopped is no fault of the variant's."""
        return self._compare(job, replace(checked, failure=None) if _is_partial(job, checked) else checked)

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
                f"no variant can be checked for memory errors: with {self.tool}, {original.failure.reason}.\n"
                f"{original.failure.detail[-1000:]}\nValgrind cannot run AVX-512, so build without -march=native; "
                "the sanitizers need the compiler's runtime (libasan, or libclang-rt-dev)."
            )
        if any(not finding.site.in_project for finding in original.findings):
            self._subject.warn(
                "The original has memory errors that cannot be traced to a line of its source, as in a stripped "
                "program. A variant's new error may be taken for one of those."
            )
        blobs = self._subject.session.workshop.blobs
        edited = {name: blobs.path(blob).read_bytes() for name, blob in job.recipe.edits}
        if new := novel(checked.findings, original.findings, self._subject.catalog.sources, edited):
            site = new[0].site
            where = f" at {site.file}:{site.line}" if site.in_project else ""
            detail = "\n\n".join(each.describe() for each in new[:3])
            return Failure("memory-error", f"{new[0].what}{where}{job.given.on}", detail)
        return checked.failure and replace(checked.failure, reason=f"under {self.tool}, {checked.failure.reason}")

    def _use_sanitizers(self, why: str) -> None:
        self.tool, self._flavour = "sanitizers", None
        self._subject.warn(UNCHECKED + why)


def _patience(seconds: float) -> int:
    return round(PATIENCE * seconds + 1)


def _is_partial(job: Memcheck, checked: Checked) -> bool:
    return checked.cut_short or bool(job.patience and checked.failure and checked.failure.verdict == "timeout")
