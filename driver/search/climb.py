"""One climb of `auto`: from a variant, take the step that buys most time for its error, until none fits.

A step moves one loop to a higher rung, of its own family or another. Steps are always tried on top of the current
variant, so nested loops share their gain and errors combine as they really do. Trying is lazy: steps wait in the
order of an optimistic estimate, and one is taken once its measured worth beats every estimate.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from looppunch.driver.search.costs import Costs
from looppunch.driver.search.evaluator import Evaluator, Screened, Variant
from looppunch.driver.search.margin import Margin
from looppunch.driver.search.space import Family, Space
from looppunch.driver.search.state import State, Step, variant_of

LEAST_GAIN = 0.004
FREE_ERROR = 0.02  # of the bound: what a step is taken to cost even when it adds no error
REFUND = 0.3  # the gain that freeing the whole bound is worth
FUTILE_TRIES = 3
WORTH_A_RISK, WORTH_A_PROBE = 0.02, 0.05
OPTIMISM = 1.5
LEAP = 1  # rungs passed over after a step that cost no error
SECOND_CHANCE_SHARE = 0.1


def _promise(state: State, step: Step, share: float) -> float:
    """The gain of a step if the loop has this share, and skipping changes nothing else."""
    (family, rung), current = step, state.chosen.get(step[0].loop)
    return -math.log(1 - share * max(0.1, 1 - family.kept[rung] / (current[0].kept[current[1]] if current else 1)))


class Climber:
    """Remembers, from climb to climb, what steps have cost in error and what they have gained."""

    def __init__(self, evaluator: Evaluator, space: Space, max_loops: int | None) -> None:
        self.evaluator = evaluator
        self.space = space
        self.costs = Costs(evaluator, space.profile)
        self.tried = 0
        self.ceilings: dict[Family, int] = {}  # the lowest rung that is ruled out for good
        self.suspects: dict[str, Variant] = {}  # loops that brought a memory error, each with the variant that had it
        self.is_thrifty = True
        self._put_off: set[Family] = set()
        self._max_loops = max_loops or len(space.families)
        self._burdens: dict[Family, dict[int, float]] = {family: {} for family in space.families}
        self._yields: dict[Step, float] = {}  # the gain when last tried, as a part of what its loop's share promised
        self._margin = Margin(evaluator.bound)

    def fits(self, seen: Screened) -> bool:
        if not seen.within:
            return False
        worst, room = self.evaluator.worst, self._margin.above(seen.errors)
        return seen.error + room < self.evaluator.bound and (not worst or max(seen.errors) + room < worst)

    def settle(self, state: State, loop: str, step: Step | None) -> State:
        """`state` with the loop on a lower rung, or left alone."""
        chosen = {**state.chosen, loop: step} if step else {n: each for n, each in state.chosen.items() if n != loop}
        if not chosen:
            return State()
        trail = (*state.trail, (step[0].rungs[step[1]], variant_of(chosen))) if step else state.trail
        burdens = {**state.burdens, loop: 0.7 * state.burdens.get(loop, 0) if step else 0}
        return State(chosen, self.evaluator.screen([variant_of(chosen)])[0], burdens, trail)

    def climb(
        self,
        state: State,
        barred: Collection[Family] = (),
        after_step: Callable[[State], State] = lambda state: state,
        limit: float = math.inf,
    ) -> State:
        """Ends early once `tried` has reached `limit`."""
        rungs = {family: family.middle for family in self.space.families if family not in barred}
        failed: dict[Family, int] = {}
        futile: Counter[Family] = Counter()
        fresh: dict[Step, State] = {}
        while True:
            shares = self.space.shares(state.seen.kept)
            hot = self._hot_loops(state, shares)
            worth: dict[Step, float] = {}
            for family in [family for family in rungs if family.loop in hot and futile[family] < FUTILE_TRIES]:
                if self.is_thrifty and family in self._put_off:
                    continue
                ceiling = min(failed.get(family, len(family.rungs)), self.ceilings.get(family, len(family.rungs)))
                rung = self._next_rung(state, family, rungs[family], ceiling)
                if rung is not None and (step := (family, rung)) in fresh:
                    worth[step] = self._worth(state, fresh[step])
                elif rung is not None and (hope := self._hope(state, step, shares[family.loop])):
                    worth[step] = hope
            hopeful = sorted({family.loop for family, _ in worth}, key=lambda loop: (-shares[loop], loop))
            worth = {step: each for step, each in worth.items() if step[0].loop in hopeful[: self.space.most]}
            if not worth:
                return state
            order = sorted(worth, key=lambda step: -worth[step])
            if order[0] not in fresh and self.tried >= limit:
                return state
            if order[0] not in fresh:
                fresh |= self._try(state, [step for step in order if step not in fresh][: self.evaluator.width])
            elif not self._repeats_an_error(order[0]) and self.costs.bears_out(state, new := fresh[order[0]], order[0]):
                family, rung = order[0]
                if self._worth(state, new) >= worth[order[0]]:
                    self._margin.note_step(new.seen)
                    is_free = new.seen.error - state.seen.error < FREE_ERROR / 2 * self.evaluator.bound
                    state, fresh, rungs[family] = after_step(new), {}, rung + 1 + is_free * LEAP
            else:
                failed[order[0][0]] = 0
            for (family, rung), new in list(fresh.items()):
                if not self.fits(new.seen):
                    failed[family] = min(rung, failed.get(family, rung))
                elif not self._worth(state, new):
                    rungs[family] = rung + 2  # a loop with an early exit may pay only from a high rate on
                    futile[family] += 1 + (rung + 1 == len(family.rungs) or family in failed) * FUTILE_TRIES
                else:
                    continue
                del fresh[family, rung]

    def pruned(self, state: State) -> State:
        """Without the edits that later ones have left nothing to save."""
        self.evaluator.screen([state.variant - {each} for each in state.variant if len(state.variant) > 1])
        for loop in list(state.chosen):
            rest = self.settle(state, loop, None)
            if rest.chosen and self.fits(rest.seen) and self._gain(rest, state) < LEAST_GAIN:
                state = rest
        return state

    def blame(self, family: Family, dirty: Variant) -> None:
        """Other strategies skip the same stores and frees, so only another repair is likely to be clean."""
        self.suspects[family.loop] = dirty
        for other in self.space.families if not self.ceilings[family] else ():
            if other.loop == family.loop and other.rungs[0].repairs == family.rungs[0].repairs:
                self._put_off.add(other)

    def forget_burdens(self, state: State) -> None:
        """Errors can overlap: detail that a fill has smoothed away costs nothing to skip. So big loops try again."""
        shares = self.space.shares(state.seen.kept)
        for family, known in self._burdens.items():
            if shares[family.loop] >= SECOND_CHANCE_SHARE and min(known.values(), default=0) < 2 * self.evaluator.bound:
                known.clear()

    def _hot_loops(self, state: State, shares: Mapping[str, float]) -> set[str]:
        if len(state.chosen) >= self._max_loops:
            return set(state.chosen)
        return {*state.chosen, *(loop for loop, share in shares.items() if share >= self.space.min_share)}

    def _next_rung(self, state: State, family: Family, wanted: int, ceiling: int) -> int | None:
        """The nearest to `wanted` that is under the ceiling and keeps no more of the loop than `state` does."""
        floor = 0
        if family.loop in state.chosen:
            current, rung = state.chosen[family.loop]
            floor = rung + 1 if current == family else sum(kept > current.kept[rung] * 1.001 for kept in family.kept)
            wanted = min(wanted, floor) if wanted == family.middle else wanted
        return max(floor, min(wanted, ceiling - 1)) if floor < ceiling else None

    def _hope(self, state: State, step: Step, share: float) -> float:
        """An optimistic worth for a step that has not been tried on top of `state`; 0 if it is not worth trying."""
        family, rung = step
        known, bound = self._burdens[family], self.evaluator.bound
        below, above = [r for r in known if r <= rung], [r for r in known if r > rung]
        burden = 0.0
        if below:
            burden = known[max(below)]
        elif above:
            burden = known[min(above)] * (1 - family.kept[rung]) / (1 - family.kept[min(above)])
        added = max(0, burden - state.burdens.get(family.loop, 0))
        if state.seen.error + added / 2 >= bound and not (above and not below and burden < bound / 2):
            return 0
        gain = _promise(state, step, share) * min(1, OPTIMISM * self._yields.get(step, 1))
        return gain / (added / 2 / bound + FREE_ERROR) if gain >= self._least_gain(state, family.loop) else 0

    def _least_gain(self, state: State, loop: str) -> float:
        """Where skipping has brought memory errors, every further loop may cost several runs of Valgrind."""
        if loop in state.chosen or not (self.suspects and self.is_thrifty):
            return LEAST_GAIN
        return WORTH_A_PROBE if loop in self.suspects else WORTH_A_RISK

    def _try(self, state: State, steps: list[Step]) -> dict[Step, State]:
        choices = [{**state.chosen, step[0].loop: step} for step in steps]
        tried, shares = {}, self.space.shares(state.seen.kept)
        self.tried += len(steps)
        for step, chosen, seen in zip(
            steps, choices, self.evaluator.screen(list(map(variant_of, choices))), strict=True
        ):
            family, rung = step
            current = state.chosen.get(family.loop, (None,))[0]
            if current in (None, family):
                self._margin.note_try(state.seen, seen)
            if seen.within and current in (None, family) and (promise := _promise(state, step, shares[family.loop])):
                work = self.space.profile.work
                self._yields[step] = math.log(work(state.seen.kept) / work(seen.kept)) / promise
            if current == family and seen.error < state.seen.error:
                seen = replace(seen, error=state.seen.error)  # skipping more of the same is better only by luck
            burden = max(0, seen.error - state.seen.error + state.burdens.get(family.loop, 0))
            self._burdens[family][rung] = burden
            trail = (*state.trail, (family.rungs[rung], variant_of(chosen)))
            tried[step] = State(chosen, seen, {**state.burdens, family.loop: burden}, trail)
        return tried

    def _gain(self, state: State, new: State) -> float:
        return math.log(self.costs.of(state) / self.costs.of(new))

    def _worth(self, state: State, new: State) -> float:
        """Gain for error; 0 for a step that neither saves time nor frees some of the bound for nothing."""
        gain = self._gain(state, new)
        added = (new.seen.error - state.seen.error) / self.evaluator.bound
        freed = max(0, -added - 2 * self._margin.luck(state.seen.errors) / self.evaluator.bound)
        is_mending = new.chosen.keys() == state.chosen.keys() and gain > -LEAST_GAIN and freed > 2 * FREE_ERROR
        least = max((self._least_gain(state, loop) for loop in new.chosen), default=LEAST_GAIN)
        if gain < least and not is_mending:
            return 0
        return (gain + REFUND * freed) / (max(0, added) + FREE_ERROR)

    def _repeats_an_error(self, step: Step) -> bool:
        """Tries another family of a loop that has brought a memory error, alone and once."""
        family, rung = step
        if family.loop in self.suspects and family not in self.ceilings:
            is_dirty = self.evaluator.fails_like(frozenset({family.rungs[rung]}), self.suspects[family.loop])
            self.ceilings[family] = 0 if is_dirty else len(family.rungs)
        return self.ceilings.get(family) == 0
