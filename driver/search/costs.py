"""Predicts the time that a variant takes, and corrects the prediction by measuring.

Gains come from the count of work. Since the count cannot see what a form costs (a lost vectorisation, a fill, the
other branch of an `if`), a ladder for which that may matter has its real instructions counted when it first enters, and
any shortfall is charged to its form from then on. Timing is too coarse for one small step, so it checks the sum of
several.
"""

import math
from collections.abc import Hashable

from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Evaluator
from looppunch.driver.search.space import Ladder, Space, State, Step, variant_of
from looppunch.rewriter.transforms.registry import REPAIRS


class Costs:
    def __init__(self, evaluator: Evaluator, space: Space) -> None:
        self._evaluator = evaluator
        self._profile, self._origin = space.profile, space.origin
        self._overheads: dict[Hashable, float] = {}  # by the form of a ladder
        self._fixed = 0.0  # time that no loop accounts for, such as start-up
        self._timed: tuple[State, Speed] = space.origin, Speed.exact(1)

    def of(self, state: State) -> float:
        """Return the share of the original's time that a variant is expected to take."""
        charged = (ladder for ladder, _ in state.chosen.values() if self._overheads.get(ladder.form))
        overhead = sum(self._overheads[ladder.form] * self._entries(state, ladder.target) for ladder in charged)
        return self._profile.work(state.seen.kept) + self._fixed + overhead

    def real_gain(self, state: State, new: State) -> float:
        """Return the gain from one variant to another, allowing for the time that the last timing left unexplained."""
        timed, speed = self._timed
        unexplained = max(0, self.of(self._origin) / speed.speedup - self.of(timed))
        return math.log((self.of(state) + unexplained) / (self.of(new) + unexplained))

    def time(self, state: State) -> Speed | None:
        speed = self._evaluator.time([state.variant])[0]
        if speed:
            self._timed = state, speed
        return speed

    def is_doubted(self, ladder: Ladder) -> bool:
        """Whether a ladder's form may cost much of what it saves, and has not been measured."""
        profile, heat = self._profile, self._profile.loops[ladder.target]
        is_short = heat.share * profile.instructions < SETTINGS.short_body * heat.iterations
        form_matters = is_short or any(REPAIRS[name].needs_neighbours for name in ladder.rungs[0].repairs)
        return (form_matters or ladder.rungs[0].is_of_branch) and ladder.form not in self._overheads

    def verify(self, state: State, new: State, step: Step) -> bool:
        """Measure a step if its form is in doubt or much has been gained, and return whether it may be taken."""
        ladder = step.ladder
        is_doubted = self.is_doubted(ladder) or (new.seen.slower and ladder.form not in self._overheads)
        if is_doubted and not self._evaluator.can_afford_count(math.log(self.of(state) / self.of(new))):
            return False
        is_doubted = is_doubted and not self._count(state, new, step)
        before, known = self._timed
        expected = known.speedup * self.of(before) / self.of(new)
        if not is_doubted and expected < SETTINGS.worth_timing * known.speedup:
            return True
        if not (speed := self.time(new)):
            return False
        doubt = math.hypot(speed.spread, known.spread) / SETTINGS.timing_doubt
        shortfall = max(0, expected / (speed.speedup * (1 + doubt)) - 1) * self.of(new)
        if is_doubted or speed.high < known.speedup:
            self._charge(new, ladder, shortfall)
        elif self.of(new) < SETTINGS.fixed_time_shows:
            self._fixed += shortfall
        return True

    def _count(self, state: State, new: State, step: Step) -> bool:
        """Charge a ladder for the instructions that its step fails to save. Return False if they cannot be counted.

        The original's count is known, so the step alone needs one build and one count where the pair needs two.
        """
        if self.of(state) > SETTINGS.quick_variant and (seen := self._evaluator.screen([variant_of([step])])[0]).within:
            state, new = self._origin, State({step.ladder.target: step}, seen)
        old_count, new_count = self._evaluator.instructions([state.variant, new.variant])
        if not old_count or not new_count:
            return False
        self._charge(new, step.ladder, max(0, self.of(state) * new_count / old_count - self.of(new)))
        return True

    def _charge(self, state: State, ladder: Ladder, shortfall: float) -> None:
        each_entry = shortfall / self._entries(state, ladder.target)
        self._overheads[ladder.form] = self._overheads.get(ladder.form, 0) + each_entry

    def _entries(self, state: State, target: str) -> float:
        """Return how often a target's loop is still entered, as a part of the original's count."""
        others = [each for each in state.variant if each.target != target]
        return max(1e-4, self._profile.predict(others, [target])[target])
