"""One pass of `auto`: from a variant, take the step that buys most time for its error, until none fits.

A step moves one target to a higher rung, of its own ladder or another. Steps are always tried on top of the current
variant, so nested loops share their gain and errors combine as they really do. Trying is lazy: steps wait in the
order of an optimistic estimate. The first is probed on one input, and if it stays first it runs on the others. It is
taken once its measured worth beats every estimate.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.costs import Costs
from looppunch.driver.search.evaluator import Evaluator, Screened, Variant
from looppunch.driver.search.margin import Margin
from looppunch.driver.search.prediction import extrapolated
from looppunch.driver.search.ranking import price
from looppunch.driver.search.space import Ladder, Space, State, Step, variant_of
from looppunch.rewriter.transforms.registry import REPAIRS
from looppunch.rewriter.transforms.spec import Perforation

IDLE = "it gains too little for its error, and for its place in a patch"


class Stepper:
    """Remembers, from pass to pass, what steps have cost in error and what they have gained."""

    def __init__(self, evaluator: Evaluator, space: Space, max_targets: int | None) -> None:
        self.evaluator = evaluator
        self.space = space
        self.costs = Costs(evaluator, space)
        self.tried = 0
        self.free_error = SETTINGS.free_error
        self.ceilings: dict[Ladder, int] = {}  # the lowest rung that is ruled out for good
        self.suspects: dict[str, Variant] = {}  # targets that brought a memory error, each with its variant
        self.dirty: set[Variant] = set()  # those with a memory error
        self.avoids_risk = True  # of more memory errors
        self._probed: set[str] = set()  # the targets that have been tried
        self._risky: set[Ladder] = set()
        self._max_targets = max_targets or len(space.ladders)
        self._errors: dict[Ladder, dict[int, float]] = {ladder: {} for ladder in space.ladders}  # added by each rung
        self._yields: dict[Perforation, float] = {}  # the gain when last tried, as a part of the predicted gain
        self.leader = space.origin  # the quickest variant tried that fits, whether or not its step has been taken
        self._known_shares: tuple[State | None, dict[str, float]] = None, {}
        self._margin = Margin(evaluator.bound)

    def fits(self, seen: Screened) -> bool:
        """Whether a variant is within the bound, with a margin for unseen inputs."""
        if not seen.within or seen.partial:  # a probe gets the benefit of the doubt
            return seen.within and seen.error < self.evaluator.bound
        worst, room = self.evaluator.worst, self._margin.above(seen.errors)
        return seen.error + room < self.evaluator.bound and (not worst or max(seen.errors) + room < worst)

    def lowered(self, state: State, target: str, step: Step | None = None) -> State:
        """Return `state` with the target on a lower step, or with no step unperforated."""
        chosen = {**state.chosen, target: step} if step else {n: s for n, s in state.chosen.items() if n != target}
        if not (variant := variant_of(chosen.values())):
            return self.space.origin
        history = (*state.history, (step.perforation, variant)) if step else state.history
        error = SETTINGS.lower_rung_error * state.added_errors.get(target, 0) if step else 0
        return State(chosen, self.evaluator.screen([variant])[0], {**state.added_errors, target: error}, history)

    def extend(
        self,
        state: State,
        barred: Collection[Ladder] = (),
        after_step: Callable[[State], State] = lambda state: state,
        limit: float = math.inf,
    ) -> State:
        """Take steps from `state` until none fits, or until `tried` has reached `limit`."""
        wanted = {ladder: ladder.middle for ladder in self.space.ladders if ladder not in barred}
        failed: dict[Ladder, int] = {}  # the lowest rung that did not fit in this pass
        futile: Counter[Ladder] = Counter()
        fresh: dict[Step, State] = {}  # tried on top of `state`
        while True:
            hopeful = (ladder for ladder in wanted if futile[ladder] < SETTINGS.futile_tries)
            steps = (self._next_step(state, ladder, wanted[ladder], failed.get(ladder)) for ladder in hopeful)
            worth = self._ranked(state, filter(None, steps), fresh)
            best = next((step for step in worth if self._is_overdue(step)), next(iter(worth), None))
            if best is None or (best not in fresh and self.tried >= limit):
                return state
            if best not in fresh or fresh[best].seen.partial:
                self._guess(state, [step for step in worth if step != best], fresh)
                fresh[best] = self._try(state, best, is_probe=best not in fresh)
            elif self._repeats_an_error(best) or not self.costs.verify(state, new := fresh[best], best):
                failed[best.ladder] = 0
            elif self._worth(state, new) >= worth[best]:
                self._margin.note_step(new.seen)
                is_free = new.seen.error - state.seen.error < SETTINGS.free_error / 2 * self.evaluator.bound
                wanted[best.ladder] = best.rung + 1 + is_free * SETTINGS.free_step_skip
                state, fresh = after_step(new), {}
            for (ladder, rung), new in list(fresh.items()):
                if not self.fits(new.seen):
                    failed[ladder] = min(rung, failed.get(ladder, rung))
                elif not self._worth(state, new):
                    wanted[ladder] = rung + 2  # a loop with an early exit may pay only from a high rate on
                    futile[ladder] += 1 + (rung + 1 == len(ladder.rungs) or ladder in failed) * SETTINGS.futile_tries
                else:
                    continue
                del fresh[Step(ladder, rung)]

    def pruned(self, state: State) -> State:
        """Return `state` without the edits that gain too little for their place in a patch and for their error."""

        def surplus(state: State, target: str) -> float:
            rest, evaluator = self.lowered(state, target), self.evaluator
            if not rest.chosen or not self.fits(rest.seen):
                return math.inf
            added = state.seen.error - rest.seen.error - self._margin.noise(state.seen.errors)
            risk = None if state.seen.errors == rest.seen.errors else added
            return self.costs.real_gain(rest, state) - price(1, risk, evaluator.bound, evaluator.edit_price)

        self.evaluator.screen([state.variant - {each} for each in state.variant if len(state.variant) > 1])
        surpluses = {target: surplus(state, target) for target in state.chosen}
        whole = state
        for target in sorted(surpluses, key=surpluses.__getitem__):
            if surpluses[target] < SETTINGS.least_gain and surplus(state, target) < SETTINGS.least_gain:
                self.evaluator.note("dropped", state.chosen[target].perforation, state.variant, IDLE)
                state = self.lowered(state, target)
        was_needed = any(math.isinf(surpluses[target]) for target in state.chosen)  # to hide another edit's damage
        return self.pruned(state) if was_needed and state is not whole else state

    def started_at(self, variant: Variant) -> State:
        """Return the state with these edits, less those that no longer fit; the edit with most error goes first."""
        loops = self.space.profile.loops
        order = sorted(variant, key=lambda each: (-loops[each.target].share, each.target))
        whole, *rests = self.evaluator.screen([variant, *(variant - {each} for each in order if len(order) > 1)])
        without = [seen.error for seen in rests or [self.space.origin.seen]]
        errors = {e.target: max(0, min(whole.error, 1e9) - rest) for e, rest in zip(order, without, strict=True)}
        chosen = {each.target: self.space.step_to(each) for each in order}
        state = State(chosen, whole, errors, tuple((each, variant) for each in order))
        while state.chosen and not self.fits(state.seen):
            target = max(state.chosen, key=errors.__getitem__)
            reason = "with it the starting variant leaves no margin under the bound"
            self.evaluator.note("dropped", state.chosen[target].perforation, state.variant, reason)
            state = self.lowered(state, target)
        return state

    def blame(self, ladder: Ladder, dirty: Variant) -> None:
        """Record a memory error. Other strategies skip the same stores and frees, so they are put off too."""
        self.suspects[ladder.target] = dirty
        for other in self.space.ladders if not self.ceilings[ladder] else ():
            if other.target == ladder.target and other.rungs[0].repairs == ladder.rungs[0].repairs:
                self._risky.add(other)

    def forget_errors(self, state: State) -> None:
        """Let hot targets be tried again: detail that a fill has smoothed away costs nothing to skip."""
        shares = self._shares(state)
        for ladder, known in self._errors.items():
            is_hot = shares[ladder.target] >= SETTINGS.second_chance_share
            if is_hot and min(known.values(), default=0) < 2 * self.evaluator.bound:
                known.clear()

    def _shares(self, state: State) -> dict[str, float]:
        if self._known_shares[0] is not state:
            self._known_shares = state, self.space.shares(state.seen.kept)
        return self._known_shares[1]

    def _next_step(self, state: State, ladder: Ladder, wanted: int, failed: int | None) -> Step | None:
        """Return the rung nearest to `wanted` that is allowed, and keeps no more of the loop than `state` does."""
        top = len(ladder.rungs)
        floor, ceiling = 0, min(top if failed is None else failed, self.ceilings.get(ladder, top))
        if ladder.target in state.chosen:
            current, rung = state.chosen[ladder.target]
            most = current.kept[rung] * SETTINGS.same_share
            floor = rung + 1 if current == ladder else sum(kept > most for kept in ladder.kept)
            wanted = min(wanted, floor) if wanted == ladder.middle else wanted
        is_put_off = self.avoids_risk and ladder in self._risky
        return Step(ladder, max(floor, min(wanted, ceiling - 1))) if floor < ceiling and not is_put_off else None

    def _ranked(self, state: State, steps: Iterable[Step], fresh: Mapping[Step, State]) -> dict[Step, float]:
        """Return the worth of the steps on hot targets, best first. It is measured if `fresh`, and else estimated."""
        shares, has_room, worth = self._shares(state), len(state.chosen) < self._max_targets, {}
        for step in steps:
            share = shares[step.ladder.target]
            if step.ladder.target not in state.chosen and not (has_room and share >= self.space.min_share):
                continue
            if step in fresh:
                worth[step] = self._worth(state, fresh[step])
            elif estimate := self._estimate(state, step, share):
                worth[step] = estimate
        hottest = sorted({step.ladder.target for step in worth}, key=lambda n: (-shares[n], n))[: self.space.most]
        return {step: worth[step] for step in sorted(worth, key=lambda s: -worth[s]) if step.ladder.target in hottest}

    def _estimate(self, state: State, step: Step, share: float) -> float:
        """Return an optimistic worth for a step that has not been tried on top of `state`; 0 if it has no chance."""
        ladder, rung = step
        known, bound = self._errors[ladder], self.evaluator.bound
        below, above = [r for r in known if r <= rung], [r for r in known if r > rung]
        error = 0.0
        if below:
            error = known[max(below)]
        elif above:
            error = known[min(above)] * (1 - ladder.kept[rung]) / (1 - ladder.kept[min(above)])
        added = max(0, error - state.added_errors.get(ladder.target, 0))
        if state.seen.error + added / 2 >= bound and not (above and not below and error < bound / 2):
            return 0
        gain = _predicted_gain(state, step, share) * min(1, self._yields.get(_skipping(step.perforation), 1))
        return gain / (added / 2 / bound + self.free_error) if gain >= self._least_gain(state, ladder) else 0

    def _least_gain(self, state: State, ladder: Ladder) -> float:
        if ladder.target in state.chosen:
            return SETTINGS.least_gain
        if self.suspects and self.avoids_risk:
            return SETTINGS.gain_on_suspect if ladder.target in self.suspects else SETTINGS.gain_near_memory_errors
        for_counting = math.log(SETTINGS.worth_counting) * self.costs.is_doubted(ladder)
        # Its first rung shows about half of what a loop can give.
        return max(SETTINGS.least_gain, self.evaluator.edit_price / 2, for_counting)

    def _is_overdue(self, step: Step) -> bool:
        """Whether a step's loop is hot, and has not been tried in any way."""
        target = step.ladder.target
        return target not in self._probed and self.space.profile.loops[target].share >= SETTINGS.sure_share

    def _guess(self, state: State, steps: Sequence[Step], fresh: Mapping[Step, State]) -> None:
        """Have idle workers try the next steps in line. With many workers, the first few run on every input."""

        def question(place: int, step: Step) -> Callable[[Evaluator], object]:
            variant = variant_of({**state.chosen, step.ladder.target: step}.values())
            if step in fresh or place < self.evaluator.width // SETTINGS.places_a_whole_guess:
                return lambda evaluator: evaluator.screen([variant])
            return lambda evaluator: evaluator.probe(variant)

        waiting = [step for step in steps if step not in fresh or fresh[step].seen.partial]
        waiting.sort(key=lambda step: not self._is_overdue(step))
        self.evaluator.guess(list(starmap(question, enumerate(waiting[: 2 * self.evaluator.width]))))

    def _try(self, state: State, step: Step, *, is_probe: bool) -> State:
        """Measure a step on top of `state`, and record its error and its gain."""
        target, work = step.ladder.target, self.space.profile.work
        chosen = {**state.chosen, target: step}
        variant = variant_of(chosen.values())
        seen = self._probe(state, variant) if is_probe else self.evaluator.screen([variant])[0]
        self.tried += is_probe
        self._probed.add(target)
        if state.chosen.get(target, step).ladder == step.ladder:  # so it skips all that `state` does, and more
            if not seen.partial:
                self._margin.note_try(state.seen, seen)
            if seen.within and (predicted := _predicted_gain(state, step, self._shares(state)[target])):
                gain = math.log(work(state.seen.kept) / work(seen.kept))
                self._yields[_skipping(step.perforation)] = gain / predicted
            if target in state.chosen and seen.error < state.seen.error:
                seen = replace(seen, error=state.seen.error)  # skipping more of the same is better only by luck
        error = max(0, seen.error - state.seen.error + state.added_errors.get(target, 0))
        self._errors[step.ladder][step.rung] = error
        new = State(chosen, seen, {**state.added_errors, target: error}, (*state.history, (step.perforation, variant)))
        if not seen.partial and self.fits(seen) and self.costs.of(new) < self.costs.of(self.leader):
            self.leader = new
        return new

    def _probe(self, state: State, variant: Variant) -> Screened:
        """Return a variant's figures as one input predicts them, or else as all of them measure them."""
        if not (probe := self.evaluator.probe(variant)).partial:
            return probe
        if not (base := self.evaluator.probe(state.variant)).partial:
            return self.evaluator.screen([variant])[0]
        return extrapolated(state.seen, base, probe)

    def _worth(self, state: State, new: State) -> float:
        """Return gain for error; 0 for a step that saves too little."""
        gain = math.log(self.costs.of(state) / self.costs.of(new))
        if gain < max(self._least_gain(state, ladder) for ladder, _ in new.chosen.values()):
            return 0
        return gain / (max(0, new.seen.error - state.seen.error) / self.evaluator.bound + self.free_error)

    def _repeats_an_error(self, step: Step) -> bool:
        """Whether a step on a suspect target has its memory error too. Each ladder is checked alone, and once."""
        ladder = step.ladder
        if ladder.target in self.suspects and ladder not in self.ceilings:
            is_dirty = self.evaluator.fails_like(variant_of([step]), self.suspects[ladder.target])
            self.ceilings[ladder] = 0 if is_dirty else len(ladder.rungs)
        return self.ceilings.get(ladder) == 0


@cache
def _skipping(edit: Perforation) -> Perforation:
    """Return an edit without the repairs that leave the loop itself as it is."""
    return replace(edit, repairs=tuple(name for name in edit.repairs if not REPAIRS[name].extrapolates))


def _predicted_gain(state: State, step: Step, share: float) -> float:
    """Return the gain of a step if its loop has this share of the work, and skipping changes nothing else."""
    current = state.chosen.get(step.ladder.target)
    kept = step.ladder.kept[step.rung] / (current.ladder.kept[current.rung] if current else 1)
    return -math.log(1 - share * max(SETTINGS.least_saving, 1 - kept))
