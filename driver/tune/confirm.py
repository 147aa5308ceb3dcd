"""Judges a chain on the test inputs, and gives its winner the last checks, on a build and runs of this command.

Nothing that is measured here reaches a search. So the test inputs stay fresh, and the promise holds.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import partial

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.build.inputs import Input, fresh_inputs
from looppunch.driver.measure.timing import Purpose
from looppunch.driver.model.config import Choices
from looppunch.driver.model.result import PatchGain, Promise
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.chain import chain_over, in_order, part_of_chance
from looppunch.driver.search.ranking import pareto
from looppunch.driver.search.rule import chance_of, share_within
from looppunch.driver.search.space import size_of
from looppunch.driver.tune.budget import Budget
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement, Record
from looppunch.driver.tune.verdict import Criteria


class Confirmer:
    """`criteria` are the user's own. `price` is what an edit must gain. Before `judge`, `best` is a milestone."""

    def __init__(
        self,
        original: Original,
        evaluators: Mapping[Choices, RecordingEvaluator],
        criteria: Criteria,
        budget: Budget,
        price: float,
    ) -> None:
        self.best: Record | None = None
        self.options_only: Record | None = None
        self.patch_gain: PatchGain | None = None
        self._milestones: list[Record] = []
        self._judged: dict[Choices, list[Record]] = {}
        self._places: list[Choices | None] = []  # of the chains, in the order that shares out the chance of being wrong
        self._has_judged = False
        self.evaluators, self.criteria, self.budget, self._price = evaluators, criteria, budget, price
        self._original, self._project, self._now = original, original.project, original.session.queue.now
        self._last_milestone, self._milestones_hold = self._now(), True

    @property
    def records(self) -> list[Record]:
        return [record for each in self.evaluators.values() for record in list(each.records.values())]

    def drop_unfinished(self) -> None:
        """Forget a best that failed a later check, where the tune stopped before it found another."""
        if self.best and (self.criteria.verdict(self.best) != "ok" or (self.best.test and not self.best.test.within)):
            self.best = None

    @property
    def chain(self) -> list[Record]:
        """The members of the chains that were tested, in order; until `judge` has ended, the milestones first."""
        members = (each for chain in self._judged.values() for each in chain)
        return list(dict.fromkeys([*([] if self._has_judged else self._milestones), *members]))

    def next_chains(self) -> list[list[Record]]:
        """Return the chain that the records give now for each set of options that the test inputs have yet to judge.

        That of a winner which was judged alone goes on, with the patches that have since been found for it.
        """
        chains, offered = [], self._offered()
        ended = [choices for choices, chain in self._judged.items() if chain != [self.best] or chain[0].variant]
        for choices in dict.fromkeys(each.choices for each in offered if each.choices not in ended):
            alone = [each for each in offered if each.choices == choices and not each.variant]
            patches = (each for each in offered if each.choices == choices and each.variant)
            chains.append(chain_over(alone, patches, self._gain, self._risk))
        return in_order(chains, self._gain, self._risk)

    def expecting(self, chain: Sequence[Record]) -> AbstractContextManager[None]:
        """Return a context in which idle workers begin to run a chain on the test inputs. No answer is looked at."""
        tests = (
            partial(self._of(each).measurer.errors, each.variant, self.criteria, self._project.test, own=False)
            for each in chain
        )
        return self._original.session.early("trying the test inputs", tests if self._project.test else ())

    def milestone(self, record: Record) -> None:
        """Now and then confirm a search's leader, so that a tune that is stopped has a result.

        The milestones are a fixed sequence of their own, which counts only if `judge` never ends.
        """
        pause = SETTINGS.milestone_pause * self.budget.a_finalist()
        is_due = min(self._now() - self._last_milestone, self.budget.spare()) > pause
        if is_due and self._milestones_hold and not record.retimed and not self._judged:
            if self._confirm(record, is_best=False):
                self.best, self._milestones = record, [*self._milestones, record]
            self._last_milestone, self._milestones_hold = self._now(), not record.test or record.test.within

    def forfeit(self, choices: Choices) -> None:
        """Record that a gate stopped a chain on a test input, so that it has had its part of the chance."""
        self._places = [None if each == choices else each for each in self._with_places([choices])]

    def _with_places(self, options: Iterable[Choices]) -> list[Choices | None]:
        return [*self._places, *(each for each in options if each not in self._places)]

    def judge(self, chains: Sequence[list[Record]]) -> None:
        """Have the test inputs judge the chains. The best of the members that pass, and that is confirmed, wins."""
        self._places = self._with_places(chain[0].choices for chain in chains)
        waiting, known = self._passing(chains), self._has_judged and self.best
        confirmed = (each for each in waiting if each is known or self._confirm(each, is_best=True))
        self.best, self._has_judged = next(confirmed, None), bool(self._judged)
        if self.best and self.best.variant:
            self._weigh_patch(self.best, (each for each in waiting if not each.variant))
        else:
            self.options_only = self.best

    def _passing(self, chains: Sequence[list[Record]]) -> Iterator[Record]:
        """Yield the members that pass, the greatest gain first. A chain is tested once it could give the next."""
        passed: list[Record] = []
        for chain in chains:
            while passed and (self._gain(passed[-1]) >= max(map(self._gain, chain)) or self._risk(chain[0]) >= 1):
                yield passed.pop()
            passed = sorted([*passed, *self._up_to_a_failure(chain)], key=self._gain)
        yield from reversed(passed)

    def _up_to_a_failure(self, chain: Sequence[Record]) -> Iterator[Record]:
        """Test a chain in its order, and yield the members before the first that fails.

        A member that does not fit the training inputs was never a part of the chain. That matters only once it has
        failed or won, so those inputs are run no sooner.
        """
        members = self._judged[chain[0].choices] = list(chain)
        for record in chain:
            spare = self.budget.left() - self.budget.a_finalist()
            if record.variant and record is not chain[-1] and spare < len(self._project.test) * self.budget.a_run():
                members.remove(record)  # there is time for the last patch alone
            elif (record is self.best and record.test) or self._holds_on_test(record, own=False):
                yield record
            elif not record.partial or self._fits(record):
                return
            else:
                members.remove(record)

    def confirm_front(self, *, whole: bool) -> None:
        """Confirm further variants that are spread along the front, as far as time allows. None can become the best."""
        tried, best = list[Record](), self.best.speedup if self.best else 1
        while True:
            chosen: list[Record] = []
            while record := self._widest_gap(tried, chosen, whole=whole):
                # The latest runs, by which a finalist's time is known, are of the best; a milder variant's take longer.
                finalists = sum(max(1, best / (each.expected or 1)) for each in (*chosen, record))
                if self.budget.left() <= SETTINGS.reserve_factor * finalists * self.budget.a_finalist():
                    break
                chosen.append(record)
            if not chosen:
                return
            tried += chosen
            confirm = partial(self._confirm, is_best=False)
            self._of(chosen[0]).for_each("confirming", "Confirming the front", confirm, chosen)

    def _widest_gap(self, tried: Sequence[Record], chosen: Sequence[Record], *, whole: bool) -> Record | None:
        """Return the variant whose speed is furthest from all that are confirmed or `chosen`, if one is wanted."""
        known = [1.0, *(each.speedup for each in self.criteria.front(self.records)), *(e.expected or 1 for e in chosen)]
        front = pareto(self._offered(), lambda record: (record.expected or 1, self._risk(record)))
        waiting = [each for each in front if not each.retimed and each not in (*tried, *chosen)]
        gaps = {each: min(abs(math.log((each.expected or 1) / other)) for other in known) for each in waiting}
        if not whole:
            wide = (each for each in gaps if gaps[each] >= math.log1p(SETTINGS.timeable_gains * self.criteria.min_gain))
            gaps = {each: gaps[each] for each in wide if len(known) <= SETTINGS.also_timed}
        return max(gaps, key=gaps.__getitem__, default=None)

    def confirm_all(self) -> None:
        """Confirm every variant that is within the bound and has been timed."""
        for record in self.criteria.select(self.records, "unconfirmed"):
            if record.train.speed:
                self._confirm(record, is_best=False)

    def promise(self) -> Promise | None:
        """Return what the test inputs show of the best. It allows for the other members that might have won."""
        if not self.best or not self.best.test or not (fresh := fresh_inputs(self._project.test, self._project.train)):
            return None
        within = sum(self.best.test.errors[given] < self.criteria.bound for given in fresh)
        chain = self._judged[self.best.choices] if self._has_judged else self._milestones
        place = self._with_places([self.best.choices]).index(self.best.choices)
        part = part_of_chance(place) if place or len(self.evaluators) > 1 else 1
        return promise_of(self.criteria, within, len(fresh), len(self._project.test), len(chain), part)

    def _offered(self) -> list[Record]:
        sound = (each for each in self.records if self.criteria.verdict(each) in ("ok", "unconfirmed"))
        pinned = (each for each in sound if self._of(each).targets.pins <= each.variant)
        offered = (each for each in pinned if (each.expected or 0) > 1 + self.criteria.min_gain)
        return sorted(offered, key=lambda each: (each.choices, sorted(map(str, each.variant))))  # so that ties repeat

    def _gain(self, record: Record) -> float:
        return math.log(record.expected or 1) - self._price * size_of(record.variant - self._of(record).targets.pins)

    def _risk(self, record: Record) -> float:
        return self._of(record).risk(record)

    def _of(self, record: Record) -> RecordingEvaluator:
        return self.evaluators[record.choices]

    def _fits(self, record: Record) -> bool:
        evaluator = self._of(record)
        with evaluator.stage("screening", "Screening"):
            record.train, _ = evaluator.measurer.errors(record.variant, evaluator.criteria, evaluator.order, own=False)
        record.partial = False
        return record.train.within

    def _holds_on_test(self, record: Record, *, own: bool, anew: bool = False) -> bool:
        if self._project.test:
            with self._of(record).stage("screening", "Trying the test inputs"):
                measurer, inputs = self._of(record).measurer, self._project.test
                record.test = measurer.errors(record.variant, self.criteria, inputs, own=own, anew=anew)[0]
        return not record.test or record.test.within

    def _confirm(self, record: Record, *, is_best: bool) -> bool:
        """Make the last checks. If they are stopped before one fails, what the record had shown before stands."""
        before = copy(record)
        try:
            return self._check_last(record, is_best=is_best)
        except (KeyboardInterrupt, Cancelled):
            if before.retimed and record.train.within and (not record.test or record.test.within):
                vars(record).update(vars(before))
            raise

    def _check_last(self, record: Record, *, is_best: bool) -> bool:
        """Run a variant's own build on every input, gate it and time it. Return whether it could be the best."""
        evaluator, screened = self._of(record), record.train
        measurer, criteria = evaluator.measurer, evaluator.criteria if record.variant else self.criteria
        gating = nullcontext() if record.clearance else evaluator.gating(record.variant, is_finalist=True)
        with evaluator.stage("building", "Running the variant's own build"), gating:
            record.train, _ = measurer.errors(record.variant, criteria, tuple(evaluator.order), anew=True)
            record.own_build, record.partial, record.retimed = True, False, False
            differing = [
                given for given, error in record.train.errors.items() if error != screened.errors.get(given, error)
            ]
            if differing:  # if the screening came from the store, that may be stale
                measurer.errors(record.variant, criteria, differing[:1], own=False, anew=True)
        if not record.train.within or evaluator.objection(record, is_finalist=True):
            return False
        holds = self._holds_on_test(record, own=True, anew=True)
        with evaluator.stage("timing", "Timing the best variant" if is_best else "Timing again on fresh runs"):
            self._time(record, record.train, self._project.train, "best" if is_best else "confirmation")
            record.retimed = True
            if holds and record.test and self.criteria.verdict(record) == "ok":
                self._time(record, record.test, self._project.test, "confirmation")
        is_faster = not record.test or bool(record.test.speed and record.test.speed.low > 1)
        return holds and is_faster and self.criteria.verdict(record) == "ok"

    def _time(
        self,
        record: Record,
        measured: Measurement,
        inputs: Sequence[Input],
        purpose: Purpose,
        rival: Record | None = None,
    ) -> None:
        """Time a variant against the original, or against a rival that has only options."""
        against, speedup = (rival.choices, rival.expected or 1) if rival else ((), 1)
        most = self.budget.pairs_in_half(1 / speedup + 1 / (record.expected or 1))
        self._of(record).measurer.time(record.variant, measured, inputs, purpose, most=most, against=against, anew=True)

    def _weigh_patch(self, best: Record, unedited: Iterable[Record]) -> None:
        """Time the patch against the best options alone. Where its gain is within the noise, those win."""
        for plain in unedited:
            with self._of(best).stage("timing", "Timing the patch against the options alone"):
                self._time(best, measured := Measurement(), self._project.train, "best", plain)
            speed = measured.speed
            is_beaten = bool(speed and speed.low > 1 + self.criteria.min_gain)
            if self._confirm(plain, is_best=not is_beaten):
                self.best, self.options_only = best if is_beaten else plain, plain
                if speed:
                    self.patch_gain = PatchGain(speedup=speed.speedup, speedup_low=speed.low, speedup_high=speed.high)
                return


def promise_of(criteria: Criteria, within: int, fresh: int, tested: int, chain: int = 1, part: float = 1) -> Promise:
    """Return the promise for a variant that was chosen from a chain, with `within` of `fresh` inputs in the bound.

    A fixed sequence shows only what every member had to meet, and not a better count that one happened to have. Where
    the mean decided, the count played no part, and the chance of a false promise is shared among the members. The chain
    has `part` of that chance.
    """
    confidence = SETTINGS.promise_confidence
    chance = part * (1 - confidence)
    if criteria.over == "mean" or chain == 1:
        share = share_within(within, fresh, 1 - chance / chain)
    else:
        share = share_within(fresh - criteria.excused(tested), fresh, 1 - chance)
    return Promise(inputs=fresh, within=within, share=math.floor(1000 * share) / 1000, confidence=confidence)


def part_behind(promise: Promise) -> float:
    """Return the part of the chance of a false promise with which one variant's count gives this promise."""
    share = promise.share + 0.0005  # it was rounded down
    return min(1, chance_of(promise.within, promise.inputs, share) / (1 - promise.confidence))
