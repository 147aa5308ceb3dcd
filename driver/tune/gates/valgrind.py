"""Valgrind's gate, which alone sees reads of unset memory.

Before its first check, Valgrind must catch errors planted in the project's own build. If it does not, the build is
changed. While the original is not known to have errors of its own, a run ends at its first, which mostly comes early.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from looppunch.driver.build.build_dir import Mode
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.memcheck import CountsUnderValgrindJob, MemcheckJob
from looppunch.driver.measure.trial import TrialJob
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.gates.comparison import Unusable, is_unfinished, new_error, require_planted
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.verdict import Criteria

PLANTED = {"a write past a block": "InvalidWrite", "a read of unset memory": "UninitCondition", "a leak": "Leak"}
NAME = "Valgrind"
LEFT = "Memory was checked by the sanitizers alone, so reads of uninitialised memory"


class Valgrind:
    """`unfinished` are the variants that had a run too long for the budget."""

    def __init__(self, original: Original) -> None:
        self.unfinished: set[Variant] = set()
        self._original, self._cache = original, original.cache
        self._mode: Mode | None = None  # the build that it has been shown to work on
        self._stops_at_first = True
        self._switches_stacks = False

    def prove(self) -> None:
        """Settle on a build with which the errors planted in the original's canary are caught, or raise Unusable."""
        assert self._original.canary
        spec, given = self._original.canary
        for mode in ("plain", "checkable") if not self._mode else ():
            try:
                require_planted(
                    self._cache.get(MemcheckJob(replace(spec, mode=mode), given, plants=True)), PLANTED, NAME
                )
                self._mode = mode
                return
            except Unusable:
                if mode == "checkable":
                    raise

    def error(self, variant: Variant, inputs: Sequence[Input]) -> tuple[Failure, Input] | None:
        """Return the first new error with its input. A run that stopped with nothing new is repeated to its end."""
        self.prove()
        spec, seconds = self._original.spec(variant), self._original.valgrind_seconds
        if self._mode == "checkable" or any(self._frees(each.target) for each in variant):
            spec = replace(spec, mode="checkable")
        jobs = [MemcheckJob(spec, given, self._stops_at_first, seconds) for given in inputs]
        with self._cache.in_turn(jobs) as results:
            for job, checked in zip(jobs, results, strict=True):
                failure = new_error(self._original, job, checked, NAME)
                if not failure and checked.cut_short:
                    self._stops_at_first, job = False, replace(job, stop_at_first=False)
                    failure = new_error(self._original, job, checked := self._cache.get(job), NAME)
                if failure:
                    return failure, job.given
                self._switches_stacks |= checked.switches_stacks
                if is_unfinished(job, checked):
                    self.unfinished.add(variant)
                    break
        return None

    def gaps(self, measurer: Measurer, variant: Variant, inputs: Sequence[Input]) -> Iterator[str]:
        """Yield a sentence on each part of a variant that a clean result on these inputs says nothing of."""
        seconds, binary = self._original.valgrind_seconds, measurer.binary
        if variant in self.unfinished:
            yield f"{LEFT} went unchecked after a run's first {seconds:g} s: Valgrind does not fit the budget."
            return
        if self._switches_stacks:
            yield f"{LEFT} on the stack may have gone unseen: Valgrind lost track of a stack frame."
        if not binary:
            return
        unseen = {each.target for each in variant if any(binary.idle(g)[1].get(each.target) for g in inputs)}
        for given in inputs:
            if unseen:
                counted = self._cache.get(CountsUnderValgrindJob(binary.spec, given.under(measurer.choices), seconds))
                unseen -= {loop for loop, count in binary.iterations(counted).items() if count}
        if unseen:
            yield (
                f"{LEFT} went unchecked for {', '.join(sorted(unseen))}: under Valgrind, whose CPUID hides AVX-512 and "
                "the like, the program did not run that code."
            )

    def _frees(self, name: str) -> bool:
        if not (loop := self._original.catalog.targets.get(name)):  # a patch, which may free anything
            return True
        lines = self._original.catalog.sources[loop.file].split(b"\n")[loop.line - 1 : loop.end_line]
        return any(re.search(rb"(?i)free\w*\s*\(", line) for line in lines)


def covering_inputs(measurer: Measurer, variant: Variant, inputs: Sequence[Input], least: int) -> list[Input]:
    """Return the cheapest inputs on which, between them, every edit skips something; and at least so many."""
    binary, cheapest = measurer.binary, sorted(inputs, key=lambda given: measurer.original.baselines[given].cpu)
    if not variant or not binary or not measurer.can_imitate(variant):
        return cheapest[: max(least, SETTINGS.timed_inputs * bool(variant))]
    waiting, chosen = {each.target for each in variant}, []
    for given in cheapest:
        if waiting and any(map(binary.idle(given)[1].get, waiting)):
            kept = binary.kept(measurer.errors(variant, Criteria(), [given], own=False)[1])
            if skipping := {loop for loop in waiting if kept.get(loop, 1) != 1}:
                waiting -= skipping
                chosen.append(given)
    return list(dict.fromkeys([*chosen, *cheapest]))[: max(least, len(chosen))]


def heap_dependent_input(measurer: Measurer, variant: Variant, inputs: Sequence[Input]) -> Input | None:
    """Return the cheapest input whose error changes with what is in newly allocated memory, if there is one."""
    original = measurer.original
    cheapest = sorted(inputs, key=lambda given: original.baselines[given].cpu)
    jobs = [
        TrialJob(original.spec(variant), given.under(measurer.choices), fills_heap=fills)
        for given in cheapest
        for fills in (False, True)
    ]
    with original.cache.in_turn(jobs, anew=True) as results:
        return next((given for given in cheapest if next(results).error != next(results).error), None)
