"""`--search auto`: a few wide rounds, each of which tries to beat the leader. docs/search.md has the outline.

A variant's value is the logarithm of its speedup, less a price for each edit, and it must fit the rule on the training
inputs. The leader is the variant of greatest value that has been raced, counted and gated.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain, pairwise, zip_longest

import numpy as np

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.chain import chain_gains, steps_at
from looppunch.driver.search.effects import Effects, Estimate
from looppunch.driver.search.evaluator import Outcome, Racer, Variant
from looppunch.driver.search.probing import hot_shares, next_probes
from looppunch.driver.search.rule import Array
from looppunch.driver.search.solver import Proposal, predicted_front, steps_down
from looppunch.driver.search.space import Ladder, Space, family_of, size_of
from looppunch.rewriter.transforms.spec import Perforation

FAILS_GATES = "with it the whole fails its checks"
OUTBID = "it gains too little for its error, and for its place in a patch"


@dataclass(frozen=True)
class Raced:
    """A variant that is within the bound on the training inputs. `cost` is its share of the original's work."""

    variant: Variant
    errors: Array
    cost: float


class Auto:
    """`front` holds the variants from which a chain may be made."""

    def __init__(self, racer: Racer, space: Space, start: Variant = frozenset(), max_edits: int | None = None) -> None:
        self.front: dict[Variant, Raced] = {}
        self._racer, self._rule, self._space = racer, racer.rule, space.with_edits(start)
        self._max_edits = max_edits or math.inf
        self._ladders = list(self._space.ladders)
        self._decisive: list[int] = []  # the inputs that settled a race, the latest first
        self._raced: set[Variant] = {frozenset()}
        self._gated: set[Perforation] = set()
        self._failed_families: set[Hashable] = set()
        origin = racer.run([(frozenset(), given) for given in range(racer.inputs)])
        self._effects = Effects(space.profile, racer.inputs, origin[0].kept)
        self._origin = Raced(frozenset(), np.array([each.error for each in origin]), self._effects.work([]))
        self._leader = self.front[frozenset()] = self._origin
        if start:
            self._measure(start)
            self._challenge([start])

    def search(self) -> None:
        """Run rounds until they stop paying or time is up. Then add the safer variants that the chain needs."""
        failures = 0
        while failures < SETTINGS.patience and self._racer.spare_runs() > 0:
            has_probed = self._probe(again=failures == 1)
            proposals = self._propose(refit=failures > 0)
            if self._challenge(proposals):
                failures = 0
            elif failures and not proposals and not has_probed:
                break
            else:
                failures += 1
            self._racer.milestone(self._leader.variant, self._leader.cost)
        self._add_safer_variants()

    def rule_out(self, edit: Perforation, variant: Variant) -> None:
        """Go on without the ladder of an edit that failed a gate, but for the rungs that passed.

        One failure may come from which iterations were skipped. A second ends the whole family on that loop.
        """
        self._racer.note("dropped", edit, variant, FAILS_GATES)
        self._gated.discard(edit)
        family = family_of(edit)
        is_second = family in self._failed_families
        for place, ladder in enumerate(self._ladders):
            if edit in ladder.rungs or (is_second and family_of(ladder.rungs[0]) == family):
                clean = max((rung + 1 for rung, each in enumerate(ladder.rungs) if each in self._gated), default=0)
                self._ladders[place] = ladder.cut(
                    min(clean, ladder.rungs.index(edit) if edit in ladder.rungs else clean)
                )
        self._failed_families.add(family)
        self._ladders = [ladder for ladder in self._ladders if ladder.rungs]
        allowed = {each for ladder in self._ladders for each in ladder.rungs}
        self.front = {each: self.front[each] for each in self.front if each <= allowed and each in self._raced}
        if not self._leader.variant <= allowed:
            fitting = (each for each in self.front.values() if self._rule.risk(each.errors) < 1)
            self._leader = max([self._origin, *fitting], key=self._value)
        self._challenge([variant & allowed])

    def _probe(self, *, again: bool) -> bool:
        """Try the hot loops' ladders on one input each. With `again`, also what failed on top of an earlier leader."""
        allowance, has_probed = self._racer.spare_runs() * SETTINGS.probing_share, False
        shares = hot_shares(self._space, self._ladders, self._effects, self._estimates(self._leader.variant))
        ladders = [ladder for ladder in self._ladders if ladder.target in shares]
        pairs = self._second_chances(ladders) if again else []
        while True:
            edits = next_probes(ladders, shares, self._effects, self._rule.bound, self._racer.price)
            pairs += [(edit, self._hard_inputs(edit.target)[0]) for edit in edits]
            affordable = []
            for edit, given in pairs:
                if (runs := self._racer.runs_for(edit)) <= allowance:
                    allowance -= runs
                    affordable.append((edit, given))
            if not affordable:
                return has_probed
            self._try(affordable)
            has_probed, pairs = True, []

    def _propose(self, *, refit: bool) -> list[Variant]:
        """Solve the model, and try what it chooses on the hard inputs, until it chooses only what has been tried.

        With `refit`, single steps from the leader follow, since the model can err alike on all that it chooses.
        """
        neighbours = self._neighbours() if refit else []
        while True:
            wanted = self._leader.variant.union(*self._at_each_budget(self._solve()), *neighbours)
            if not self._measure(wanted, refit=refit) or self._racer.spare_runs() <= 0:
                break
        proposals = self._at_each_budget(self._solve(only_measured=True)) + neighbours
        additions = self._at_each_budget(self._solve(only_measured=True, one_more=True)) if refit else []
        return list(dict.fromkeys(proposals + additions))

    def _neighbours(self) -> list[Variant]:
        """Return the leader with one edit a rung higher, where that could gain an edit's price; the boldest first."""
        leader, estimates, gains = self._leader.variant, self._estimates(self._leader.variant), {}
        work = self._effects.work(estimates)
        for ladder in self._ladders:
            for (edit, kept), (above, less) in pairwise(zip(ladder.rungs, ladder.kept, strict=True)):
                if edit in leader:
                    others = [each for each in estimates if each.edit != edit]
                    left, without = self._effects.left(others), self._effects.work(others)
                    saved = without * self._space.share_of(edit.target, left, without) * (kept - less)
                    before, after = self._value_of_work(np.array([work, work - saved]), np.zeros(2))
                    gains[leader - {edit} | {above}] = after - before
        return sorted((each for each in gains if gains[each] > self._racer.price), key=lambda each: -gains[each])

    def _challenge(self, variants: Sequence[Variant]) -> bool:
        """Race variants, the boldest first. Return whether the first that fits took the lead, or one failed a gate.

        Those that ran beside it stay off the front, since they were never counted, and may be proposed again.
        """
        waiting = [each for each in variants if each and each not in self._raced]
        while batch := waiting[: max(1, self._racer.width // SETTINGS.hard_inputs)]:
            del waiting[: len(batch)]
            for variant, (errors, is_within) in zip(batch, self._racer.race(batch, self._order()), strict=True):
                if self._record_race(variant, errors, is_within=is_within):
                    return self._take_lead(self.front[variant])
                if self._racer.has_crashed(variant) and (culprit := self._culprit(variant)):
                    self.rule_out(culprit, variant)  # a read of unset memory crashes only now and then
                    return True
        return False

    def _record_race(self, variant: Variant, found: Mapping[int, float], *, is_within: bool) -> bool:
        """Return whether a variant fits. One within the bound joins the front, at the cost that the model predicts."""
        self._raced.add(variant)
        if is_within:
            errors = np.array([found[given] for given in range(self._racer.inputs)])
            self.front[variant] = self._with_predicted_cost(variant, errors)
            if self._rule.risk(errors) < 1:
                return True
        if found:
            self._decisive = list(dict.fromkeys([max(found, key=found.__getitem__), *self._decisive]))
        return False

    def _culprit(self, variant: Variant) -> Perforation | None:
        """Return the edit that the gates find at fault. If there is none, its edits' families are not gated again."""
        if self._is_gated(variant):
            return None
        if not (culprit := self._racer.culprit(variant, self._gated)):
            self._gated |= variant
        return culprit

    def _is_gated(self, variant: Variant) -> bool:
        return {family_of(each) for each in variant} <= {family_of(each) for each in self._gated}

    def _take_lead(self, raced: Raced) -> bool:
        with nullcontext() if self._is_gated(raced.variant) else self._racer.gating(raced.variant):
            counted = self._count(raced)
            if not counted or self._value(counted) <= self._value(self._leader):
                return False
            culprit = self._culprit(raced.variant)
        if culprit:
            self.rule_out(culprit, raced.variant)
            return True
        for edit in sorted(self._leader.variant, key=str):
            if all(each.target != edit.target for each in raced.variant):
                self._racer.note("dropped", edit, self._leader.variant, OUTBID)
        for edit in sorted(raced.variant - self._leader.variant, key=str):
            self._racer.note("kept", edit, raced.variant)
        self._leader = counted
        return True

    def _add_safer_variants(self) -> None:
        """Add milder forms of the leader, at each of the gains that a chain aims at. Each holds the one before it.

        One edit can hide another's error. So where a milder form does not fit, the next one takes its place.
        """
        leader = self._leader
        self._measure(leader.variant)
        start, edits = self._fit(), sorted(leader.variant, key=str)
        ladders = (each.cut(each.rungs.index(edit) + 1) for edit in edits for each in [self._ladder_of(edit)])
        rungs = [self._effects.estimates(ladder) for ladder in ladders]
        path = steps_down(rungs, self._effects, start, self._rule, self._value_of_work)
        aims = chain_gains(max(each.value for each in path) - path[-1].value)
        gains = {each.variant: each.value - path[-1].value for each in reversed(path[1:-1])}
        while unfit := self._estimate_on_hard_inputs(steps_at(gains, aims)):
            gains = {each: gains[each] for each in gains if each not in unfit}

    def _estimate_on_hard_inputs(self, variants: Sequence[Variant]) -> list[Variant]:
        """Add milder forms of the leader to the front, and return those that do not fit.

        They run on the hardest inputs alone, and are taken to err on the others in proportion to the leader.
        """
        leader, hardest = self._leader, self._order()[: SETTINGS.hard_inputs]
        new = [each for each in variants if each not in self._raced]
        outcomes = iter(self._racer.run([(variant, given) for variant in new for given in hardest]))
        for variant in new:
            known = np.array([next(outcomes).error for _ in hardest])
            if np.isfinite(known).all():
                errors = leader.errors * known.sum() / (leader.errors[hardest].sum() or 1)
                errors[hardest] = known
                self.front[variant] = self._with_predicted_cost(variant, errors)
        return [each for each in variants if each not in self.front or self._rule.risk(self.front[each].errors) >= 1]

    def _with_predicted_cost(self, variant: Variant, errors: Array) -> Raced:
        return Raced(variant, errors, float(self._cost(np.array(self._effects.work(self._estimates(variant))))))

    def _count(self, raced: Raced) -> Raced | None:
        """Return a variant with the real cost of its own build, or None if that fails.

        Iterations cannot show a lost vectorisation or the cost of a fill. So an edit whose form is new is also left out
        in turn, if its loop is short or the whole falls short, and its form is charged with what it fails to save.
        """
        variant, effects = raced.variant, self._effects
        del self.front[variant]
        new = [each for each in sorted(variant, key=str) if not effects.is_counted(each)]
        beside = [variant - {each} for each in new if self._racer.width > 2 * (len(new) + 1)]  # half are for the gates
        if not (cost := self._racer.costs([variant, *beside])[0]):
            return None
        whole = self._racer.over_all_inputs(variant, cost)
        falls_short = math.log(whole / raced.cost) > self._racer.price
        doubted = [each for each in new if falls_short or self._space.is_doubted(each)]
        work = effects.work(self._estimates(variant))
        rests = [self._estimates(variant - {each}) for each in doubted]
        for edit, rest, real in zip(doubted, rests, self._racer.costs([variant - {e} for e in doubted]), strict=True):
            saved = (effects.work(rest) - work) * min(1, cost / work)
            effects.charge(edit, rest, max(0, saved - (real - cost)) if real else 0)
        return self.front.setdefault(variant, replace(raced, cost=whole))

    def _fit(self) -> Array:
        """Fit the model to the leader. Return each input's error with no edit, to the model's power."""
        self._effects.fit(self._leader.variant, self._leader.errors, self._origin.errors)
        added = sum(each.errors for each in self._estimates(self._leader.variant))
        return np.asarray(self._leader.errors**self._effects.power - added)

    def _solve(self, *, only_measured: bool = False, one_more: bool = False) -> list[Proposal]:
        """With `one_more`, the leader's loops keep their edits or lose them, and the whole grows by one at most."""
        start, loops, leader = self._fit(), self._space.profile.loops, self._leader.variant
        choices: dict[str, list[Estimate]] = {}
        for ladder in sorted(self._ladders, key=lambda each: (-loops[each.target].share, each.target)):
            estimates = self._effects.estimates(ladder)
            usable = [each for each in estimates if not only_measured or not self._missing([each.edit])]
            is_fixed = one_more and any(each.target == ladder.target for each in leader)
            choices.setdefault(ladder.target, []).extend(e for e in usable if not is_fixed or e.edit in leader)
        limits = max(SETTINGS.budgets) + 1, min(self._max_edits, len(leader) + 1 if one_more else math.inf)
        return predicted_front(choices.values(), self._effects, start, self._rule, self._value_of_work, *limits)

    def _at_each_budget(self, proposals: Sequence[Proposal]) -> list[Variant]:
        """Return the best new variant for each of the budgets of error, the boldest first."""
        risk = min(1, float(self._rule.risk(self._leader.errors)))
        least = self._value(self._leader) + SETTINGS.slight_share
        better = [each for each in proposals if each.value > least and each.variant not in self._raced]
        limits = (
            risk + (1 - risk) * share if share <= 1 else share for share in sorted(SETTINGS.budgets, reverse=True)
        )
        chosen = (next((each for each in reversed(better) if each.risk <= limit), None) for limit in limits)
        return list(dict.fromkeys(each.variant for each in chosen if each))

    def _measure(self, edits: Iterable[Perforation], *, refit: bool = False) -> bool:
        """Try edits on the hard inputs that they lack, and return whether there were any."""
        self._try(pairs := self._missing(edits, refit=refit))
        return bool(pairs)

    def _missing(self, edits: Iterable[Perforation], *, refit: bool = False) -> list[tuple[Perforation, int]]:
        leader = self._leader.variant if refit else None
        pairs = ((edit, given) for edit in sorted(edits, key=str) for given in self._hard_inputs(edit.target))
        return [(edit, given) for edit, given in pairs if not self._effects.is_measured(edit, given, leader)]

    def _try(self, pairs: Sequence[tuple[Perforation, int]]) -> None:
        """Measure what each edit does on its input, in the leader as it is without that loop's edit."""
        leader = self._leader.variant
        rests = [frozenset(each for each in leader if each.target != edit.target) for edit, _ in pairs]
        runs = [
            (variant, given)
            for (edit, given), rest in zip(pairs, rests, strict=True)
            for variant in (rest, rest | {edit})
        ]
        outcomes: list[Outcome] = self._racer.run(runs)
        for (edit, given), without, with_it in zip(pairs, outcomes[::2], outcomes[1::2], strict=True):
            self._effects.add(edit, given, leader, without, with_it)

    def _second_chances(self, ladders: Iterable[Ladder]) -> list[tuple[Perforation, int]]:
        """Return each ladder's mildest near miss: detail that a fill has since smoothed away costs nothing to skip."""
        bound, pairs = self._rule.bound, []
        for ladder in ladders:
            misses = ((edit, *worst) for edit in ladder.rungs if (worst := self._effects.worst(edit)))
            edit, error, given = next((each for each in misses if each[1] > bound / 2), (ladder.rungs[0], math.inf, 0))
            if error < max(SETTINGS.budgets) * bound and not self._effects.is_measured(
                edit, given, self._leader.variant
            ):
                pairs.append((edit, given))
        return pairs

    def _order(self) -> list[int]:
        """Return the inputs, hardest first: by turns those that settled a race, and the leader's worst."""
        worst = map(int, np.argsort(-self._leader.errors, kind="stable"))
        return list(dict.fromkeys(each for each in chain(*zip_longest(self._decisive, worst)) if each is not None))

    def _hard_inputs(self, target: str) -> list[int]:
        """Return the hardest inputs that run a target. One that barely does counts only if it has settled a race."""
        racer, order = self._racer, self._order()
        running = (given for given in order if racer.runs_target(target, given))
        telling = [given for given in running if racer.is_typical(target, given) or given in self._decisive]
        return (telling or order)[: SETTINGS.hard_inputs]

    def _estimates(self, variant: Variant) -> list[Estimate]:
        found = (
            each for edit in variant for each in self._effects.estimates(self._ladder_of(edit)) if each.edit == edit
        )
        return sorted(found, key=lambda each: each.edit.target)

    def _ladder_of(self, edit: Perforation) -> Ladder:
        return next(ladder for ladder in self._space.ladders if edit in ladder.rungs)

    def _cost(self, work: Array) -> Array:
        """Return the cost of so much work, which is known with no edit and for the leader.

        Beyond the leader, what its work does not explain of its cost is taken to be fixed.
        """
        known = self._effects.work(self._estimates(self._leader.variant))
        cost, whole = self._leader.cost, self._origin.cost
        between = np.interp(work, [known, max(known, whole)], [cost, whole])
        return np.where(work > known, between, np.maximum(work + cost - known, work * min(1, cost / known)))

    def _value(self, raced: Raced) -> float:
        return float(self._objective(np.array(raced.cost), np.array(size_of(raced.variant))))

    def _value_of_work(self, work: Array, size: Array) -> Array:
        return self._objective(self._cost(work), size)

    def _objective(self, cost: Array, size: Array) -> Array:
        """Return the log of the speedup, less the price of the edits. This alone decides whether an edit stays."""
        return np.asarray(-np.log(self._racer.fixed + (1 - self._racer.fixed) * cost) - self._racer.price * size)
