"""The one binary from which variants are screened: its hot loops read their setting at start-up, and count."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from looppunch.driver.errors import OriginalError
from looppunch.driver.measuring.jobs import Failure, Trial, Tried
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.profiling.profile import Profile
from looppunch.driver.project import Input
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tuning.subject import Subject
from looppunch.rewriter.spec import Refused
from looppunch.rewriter.switchable import Switchable, switchable

FIRST_SLOWDOWN = 30
MOST_LEFT_OUT = 4
SLOWER = 1.5  # a busy spell of the machine can add a third
GUARD = 20  # instructions that a switched-on loop may add to an iteration, which counts where it was vectorised


@dataclass(frozen=True)
class Switchboard:
    """`idle` are its runs with nothing switched on, by training input."""

    source: Switchable
    recipe: Recipe
    idle: list[Tried]
    slowdown: float
    profile: Profile

    def trials(self, variant: Variant, inputs: Sequence[Input]) -> list[Trial] | None:
        """None for a variant that this binary cannot imitate."""
        switches = self.source.environment(sorted(variant, key=str))
        if switches is None:
            return None
        guarded = sum(self.profile.loops[each.loop].iterations for each in variant)
        slowdown = self.slowdown + GUARD * guarded / self.profile.instructions
        return [Trial(self.recipe, given, tuple(sorted(switches.items())), slowdown) for given in inputs]

    def kept(self, runs: Sequence[Tried]) -> dict[str, float]:
        """The part of each loop's iterations that ran, as a mean over the inputs."""
        before = [self.source.read_counts(run.counts) for run in self.idle[: len(runs)]]
        after = [self.source.read_counts(run.counts) for run in runs]
        totals = {loop: sum(counts.get(loop, (0, 0))[1] for counts in before) for each in before for loop in each}
        return {
            loop: sum(each.get(loop, (0, 0))[1] for each in after) / total for loop, total in totals.items() if total
        }

    def looks_slower(self, runs: Sequence[Tried]) -> bool:
        """Work outside the counted loops shows only in the time."""
        return sum(run.cpu for run in runs) > SLOWER * sum(run.cpu for run in self.idle[: len(runs)])


def open_switchboard(subject: Subject, loops: Sequence[str]) -> Switchboard | None:
    """Build the binary for as many of `loops` as it works with, and warn of the others. None if it takes none.

    It is a canary build, so it also shows that the run executes edits to its files.
    """
    subject.session.progress.stage("Building the switchable binary")
    attempt = cache(partial(_attempt, subject))
    kept, slower = tuple(loops), "Each variant had its own build, which is slower"
    while isinstance(board := attempt(kept), Failure):
        complaint = "".join(f"\n    {line}" for line in _complaint(board))
        culprit = _culprit(subject, kept, board, attempt) if len(loops) - len(kept) < MOST_LEFT_OUT else None
        if culprit:
            slower_for = f"Each variant with {culprit} had its own build"
            subject.warn(f"{slower_for}: with that loop, the switchable binary failed ({board.reason}).{complaint}")
            kept = tuple(loop for loop in kept if loop != culprit)
        else:
            subject.warn(f"{slower}: the switchable binary failed ({board.reason}).{complaint}")
            kept = ()
        if not kept:
            break
    files = {subject.loops[loop].file for loop in loops}
    is_whole = isinstance(board, Switchboard) and files <= board.source.files.keys()
    if failure := subject.prove_edits_run(board.recipe if is_whole else subject.touching(loops)):  # type: ignore[union-attr]
        raise OriginalError(f"a comment added to the sources breaks the build: {failure.reason}.\n{failure.detail}")
    return board if isinstance(board, Switchboard) else None


def _attempt(subject: Subject, loops: tuple[str, ...]) -> Switchboard | Failure:
    """Build the binary, and check that it behaves like the original while nothing is switched on."""
    session = subject.session
    try:
        source = switchable(subject.catalog, loops)
    except Refused as refusal:
        return Failure("build-failed", f"it cannot be written: {refusal}")
    recipe = replace(subject.recipe_for(source.files), canary=True)
    nothing = tuple(sorted((source.environment([]) or {}).items()))
    with session.phase("screening"):
        jobs = [Trial(recipe, given, nothing, FIRST_SLOWDOWN) for given in session.project.train]
        idle = session.each(subject.measurements.ask, jobs)
    accuracy = subject.config.accuracy
    for run, habits in zip(idle, subject.habits, strict=True):
        if run.failure or run.error > 3 * habits.noise + accuracy.to_error(accuracy.bound) / 100:
            return run.failure or Failure("bad-output", "its output is not the original's")
    slowdown = max(run.cpu / max(habits.cpu, 1e-3) for run, habits in zip(idle, subject.habits, strict=True))
    return Switchboard(source, recipe, idle, max(1, slowdown), subject.profile)


def _culprit(
    subject: Subject, loops: tuple[str, ...], failure: Failure, attempt: Callable[[tuple[str, ...]], object]
) -> str | None:
    """Return a loop that breaks the binary, found by halving, or None if the binary is broken without any.

    The loops of functions and files that the compiler names come last, and the first cut is just before them.
    """
    words = set(re.findall(r"[\w.-]+", "\n".join(_complaint(failure))))

    def suspicion(name: str) -> int:
        loop = subject.loops[name]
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
