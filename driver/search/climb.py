"""One climb of `auto`: from a variant, take the step that buys most time for its error, until none fits.

A step moves one loop to a higher rung, of its own family or another. Steps are always tried on top of the current
variant, so nested loops share their gain and errors combine as they really do. Trying is lazy: steps wait in the
order of an optimistic estimate, and one is taken once its measured worth beats every estimate.

Gains come from the count of work. Since the count cannot see what a form costs (a lost vectorisation, a fill), a
family for which that may matter has its real instructions counted when it first enters, and any shortfall is charged
to it from then on. Timing is too coarse for one small step, so it checks the sum of several.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from looppunch.driver.measuring.timing import Speed
from looppunch.driver.search.evaluator import Evaluator, Screened, Variant
from looppunch.driver.search.margin import Margin
from looppunch.driver.search.space import Family, Space
from looppunch.rewriter.spec import Perforation

LEAST_GAIN = 0.004
FREE_ERROR = 0.02  # of the bound: what a step is taken to cost even when it adds no error
REFUND = 0.3  # the gain that freeing the whole bound is worth
FUTILE_TRIES = 3
WORTH_TIMING = 1.3
WORTH_COUNTING = 1.008
WORTH_A_RISK, WORTH_A_PROBE = 0.02, 0.05
QUICK = 0.3  # of the original's time
OPTIMISM = 1.5
LEAP = 1  # rungs passed over after a step that cost no error
SECOND_CHANCE_SHARE = 0.1
SHORT_BODY = 60  # instructions; under this, the form of an edit can cost as much as it saves

Step = tuple[Family, int]


@dataclass(frozen=True)
class State:
    """A variant on the way. `chosen` is in order of entry. `burdens` is the error that each loop brought.

    `trail` is the steps that led here, each with the variant that it made.
    """

    chosen: Mapping[str, Step] = field(default_factory=dict)
    seen: Screened = field(default_factory=lambda: Screened(True, 0, (), 1))
    burdens: Mapping[str, float] = field(default_factory=dict)
    trail: tuple[tuple[Perforation, Variant], ...] = ()

    @property
    def variant(self) -> Variant:
        return variant_of(self.chosen)


def variant_of(chosen: Mapping[str, Step]) -> Variant:
    return frozenset(family.rungs[rung] for family, rung in chosen.values())


def _promise(state: State, step: Step, share: float) -> float:
    """The gain of a step if the loop has this share, and skipping changes nothing else."""
    (family, rung), current = step, state.chosen.get(step[0].loop)
    return -math.log(1 - share * max(0.1, 1 - family.kept[rung] / (current[0].kept[current[1]] if current else 1)))


class Climber:
    """Remembers, from climb to climb, what steps have cost in error and what families cost in time."""

    def __init__(self, evaluator: Evaluator, space: Space, max_loops: int | None) -> None:
        self.evaluator = evaluator
        self.space = space
        self.tried = 0
        self.ceilings: dict[Family, int] = {}  # the lowest rung that is ruled out for good
        self.suspects: dict[str, Variant] = {}  # loops that brought a memory error, each with the variant that had it
        self.is_thrifty = True
        self._max_loops = max_loops or len(space.families)
        self._burdens: dict[Family, dict[int, float]] = {family: {} for family in space.families}
        self._overheads: dict[Family, float] = {}
        self._fixed = 0.0  # time that no loop accounts for, such as start-up
        self._yields: dict[Step, float] = {}  # the gain when last tried, as a part of what its loop's share promised
        self._margin = Margin(evaluator.bound)
        self._timed: tuple[State, Speed] = State(), Speed.exact(1)

    def fits(self, seen: Screened) -> bool:
        if not seen.within:
            return False
        worst, room = self.evaluator.worst, self._margin.above(seen.errors)
        return seen.error + room < self.evaluator.bound and (not worst or max(seen.errors) + room < worst)

    def cost(self, state: State) -> float:
        """The share of the original's time that a variant is expected to take."""
        predicted = self.space.profile.work(state.seen.kept) + self._fixed
        return predicted + sum(
            self._overheads[family] * self._entries(state, loop)
            for loop, (family, _) in state.chosen.items()
            if self._overheads.get(family)
        )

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
            elif self._bears_out(state, new := fresh[order[0]], order[0]):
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
            if rest.chosen and self.fits(rest.seen) and math.log(self.cost(rest) / self.cost(state)) < LEAST_GAIN:
                state = rest
        return state

    def forget_burdens(self, state: State) -> None:
        """Errors can overlap: detail that a fill has smoothed away costs nothing to skip. So big loops try again."""
        shares = self.space.shares(state.seen.kept)
        for family, known in self._burdens.items():
            if shares[family.loop] >= SECOND_CHANCE_SHARE and min(known.values(), default=0) < 2 * self.evaluator.bound:
                known.clear()

    def time(self, state: State) -> Speed | None:
        speed = self.evaluator.time([state.variant])[0]
        if speed:
            self._timed = state, speed
        return speed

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

    def _worth(self, state: State, new: State) -> float:
        """Gain for error; 0 for a step that neither saves time nor frees some of the bound for nothing."""
        gain = math.log(self.cost(state) / self.cost(new))
        added = (new.seen.error - state.seen.error) / self.evaluator.bound
        freed = max(0, -added - 2 * self._margin.luck(state.seen.errors) / self.evaluator.bound)
        is_mending = new.chosen.keys() == state.chosen.keys() and gain > -LEAST_GAIN and freed > 2 * FREE_ERROR
        least = max((self._least_gain(state, loop) for loop in new.chosen), default=LEAST_GAIN)
        if gain < least and not is_mending:
            return 0
        return (gain + REFUND * freed) / (max(0, added) + FREE_ERROR)

    def _bears_out(self, state: State, new: State, step: Step) -> bool:
        """Measures a step if its form is in doubt or much has been gained, and accounts for any shortfall."""
        family, rung = step
        dirty = self.suspects.get(family.loop)
        if dirty and family not in self.ceilings:
            is_dirty = self.evaluator.fails_like(frozenset({family.rungs[rung]}), dirty)
            self.ceilings[family] = 0 if is_dirty else len(family.rungs)
            if is_dirty:
                return False
        is_doubted = family not in self._overheads and (new.seen.slower or self._form_matters(family))
        if is_doubted and self.cost(state) < WORTH_COUNTING * self.cost(new) and family.loop not in state.chosen:
            return False
        if is_doubted and self._count(state, new, step):
            is_doubted = False
            if not self._worth(state, new):
                return True
        before, known = self._timed
        expected = known.speedup * self.cost(before) / self.cost(new)
        if not is_doubted and expected < WORTH_TIMING * known.speedup:
            return True
        if not (speed := self.time(new)):
            return False
        doubt = math.hypot(speed.spread, known.spread) / 1.5
        shortfall = max(0, expected / (speed.speedup * (1 + doubt)) - 1) * self.cost(new)
        if is_doubted or speed.high < known.speedup:
            self._charge(new, family, shortfall)
        elif self.cost(new) < 0.5:
            self._fixed += shortfall
        return True

    def _count(self, state: State, new: State, step: Step) -> bool:
        """Charges a family for the instructions that its step fails to save. False if they cannot be counted.

        The original's count is known, so the step alone needs one build and one count where the pair needs two.
        """
        family, _ = step
        if self.cost(state) > QUICK and (alone := self.settle(State(), family.loop, step)).seen.within:
            state, new = State(), alone
        old_count, new_count = self.evaluator.instructions([state.variant, new.variant])
        if not old_count or not new_count:
            return False
        self._charge(new, family, max(0, self.cost(state) * new_count / old_count - self.cost(new)))
        return True

    def _charge(self, state: State, family: Family, shortfall: float) -> None:
        self._overheads[family] = self._overheads.get(family, 0) + shortfall / self._entries(state, family.loop)

    def _form_matters(self, family: Family) -> bool:
        profile, heat = self.space.profile, self.space.profile.loops[family.loop]
        is_short = heat.share * profile.instructions < SHORT_BODY * heat.iterations
        return is_short or bool({"fill", "fill-nearest", "reuse"} & set(family.rungs[0].repairs))

    def _entries(self, state: State, loop: str) -> float:
        """How often the loop is still entered, as a part of the original's count."""
        others = [each for each in state.variant if each.loop != loop]
        return max(1e-4, self.space.profile.predict(others, [loop])[loop])
