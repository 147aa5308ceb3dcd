"""`--search auto`: take steps from the original, then revisit each choice and spend the error that it frees.

Valgrind sees the variant at milestones of speed, and at the end. When it objects, halving finds the target at fault,
that rung is ruled out, and the search goes on without it. From then on it looks after every few new targets.
"""

import math

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Evaluator, OutOfTime, Variant
from looppunch.driver.search.space import Ladder, Space, State, Step, variant_of
from looppunch.driver.search.stepping import Stepper

FAILS_CHECKS = "with it the whole fails its checks"


def auto(
    evaluator: Evaluator,
    space: Space,
    *,
    start: Variant = frozenset(),
    max_loops: int | None = None,
    thorough: bool = False,
) -> Variant:
    """Return the best variant found. Unless `thorough`, revisiting has a limited number of trials."""
    search = _Auto(evaluator, space, max_loops)
    try:
        search.run(start, thorough)
    except OutOfTime as stop:
        evaluator.wrap_up()
        fallback = search.best
        if search.leads(search.leader):
            search.best = search.leader
        search.best = search.pruned(search.best)
        raise OutOfTime(search.best.variant, fallback.variant) from stop
    finally:
        for perforation, variant in search.best.history:
            evaluator.note("kept", perforation, variant)
    return search.best.variant


class _Auto(Stepper):
    best = State()
    _clean: Variant = frozenset()  # the last variant that passed its checks
    _last_milestone = 0, 1.0  # the trials until then, and the speedup

    def run(self, start: Variant, thorough: bool) -> None:
        self.best = self.space.origin
        self.free_error = SETTINGS.hurried_free_error if thorough else self.free_error
        if start:
            self.evaluator.time([start])  # so that it can win even if it leaves no margin
            self.best = self._cleaned(self.started_at(start))
        first = self.extend(self.best, after_step=self._check_milestone)
        self.forget_errors(first)
        self.best = self._finish(self.extend(first, after_step=self._check_milestone))
        self.free_error = SETTINGS.free_error
        if thorough and self.suspects:
            self.avoids_risk = False
            self.best = self._finish(self.extend(self.best, after_step=self._check_milestone))
        limit = math.inf if thorough else self.tried + SETTINGS.revisits
        visited: set[tuple[Step, bool]] = set()
        while self.tried < limit and (revisit := self._next_revisit(visited)):
            lower, barred = revisit
            if lower.chosen and not self.fits(lower.seen):
                continue
            found = self.extend(self.extend(lower, [barred], limit=limit), limit=limit)
            if self._beats_best(found) and self._beats_best(found := self._finish(found)):
                self.best = found
                if thorough:
                    visited.clear()

    def leads(self, state: State) -> bool:
        """Whether a variant is expected to beat the best, and has no edit that is ruled out or under suspicion."""
        is_sound = all(
            rung < self.ceilings.get(ladder, math.inf) and ladder.target not in self.suspects
            for ladder, rung in state.chosen.values()
        )
        return is_sound and self.costs.of(state) * SETTINGS.worth_changing < self.costs.of(self.best)

    def _next_revisit(self, visited: set[tuple[Step, bool]]) -> tuple[State, Ladder] | None:
        """Return the best variant with one target a rung lower or left out, and its ladder. Most error goes first."""
        errors = self.best.added_errors
        for wholly in (False, True):
            for target in sorted(self.best.chosen, key=lambda target: -errors[target]):
                ladder, rung = step = self.best.chosen[target]
                is_cheap = errors[target] < SETTINGS.worth_revisiting * self.evaluator.bound
                if (step, wholly) not in visited and not is_cheap and (wholly or rung):
                    visited.add((step, wholly))
                    return self.lowered(self.best, target, None if wholly else Step(ladder, rung - 1)), ladder
        return None

    def _beats_best(self, state: State) -> bool:
        if not state.chosen or self.costs.of(state) * SETTINGS.worth_changing > self.costs.of(self.best):
            return False
        new, old = self.costs.time(state), self.best.chosen and self.evaluator.time([self.best.variant])[0]
        return new is not None and new.speedup > (old.speedup if old else 1)

    def _check_milestone(self, state: State) -> State:
        unchecked = state.chosen.keys() - {each.target for each in self._clean}
        is_risky = bool(self.suspects) and len(unchecked) >= SETTINGS.unchecked_targets
        tried, speedup = self._last_milestone
        is_long_ago = self.tried >= tried + SETTINGS.milestone_trials
        due = SETTINGS.milestone_growth * speedup if speedup >= SETTINGS.first_milestone else SETTINGS.first_milestone
        if is_risky or 1 / self.costs.of(state) >= (SETTINGS.confirm_growth * speedup if is_long_ago else due):
            state = self._cleaned(state)
            self._last_milestone = self.tried, 1 / self.costs.of(state)
        self.best = state
        return state

    def _finish(self, state: State) -> State:
        """Prune, let the edits that stay spend the error that this frees, and check the result."""
        while True:
            if (lean := self.pruned(state)) is not state:
                others = {ladder for ladder in self.space.ladders if ladder.target not in lean.chosen}
                lean = self.extend(lean, others)
            if (clean := self._cleaned(lean)) is lean:
                return clean
            state = self.extend(clean)

    def _cleaned(self, state: State) -> State:
        """Return `state` itself if its own build passes its checks, and else without the targets at fault."""
        while state.chosen and not ((speed := self.costs.time(state)) and self.evaluator.is_clean(state.variant)):
            if speed:
                self.dirty.add(state.variant)
            ladder, rung = self._culprit(state)
            was_clean = [index for index, each in enumerate(ladder.rungs) if each in self._clean and index < rung]
            self.ceilings[ladder] = (was_clean[0] + rung) // 2 + 1 if was_clean else 0
            if state.variant in self.dirty:
                self.blame(ladder, state.variant)
            self.evaluator.note("dropped", ladder.rungs[rung], state.variant, FAILS_CHECKS)
            state = self.lowered(state, ladder.target)
            while state.chosen and not self.fits(state.seen):
                state = self.lowered(state, list(state.chosen)[-1])
        if state.chosen:
            self._clean = state.variant
            self.evaluator.milestone(state.variant)
        return state

    def _culprit(self, state: State) -> Step:
        """Return the step that ends the shortest prefix with a memory error; or the last, for any other fault."""
        steps = sorted(state.chosen.values(), key=lambda step: step.perforation not in self._clean)
        low, high = min(len(steps) - 1, len(state.variant & self._clean)), len(steps)
        while high - low > 1 and state.variant in self.dirty:
            middle = (low + high) // 2
            is_dirty = self.evaluator.fails_like(variant_of(steps[:middle]), state.variant)
            low, high = (low, middle) if is_dirty else (middle, high)
        return steps[high - 1]
