"""The one binary from which variants are screened: its hot loops read their setting at start-up, and count."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from statistics import fmean

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.project import Input
from looppunch.driver.measure.trial import TrialJob, TrialResult
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.profile.model import Profile
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.original import Original
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.switchable import Switchable, switchable


@dataclass(frozen=True)
class SwitchableBinary:
    """`idle` are its runs with nothing switched on, by training input."""

    source: Switchable
    spec: BuildSpec
    idle: list[TrialResult]
    slowdown: float
    profile: Profile

    def trials(self, variant: Variant, inputs: Sequence[Input]) -> list[TrialJob] | None:
        """Return the jobs that imitate a variant, or None if this binary cannot."""
        switches = self.source.environment(sorted(variant, key=str))
        if switches is None:
            return None
        guarded = sum(self.profile.loops[each.target].iterations for each in variant)
        slowdown = self.slowdown + SETTINGS.switch_instructions * guarded / self.profile.instructions
        return [TrialJob(self.spec, given, tuple(sorted(switches.items())), slowdown) for given in inputs]

    @cached_property
    def _idle_iterations(self) -> list[dict[str, int]]:
        return [self._iterations(run) for run in self.idle]

    def _iterations(self, run: TrialResult) -> dict[str, int]:
        return {loop: iterations for loop, (_, iterations) in self.source.read_counts(run.counts).items()}

    def runs_on_first(self, loop: str) -> bool:
        """Return whether the first input runs a loop about as much as the others do."""
        counts = [each.get(loop, 0) for each in self._idle_iterations]
        return counts[0] > SETTINGS.typical_input * fmean(counts)

    def kept(self, runs: Sequence[TrialResult]) -> dict[str, float]:
        """Return the part of each loop's iterations that ran, over the first inputs."""
        before, after = self._idle_iterations[: len(runs)], list(map(self._iterations, runs))
        totals = {loop: sum(each[loop] for each in before) for loop in self.source.tags}
        return {loop: sum(each[loop] for each in after) / total for loop, total in totals.items() if total}

    def looks_slower(self, runs: Sequence[TrialResult]) -> bool:
        """Return whether the runs took clearly longer than idle ones, as work outside the counted loops may."""
        return sum(run.cpu for run in runs) > SETTINGS.slower_than_counted * sum(
            run.cpu for run in self.idle[: len(runs)]
        )


def build_switchable(original: Original, loops: Sequence[str]) -> SwitchableBinary | None:
    """Build the binary for as many of `loops` as it works with, and warn of the others. None if it takes none.

    It is a canary build, so it also shows that the run executes edits to its files.
    """
    original.session.progress.stage("Building the switchable binary")
    attempt, kept = cache(partial(_attempt, original)), tuple(loops)
    while kept and isinstance(result := attempt(kept), Failure):
        may_go_on = len(loops) - len(kept) < SETTINGS.most_unswitchable
        culprit = _culprit(original, kept, result, attempt) if may_go_on else None
        which = (
            f"with {culprit} had its own build: with that loop," if culprit else "had its own build, which is slower:"
        )
        complaint = "".join(f"\n    {line}" for line in _complaint(result))
        original.warn(f"Each variant {which} the switchable binary failed ({result.reason}).{complaint}")
        kept = tuple(loop for loop in kept if culprit not in (None, loop))
    binary = result if isinstance(result, SwitchableBinary) else None
    if binary and {original.catalog.targets[loop].file for loop in loops} <= binary.source.files.keys():
        original.prove_edits_run(binary.spec)
    else:
        original.prove_files_run(loops)
    return binary


def _attempt(original: Original, loops: tuple[str, ...]) -> SwitchableBinary | Failure:
    """Build the binary, and check that it behaves like the original while nothing is switched on."""
    session = original.session
    try:
        source = switchable(original.catalog, loops, original.callers)
    except Refused as refusal:
        return Failure("build-failed", f"it cannot be written: {refusal}")
    spec = replace(BuildSpec.of(source.files, session.workspace.blobs), canary=True)
    nothing = tuple(sorted((source.environment([]) or {}).items()))
    with session.phase("screening", "trying the switchable binary"):
        jobs = [TrialJob(spec, given, nothing, SETTINGS.instrumented_slowdown) for given in session.project.train]
        idle = original.cache.get_all(jobs)
    accuracy = original.config.accuracy
    for run, baseline in zip(idle, original.baselines, strict=True):
        if run.failure or run.error > 3 * baseline.noise + accuracy.to_error(accuracy.bound) / 100:
            return run.failure or Failure("bad-output", "its output is not the original's")
    slowdown = max(run.cpu / max(baseline.cpu, 1e-3) for run, baseline in zip(idle, original.baselines, strict=True))
    return SwitchableBinary(source, spec, idle, max(1, slowdown), original.profile)


def _culprit(
    original: Original, loops: tuple[str, ...], failure: Failure, attempt: Callable[[tuple[str, ...]], object]
) -> str | None:
    """Return a loop that breaks the binary, found by halving, or None if the binary is broken without any.

    The loops of functions and files that the compiler names come last, and the first cut is just before them.
    """
    words = set(re.findall(r"[\w.-]+", "\n".join(_complaint(failure))))

    def suspicion(name: str) -> int:
        loop = original.catalog.targets[name]
        return 2 * (loop.function in words) + (os.path.basename(loop.file) in words)

    order = sorted(loops, key=suspicion)
    good, bad = 0, len(order)  # lengths of a prefix that works, and of one that fails
    cut = list(map(suspicion, order)).index(suspicion(order[-1])) or bad // 2
    while bad - good > 1:
        prefix = tuple(loop for loop in loops if loop in order[:cut])
        good, bad = (good, cut) if isinstance(attempt(prefix), Failure) else (cut, bad)
        cut = (good + bad) // 2
    return order[good] if good or not isinstance(attempt(()), Failure) else None


def _complaint(failure: Failure) -> list[str]:
    """Return the first error in a log, with the lines around it."""
    lines = failure.detail.splitlines()
    first = next((number for number, line in enumerate(lines) if re.search(r"\berror\b:", line)), len(lines) - 3)
    return [line[:200] for line in lines[max(0, first - 3) : first + 3]]
