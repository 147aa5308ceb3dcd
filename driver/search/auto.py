"""`--search auto`: climb from the original, then revisit each choice and climb again with the error that it frees.

Valgrind sees the variant when it has tripled in speed, and at the end. When it objects, halving finds the loop at
fault, that rung is ruled out, and the search goes on without it. From then on it looks after every few new loops.
"""

import math
from collections.abc import Iterator

from looppunch.driver.search.climb import Climber
from looppunch.driver.search.evaluator import Evaluator, OutOfTime, Variant
from looppunch.driver.search.space import Family, Space
from looppunch.driver.search.state import State, Step, variant_of

FIRST_MILESTONE = 1.25
NEXT_MILESTONE = 3
WORTH_CHANGING = 1.04
FEW_LOOPS = 5
LEAST_REVISITS, MOST_REVISITS = 80, 150  # steps


def auto(evaluator: Evaluator, space: Space, *, max_loops: int | None = None, thorough: bool = False) -> Variant:
    """Revisiting may try as many steps as the first climb did, within limits; if `thorough`, there are none."""
    search = _Search(Climber(evaluator, space, max_loops))
    try:
        search.run(thorough)
    except OutOfTime as stop:
        raise OutOfTime(search.best.variant) from stop
    finally:
        for perforation, variant in search.best.trail:
            evaluator.note("kept", perforation, variant)
    return search.best.variant


class _Search:
    def __init__(self, climber: Climber) -> None:
        self.best = State()
        self._climber = climber
        self._costs = climber.costs
        self._evaluator = climber.evaluator
        self._clean: Variant = frozenset()
        self._dirty: set[Variant] = set()
        self._next_milestone = FIRST_MILESTONE

    def run(self, thorough: bool) -> None:
        climber = self._climber
        first = climber.climb(State(), (), self._on_the_way)
        climber.forget_burdens(first)
        self.best = self._finish(climber.climb(first, (), self._on_the_way))
        if thorough and climber.suspects:
            climber.is_thrifty = False
            self.best = self._finish(climber.climb(self.best, (), self._on_the_way))
        allowance = climber.tried + min(max(climber.tried, LEAST_REVISITS), MOST_REVISITS)
        visited: set[tuple[Step, bool]] = set()
        while thorough or climber.tried < allowance:
            retreat = next(self._retreats(visited), None)
            if not retreat:
                return
            start, barred = retreat
            if start.chosen and not climber.fits(start.seen):
                continue
            limit = math.inf if thorough else allowance
            found = climber.climb(climber.climb(start, barred, limit=limit), limit=limit)
            if self._beats_best(found) and self._beats_best(found := self._finish(found)):
                self.best = found
                if thorough:
                    visited.clear()

    def _retreats(self, visited: set[tuple[Step, bool]]) -> Iterator[tuple[State, list[Family]]]:
        """The best variant with one loop a rung lower, or without that family; the loops with most error first."""
        best = self.best
        for wholly in (False, True):
            for loop in sorted(best.chosen, key=lambda loop: -best.burdens[loop]):
                family, rung = step = best.chosen[loop]
                is_cheap = best.burdens[loop] < 0.03 * self._evaluator.bound
                if (step, wholly) in visited or is_cheap or not (wholly or rung):
                    continue
                visited.add((step, wholly))
                yield self._climber.settle(best, loop, None if wholly else (family, rung - 1)), [family]

    def _beats_best(self, state: State) -> bool:
        if not state.chosen or self._costs.of(state) * WORTH_CHANGING > self._costs.of(self.best):
            return False
        new, old = self._costs.time(state), self.best.chosen and self._evaluator.time([self.best.variant])[0]
        return new is not None and new.speedup > (old.speedup if old else 1)

    def _on_the_way(self, state: State) -> State:
        unchecked = state.chosen.keys() - {each.loop for each in self._clean}
        is_risky = bool(self._climber.suspects) and len(unchecked) >= FEW_LOOPS
        if is_risky or 1 / self._costs.of(state) >= self._next_milestone:
            state = self._cleaned(state)
            self._next_milestone = max(FIRST_MILESTONE, NEXT_MILESTONE / self._costs.of(state))
        self.best = state
        return state

    def _finish(self, state: State) -> State:
        while (clean := self._cleaned(state := self._climber.pruned(state))) is not state:
            state = self._climber.climb(clean)
        return state

    def _cleaned(self, state: State) -> State:
        while state.chosen and not ((speed := self._costs.time(state)) and self._evaluator.is_clean(state.variant)):
            if speed:
                self._dirty.add(state.variant)
            family, rung = self._culprit(state)
            was_clean = [index for index, each in enumerate(family.rungs) if each in self._clean and index < rung]
            self._climber.ceilings[family] = (was_clean[0] + rung) // 2 + 1 if was_clean else 0
            if state.variant in self._dirty:
                self._climber.blame(family, state.variant)
            self._evaluator.note("dropped", family.rungs[rung], state.variant, "with it the whole fails its checks")
            state = self._climber.settle(state, family.loop, None)
            while state.chosen and not self._climber.fits(state.seen):
                state = self._climber.settle(state, list(state.chosen)[-1], None)
        if state.chosen:
            self._clean = state.variant
            self._evaluator.milestone(state.variant)
        return state

    def _culprit(self, state: State) -> Step:
        """The step that ends the shortest prefix with a memory error; or the last, if the fault was another."""
        steps = sorted(state.chosen.values(), key=lambda step: step[0].rungs[step[1]] not in self._clean)
        low = min(len(steps) - 1, len(state.variant & self._clean))
        high = len(steps)
        while high - low > 1 and state.variant in self._dirty:
            middle = (low + high) // 2
            prefix = variant_of({step[0].loop: step for step in steps[:middle]})
            low, high = (low, middle) if self._evaluator.fails_like(prefix, state.variant) else (middle, high)
        return steps[high - 1]
