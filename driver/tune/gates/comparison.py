"""Compares what a checker finds in a variant with what it finds in the original."""

from dataclasses import replace

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.measure.findings import new_findings
from looppunch.driver.measure.memcheck import MemcheckJob, MemcheckResult
from looppunch.driver.model.verdict import Failure
from looppunch.driver.tune.original import Original


class Unusable(Exception):
    """A checker does not work on this project. The message says why."""


def new_error(original: Original, job: MemcheckJob, checked: MemcheckResult, checker: str) -> Failure | None:
    """Return the first error that the original lacks. That has its own options, whatever the job's are."""
    if not checked.failure and not checked.findings:
        return None
    unedited = MemcheckJob(BuildSpec(mode=job.spec.mode), job.given.under(()), False, job.seconds)
    exact = original.cache.get(replace(unedited, lists_unfreed=True))
    if exact.failure and not is_unfinished(job, exact):
        raise Unusable(f"with {checker}, the original fails: {exact.failure.reason}")
    known = list(exact.findings)
    if any(each.is_untraced_leak for each in checked.findings):
        known += [each for each in original.cache.get(unedited).findings if each.is_untraced_leak]
    if any(finding.is_error and not finding.site.in_project for finding in known):
        original.warn(
            "The original has memory errors that cannot be traced to a line of its source, as in a stripped "
            "program. A variant's new error may be taken for one of those."
        )
    edited = {name: original.session.workspace.blobs.read(blob) for name, blob in job.spec.edits}
    if new := new_findings(checked.findings, known, original.catalog.sources, edited):
        site = new[0].site
        where = f" at {site.file}:{site.line}" if site.in_project else ""
        detail = "\n\n".join([*(each.describe() for each in new[:3]), f"Found by {checker}."])
        return Failure("memory-error", f"{new[0].what}{where}{job.given.on}", detail)
    if not checked.failure or checked.cut_short or is_unfinished(job, checked):
        return None
    return replace(checked.failure, reason=f"under {checker}, {checked.failure.reason}")


def is_unfinished(job: MemcheckJob, checked: MemcheckResult) -> bool:
    """Return whether a run was ended because the budget has no more room for it."""
    return bool(job.seconds and checked.failure and checked.failure.verdict == "timeout")


def require_planted(checked: MemcheckResult, planted: dict[str, str], checker: str) -> None:
    """Raise unless a canary's run shows each planted error. `planted` gives the checker's name for each."""
    for error, kind in planted.items():
        if not any(finding.kind.startswith(kind) for finding in checked.findings):
            why = f" ({checked.failure.reason})" if checked.failure else ""
            raise Unusable(f"with {checker}, {error} that was planted in the program went unreported{why}")
