"""Charges loops with what they call.

gcov pools a function's counts over its callers, so a function's cost is split among its call sites by their counts.
Read upwards, that is a Markov chain: from a function, step to one of its call sites, and on to the function that
holds it. A loop's share of a function is the chance that this walk meets the loop, which is a linear system, so
recursion needs no special case and nothing is counted twice.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

Node = TypeVar("Node")
Loops = tuple[str, ...]  # around a line, outermost first
DAMPING = 1 - 1e-15  # keeps the system regular where functions are entered only from each other


@dataclass(frozen=True)
class Call:
    caller: int
    loops: Loops
    callee: int
    count: float
    is_direct: bool = False


class CallGraph:
    """Functions are numbers. `costs` are instructions, by function and by the loops around them."""

    def __init__(self, costs: Mapping[tuple[int, Loops], float], calls: Sequence[Call]) -> None:
        self._costs, self.calls = costs, calls
        self.total = sum(costs.values())
        self._own: dict[int, float] = defaultdict(float)
        self._within: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for (function, loops), cost in costs.items():
            self._own[function] += cost
            for loop in set(loops):
                self._within[loop][function] += cost
        self._into: dict[int, list[Call]] = defaultdict(list)
        self._callees: dict[int | str, set[int]] = defaultdict(set)
        for call in calls:
            self._into[call.callee].append(call)
            self._callees[call.caller].add(call.callee)
            for loop in call.loops:
                self._callees[loop].add(call.callee)

    def under(self, loop: str) -> dict[int, float]:
        """Return, for each function, the part of its calls that happen inside `loop`."""
        reached = reachable(self._callees[loop], self._callees)
        solution = self._solve(sorted(reached), [loop])
        return {function: float(row[0]) for function, row in solution.items()}

    def inclusive(self, loop: str) -> float:
        within = self._within[loop]
        called = sum(part * (self._own[f] - within.get(f, 0)) for f, part in self.under(loop).items())
        return sum(within.values()) + called

    def exclusive(self, watched: Sequence[str]) -> dict[str, float]:
        """Return each watched loop's instructions, less those of the watched loops inside it or in what it calls."""
        above = self._solve(sorted(self._own), watched)
        column = {loop: index for index, loop in enumerate(watched)}
        totals = np.zeros(len(watched))
        for (function, loops), cost in self._costs.items():
            if inner := _innermost(loops, column):
                totals[column[inner]] += cost
            else:
                totals += cost * above[function]
        return dict(zip(watched, map(float, totals), strict=True))

    def nesting(self, watched: Sequence[str]) -> dict[str, dict[str, float]]:
        """Return, for each watched loop, the part of it that runs inside each of the others."""
        under = {loop: self.under(loop) for loop in watched}
        inside: dict[str, dict[str, float]] = {loop: defaultdict(float) for loop in watched}
        for (function, loops), cost in self._costs.items():
            for depth, loop in enumerate(loops):
                for outer in watched if loop in inside and cost else ():
                    part = 1.0 if outer in loops[:depth] else under[outer].get(function, 0.0)
                    if part and outer != loop:
                        inside[loop][outer] += part * cost / sum(self._within[loop].values())
        return {loop: {outer: min(1, p) for outer, p in parts.items() if p > 1e-3} for loop, parts in inside.items()}

    def _solve(self, functions: Sequence[int], targets: Sequence[str]) -> dict[int, np.ndarray]:
        """Return, for each function, the chance that each target is the first of them that the upward walk meets."""
        row = {function: index for index, function in enumerate(functions)}
        column = {loop: index for index, loop in enumerate(targets)}
        system, hits = np.eye(len(row)), np.zeros((len(row), len(column)))
        for function, index in row.items():
            entries = sum(call.count for call in self._into[function])
            for call in self._into[function]:
                if met := _innermost(call.loops, column):
                    hits[index, column[met]] += call.count / entries
                elif call.caller in row:
                    system[index, row[call.caller]] -= DAMPING * call.count / entries
        return dict(zip(functions, np.linalg.solve(system, hits), strict=True)) if row else {}


def reachable(start: Iterable[Node], callees: Mapping[Any, set[Node]]) -> set[Node]:
    """Return the functions of `start`, and all that they call, directly or not."""
    reached = set(frontier := set(start))
    while frontier:
        frontier = {callee for function in frontier for callee in callees.get(function, ())} - reached
        reached |= frontier
    return reached


def _innermost(loops: Loops, among: Collection[str]) -> str | None:
    return next((loop for loop in reversed(loops) if loop in among), None)
