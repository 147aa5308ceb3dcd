"""What a variant is expected to cost in time, and the measurements that keep that honest.

Gains come from the count of work. Since the count cannot see what a form costs (a lost vectorisation, a fill), a
family for which that may matter has its real instructions counted when it first enters, and any shortfall is charged
to it from then on. Timing is too coarse for one small step, so it checks the sum of several.
"""

import math

from looppunch.driver.measuring.timing import Speed
from looppunch.driver.profiling.profile import Profile
from looppunch.driver.search.evaluator import Evaluator
from looppunch.driver.search.space import Family
from looppunch.driver.search.state import State, Step, variant_of

WORTH_TIMING = 1.3
WORTH_COUNTING = 1.008
QUICK = 0.3  # of the original's time
SHORT_BODY = 60  # instructions; under this, the form of an edit can cost as much as it saves


class Costs:
    def __init__(self, evaluator: Evaluator, profile: Profile) -> None:
        self._evaluator = evaluator
        self._profile = profile
        self._overheads: dict[Family, float] = {}
        self._fixed = 0.0  # time that no loop accounts for, such as start-up
        self._timed: tuple[State, Speed] = State(), Speed.exact(1)

    def of(self, state: State) -> float:
        """The share of the original's time that a variant is expected to take."""
        predicted = self._profile.work(state.seen.kept) + self._fixed
        return predicted + sum(
            self._overheads[family] * self._entries(state, loop)
            for loop, (family, _) in state.chosen.items()
            if self._overheads.get(family)
        )

    def time(self, state: State) -> Speed | None:
        speed = self._evaluator.time([state.variant])[0]
        if speed:
            self._timed = state, speed
        return speed

    def bears_out(self, state: State, new: State, step: Step) -> bool:
        """Measures a step if its form is in doubt or much has been gained, and accounts for any shortfall."""
        family, _ = step
        is_doubted = family not in self._overheads and (new.seen.slower or self._form_matters(family))
        if is_doubted and self.of(state) < WORTH_COUNTING * self.of(new) and family.loop not in state.chosen:
            return False
        is_doubted = is_doubted and not self._count(state, new, step)
        before, known = self._timed
        expected = known.speedup * self.of(before) / self.of(new)
        if not is_doubted and expected < WORTH_TIMING * known.speedup:
            return True
        if not (speed := self.time(new)):
            return False
        doubt = math.hypot(speed.spread, known.spread) / 1.5
        shortfall = max(0, expected / (speed.speedup * (1 + doubt)) - 1) * self.of(new)
        if is_doubted or speed.high < known.speedup:
            self._charge(new, family, shortfall)
        elif self.of(new) < 0.5:
            self._fixed += shortfall
        return True

    def _count(self, state: State, new: State, step: Step) -> bool:
        """Charges a family for the instructions that its step fails to save. False if they cannot be counted.

        The original's count is known, so the step alone needs one build and one count where the pair needs two.
        """
        family, _ = step
        alone = {family.loop: step}
        if self.of(state) > QUICK and (seen := self._evaluator.screen([variant_of(alone)])[0]).within:
            state, new = State(), State(alone, seen)
        old_count, new_count = self._evaluator.instructions([state.variant, new.variant])
        if not old_count or not new_count:
            return False
        self._charge(new, family, max(0, self.of(state) * new_count / old_count - self.of(new)))
        return True

    def _charge(self, state: State, family: Family, shortfall: float) -> None:
        self._overheads[family] = self._overheads.get(family, 0) + shortfall / self._entries(state, family.loop)

    def _form_matters(self, family: Family) -> bool:
        profile, heat = self._profile, self._profile.loops[family.loop]
        is_short = heat.share * profile.instructions < SHORT_BODY * heat.iterations
        return is_short or bool({"fill", "fill-nearest", "reuse"} & set(family.rungs[0].repairs))

    def _entries(self, state: State, loop: str) -> float:
        """How often the loop is still entered, as a part of the original's count."""
        others = [each for each in state.variant if each.loop != loop]
        return max(1e-4, self._profile.predict(others, [loop])[loop])
