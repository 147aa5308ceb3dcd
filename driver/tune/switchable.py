"""The one binary from which variants are screened: its hot loops read their setting at start-up, and count."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.execute.cache import ResultCache
from looppunch.driver.measure.trial import TrialJob, TrialResult
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.profile.model import Profile
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.targets import Targets
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.switchable import Switchable, switchable


@dataclass
class SwitchableBinary:
    """Its runs have the options in `choices`. A `profile` lets it set closer time limits."""

    source: Switchable
    spec: BuildSpec
    cache: ResultCache
    choices: Choices
    profile: Profile | None = None
    slowdown: float = SETTINGS.instrumented_slowdown
    _idle: dict[Input, tuple[TrialResult, dict[str, int]]] = field(default_factory=dict)

    def trial(self, variant: Variant, given: Input) -> TrialJob | None:
        """Return the job that imitates a variant, or None if this binary cannot."""
        edits = sorted(variant, key=str)
        if (switches := self.source.environment(edits)) is None:
            return None
        slowdown = self.slowdown if variant else SETTINGS.instrumented_slowdown
        if self.profile:
            guarded = sum(self.profile.loops[each.target].iterations for each in variant)
            slowdown += SETTINGS.short_body * guarded / self.profile.instructions
        job = TrialJob(self.spec, given.under(self.choices), tuple(sorted(switches.items())), slowdown)
        return replace(job, imitates=tuple(map(str, edits)), tags=tuple(self.source.tags.values()))

    def idle(self, given: Input) -> tuple[TrialResult, dict[str, int]]:
        """Return its run with nothing switched on, and each loop's iterations there."""
        if given not in self._idle:
            job = self.trial(frozenset(), given)
            assert job
            self._idle[given] = (run := self.cache.get(job)), self.iterations(run)
        return self._idle[given]

    def iterations(self, run: TrialResult) -> dict[str, int]:
        """Return the iterations of each loop that a run counted. A stored one may be from a binary with other loops."""
        counted = {line.partition(" ")[0] for line in run.counts.splitlines()}
        counts = self.source.read_counts(run.counts)
        return {loop: counts[loop][1] for loop, tag in self.source.tags.items() if tag in counted}

    def kept(self, runs: Mapping[Input, TrialResult]) -> dict[str, float]:
        """Return the part of each loop's iterations that ran, over these runs."""
        pairs = [(self.idle(given)[1], self.iterations(run)) for given, run in runs.items()]
        loops = set(self.source.tags).intersection(*(side for pair in pairs for side in pair))
        totals = {loop: sum(before[loop] for before, _ in pairs) for loop in loops}
        return {loop: sum(after[loop] for _, after in pairs) / total for loop, total in totals.items() if total}

    def looks_slower(self, runs: Mapping[Input, TrialResult]) -> bool:
        """Return whether the runs took clearly longer than idle ones, as work outside the counted loops may."""
        idle = sum(self.idle(given)[0].cpu for given in runs)
        return sum(run.cpu for run in runs.values()) > (1 + 2 * SETTINGS.noise) * idle


def loops_to_switch(targets: Targets, steered: Variant) -> tuple[str, ...]:
    """Return the targets that a search may edit, or whose iterations it counts; none if it has nothing to try."""
    editable = [name for name in targets.profile.watched if not targets.original.refusal(name)]
    if not (targets.searchable or steered or any(name in targets.profile.branches for name in editable)):
        return ()
    return tuple(dict.fromkeys([*targets.searchable, *sorted(each.target for each in steered), *editable]))


def switchable_for_search(targets: Targets, loops: tuple[str, ...]) -> SwitchableBinary | None:
    """Build the binary for as many of the loops as it works with, and warn of the others. None if it takes none."""
    original = targets.original
    original.session.progress.stage("Building the switchable binary")
    attempt, kept = cache(partial(_attempt, original, targets.choices, targets.callers)), loops
    while kept and isinstance(result := attempt(kept), Failure):
        may_go_on = len(loops) - len(kept) < SETTINGS.most_unswitchable
        culprit = _culprit(original, kept, result, attempt) if may_go_on else None
        which = (
            f"with {culprit} had its own build: with that loop," if culprit else "had its own build, which is slower:"
        )
        complaint = "".join(f"\n    {line}" for line in _complaint(result))
        original.warn(f"Each variant {which} the switchable binary failed ({result.reason}).{complaint}")
        kept = tuple(loop for loop in kept if culprit not in (None, loop))
    return replace(result, profile=targets.profile) if isinstance(result, SwitchableBinary) else None


def switchable_for_variant(original: Original, variant: Variant, choices: Choices) -> SwitchableBinary | None:
    """Return a binary that counts the loops of one variant, if one builds. Either way, show that they are loaded."""
    loops, callers = tuple(sorted(e.target for e in variant)), {e.target: [e.caller] for e in variant if e.caller}
    result = _attempt(original, choices, callers, loops) if variant else None
    prove_loaded(original, loops, binary := result if isinstance(result, SwitchableBinary) else None)
    return binary and replace(binary, slowdown=SETTINGS.instrumented_slowdown)


def prove_loaded(original: Original, loops: Sequence[str], binary: SwitchableBinary | None) -> None:
    """Show that the run executes edits to the files of these loops. The binary is a canary build for its own."""
    held = binary.source.files if binary else {}
    original.prove_files_run([loop for loop in loops if original.catalog.targets[loop].file not in held])
    if binary:
        original.prove_edits_run(binary.spec)


def _attempt(
    original: Original, choices: Choices, callers: Mapping[str, Sequence[str]], loops: tuple[str, ...]
) -> SwitchableBinary | Failure:
    """Build the binary, and check that it behaves like the original while nothing is switched on."""
    session, accuracy, inputs = original.session, original.config.accuracy, sample_of(original.project.train)
    try:
        source = switchable(original.catalog, loops, callers)
    except Refused as refusal:
        return Failure("build-failed", f"it cannot be written: {refusal}")
    only = session.survey().units_with(loops, [name for names in callers.values() for name in names])
    spec = replace(BuildSpec.of(source.files, session.workspace.blobs), canary=True, only=only)
    binary, slowdowns = SwitchableBinary(source, spec, original.cache, choices), [1.0]
    with session.phase("screening", "trying the switchable binary"):
        for given, (run, _) in zip(inputs, session.each(binary.idle, inputs), strict=True):
            baseline = original.seen[given]
            exact = original.cache.get(TrialJob(ORIGINAL, given.under(choices))).error if choices else 0
            if run.failure or abs(run.error - exact) > 3 * baseline.noise + accuracy.to_error(accuracy.bound) / 100:
                return run.failure or Failure("bad-output", "its output is not the original's")
            slowdowns.append(run.cpu / max(baseline.cpu, 1e-3))
    return replace(binary, slowdown=max(slowdowns))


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
