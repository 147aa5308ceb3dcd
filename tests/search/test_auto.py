"""`auto` on a model program, whose best variant can be found by brute force."""

import itertools
import math
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest

from looppunch.driver.profile.model import LoopProfile, Profile
from looppunch.driver.search.auto import FAILS_GATES, Auto
from looppunch.driver.search.chain import chain_of
from looppunch.driver.search.effects import Effects, Estimate
from looppunch.driver.search.evaluator import Outcome
from looppunch.driver.search.rule import Rule
from looppunch.driver.search.solver import steps_down
from looppunch.driver.search.space import Space, form_of, ladders_of
from looppunch.rewriter.transforms.registry import Offer
from looppunch.rewriter.transforms.spec import Perforation

# Rows hold columns, which hold eight octaves. The last loop is too cool to be a candidate until the others shrink.
LOOPS = {
    "a.c:1": LoopProfile(0.99, 1, 600, 0.002),
    "a.c:2": LoopProfile(0.988, 600, 360_000, 0.088, {"a.c:1": 1}),
    "a.c:3": LoopProfile(0.9, 360_000, 2_880_000, 0.9, {"a.c:1": 1, "a.c:2": 1}),
    "a.c:9": LoopProfile(0.008, 1, 1000, 0.008),
}
OFFERS = [Offer("stride", ()), Offer("stride", ("fill",)), Offer("drop-last", ())]
PROFILE = Profile("gcov", 1e9, LOOPS, tuple(LOOPS))
SPACE = Space(PROFILE, tuple(f for name, heat in LOOPS.items() for f in ladders_of(name, OFFERS, heat.trips)), 0.01, 25)
ROWS = Perforation("a.c:1", "stride", Fraction(1, 2), ("fill",))


class Model:
    """Implements Racer. Errors combine as a root of squares, and `hardness` scales them for each input."""

    price, width, fixed = 0.03, 2, 0.0

    def __init__(self, bound, hardness=(1, 1, 1), dirty=lambda each: False, slow=lambda each: False, runs=math.inf):
        self.hardness, self.dirty, self.slow, self.budget = hardness, dirty, slow, runs
        self.inputs, self.rule = len(hardness), Rule(bound, independent=len(hardness))
        self.runs, self.counted, self.gated, self.notes = set(), set(), [], []

    def harm(self, each):
        kept = each.kept_share(LOOPS[each.target].trips)
        if each.target == "a.c:3":
            return 0.6 ** (8 * kept) / 2 if each.strategy == "drop-last" else 0.3
        if each.target == "a.c:9":
            return 0.002 * (1 - kept)
        return 0.012 * (1 / kept - 1) ** 0.8 if each.repairs else 1 - kept

    def error(self, variant, given):
        return self.hardness[given] * math.hypot(*map(self.harm, variant))

    def cost(self, variant):
        return PROFILE.work(PROFILE.predict(variant)) * (8 if any(map(self.slow, variant)) else 1)

    def value(self, variant):
        return -math.log(self.cost(variant)) - self.price * len(variant)

    def risk(self, variant):
        return self.rule.risk(np.array([self.error(variant, given) for given in range(self.inputs)]))

    def run(self, runs):
        self.runs.update(runs)
        return [Outcome(self.error(*each), PROFILE.predict(each[0])) for each in runs]

    def race(self, variants, order):
        results = []
        for variant in variants:
            errors = {}
            for given in order:
                errors[given] = self.run([(variant, given)])[0].error
                if errors[given] >= self.rule.bound:
                    break
            results.append((errors, max(errors.values()) < self.rule.bound))
        return results

    def costs(self, variants):
        self.counted.update(variants)
        return list(map(self.cost, variants))

    def over_all_inputs(self, variant, cost):
        return cost

    def gating(self, variant):
        return nullcontext()

    def culprit(self, variant, trusted):
        self.gated.append(variant)
        return next(filter(self.dirty, sorted(variant, key=str)), None)

    def has_crashed(self, variant):
        return any(self.error(variant, given) == math.inf for given in range(self.inputs))

    def runs_target(self, target, given):
        return True

    def is_typical(self, target, given):
        return self.runs_target(target, given)

    def runs_for(self, edit):
        return 1

    def spare_runs(self):
        return self.budget - len(self.runs)

    def milestone(self, variant, cost):
        assert not any(map(self.dirty, variant))

    def note(self, action, perforation, variant, reason=""):
        self.notes.append((action, perforation, reason))

    def search(self, **options):
        self.auto = Auto(self, SPACE, **options)
        self.auto.search()
        return max((each for each in self.auto.front if self.risk(each) < 1), key=self.value)

    def best_possible(self):
        def fitting(loop):
            rungs = [r for f in SPACE.ladders if f.target == loop for r in f.rungs if self.harm(r) < self.rule.bound]
            return [None, *(r for r in rungs if not self.dirty(r) and not self.slow(r))]

        choices = [fitting(loop) for loop in list(LOOPS)[:3]] + [[None, fitting("a.c:9")[-1]]]
        variants = (frozenset(filter(None, parts)) for parts in itertools.product(*choices))
        return max((each for each in variants if self.risk(each) < 1), key=self.value)

    def shortfall(self, found):
        return self.cost(found) / self.cost(self.best_possible())


@pytest.mark.parametrize("bound", [0.02, 0.05, 0.1])
def test_auto_comes_near_the_optimum_with_few_runs_and_fewer_builds(bound):
    model = Model(bound)
    assert model.shortfall(model.search()) < 1.12
    assert len(model.runs) < 600
    assert len(model.counted) < 25
    assert len(model.gated) < 5


def test_many_inputs_cost_few_more_runs_and_the_hardest_is_held():
    hardness = np.random.default_rng(1).lognormal(0, 0.4, 30)
    few, many = Model(0.1), Model(0.1, hardness)
    found = many.search()
    few.search()
    assert max(many.error(found, given) for given in range(30)) < 0.1
    assert many.shortfall(found) < 1.2
    assert len(many.runs) < 3 * len(few.runs)


def test_a_loop_that_becomes_hot_is_taken_up():
    assert "a.c:9" in {each.target for each in Model(0.1).search()}


def test_few_unlike_inputs_leave_room_under_the_bound():
    steady, scattered = Model(0.1), Model(0.1, (0.3, 0.6, 1))
    assert scattered.error(scattered.search(), 2) < 0.075 < steady.error(steady.search(), 2)


@pytest.mark.parametrize("loop", LOOPS)
def test_the_search_goes_on_without_the_edit_that_fails_a_gate(loop):
    model = Model(0.1, dirty=lambda each: each.target == loop)
    found = model.search()
    assert not any(map(model.dirty, found.union(*model.auto.front)))
    assert {edit.target for _, edit, reason in model.notes if reason == FAILS_GATES} == {loop}
    assert model.shortfall(found) < 1.2


def test_a_loop_gets_another_strategy_after_one_fails_a_gate():
    class Alike(Model):
        def harm(self, each):
            return 0.01 if each.target == "a.c:3" else 1

    first = next(iter(Alike(0.1).search()))
    model = Alike(0.1, dirty=lambda each: each.strategy == first.strategy or each.repairs)
    assert [each.target for each in model.search()] == ["a.c:3"]
    assert ("dropped", first, FAILS_GATES) in model.notes


def test_an_edit_that_crashes_only_in_company_is_found_by_the_gates():
    class Unset(Model):
        def error(self, variant, given):
            is_hit = len(variant) > 2 and any(map(self.dirty, variant))
            return math.inf if is_hit else super().error(variant, given)

    model = Unset(0.1, dirty=lambda each: each.target == "a.c:3")
    assert model.shortfall(model.search()) < 1.12
    assert any(model.has_crashed(each) for each in model.gated)


def test_a_model_that_promises_too_much_of_several_edits_still_gains_by_one():
    class Clashing(Model):
        def error(self, variant, given):
            return super().error(variant, given) + (len(variant) > 1)

    model = Clashing(0.1)
    assert model.cost(model.search()) < 0.15


def test_a_form_that_counts_less_work_but_runs_slower_is_left_out():
    model = Model(0.1, slow=lambda each: each.target == "a.c:2")
    found = model.search()
    assert not any(map(model.slow, found))
    assert model.shortfall(found) < 1.2


def test_time_that_no_edit_saves_makes_further_edits_not_pay():
    model = Model(0.1)
    model.fixed = 0.5
    model.search()
    assert "a.c:9" not in {edit.target for action, edit, _ in model.notes if action == "kept"}


def test_max_loops_is_kept():
    assert len(Model(0.1).search(max_edits=2)) == 2


def test_an_edit_whose_error_the_others_have_absorbed_is_tried_again():
    class Smoothed(Model):
        def error(self, variant, given):
            fills = [each for each in variant if each.repairs and each.target != "a.c:3"]
            detail = [each for each in variant if each.target == "a.c:3" and each.strategy == "drop-last"]
            return super().error(variant - set(detail), given) + (0.09 if len(fills) < 2 else 0) * len(detail)

    assert "a.c:3" in {each.target for each in Smoothed(0.05).search()}


@pytest.mark.parametrize("bound", [0.03, 0.05, 0.08])
def test_a_ladder_is_climbed_as_far_as_other_edits_hide_its_error(bound):
    class Smoothed(Model):
        def error(self, variant, given):
            fills = [each for each in variant if each.repairs and each.target != "a.c:3"]
            detail = {each for each in variant if each.target == "a.c:3" and each.strategy == "drop-last"}
            hidden = {each for each in detail if len(fills) == 2 and each.kept_share(8) >= 3 / 8}
            return super().error(variant - hidden, given)

    assert "a.c:3=drop-last:0.625" in map(str, Smoothed(bound).search())


def test_the_chain_starts_safely_and_takes_small_steps():
    model = Model(0.1)
    found = model.search()
    chain = chain_of(model.auto.front, model.value, model.risk)
    assert chain[-1] == found
    assert model.risk(chain[0]) < 0.3
    assert len(chain) >= 4
    assert [*map(model.risk, chain)] == sorted(map(model.risk, chain))


def test_the_chain_starts_mildly_also_where_no_training_input_shows_an_error():
    model = Model(1000)
    found = model.search()
    chain = chain_of(model.auto.front, model.value, model.risk)
    assert chain[-1] == found and len(chain) >= 4
    assert model.value(chain[0]) < 0.4 * model.value(found)
    assert len(chain[0]) < len(found)


def test_a_short_budget_still_gives_a_result():
    model = Model(0.1, runs=40)
    assert model.value(model.search()) > 0.5
    assert len(model.runs) < 120


def test_the_same_answers_give_the_same_steps():
    first, second = Model(0.05), Model(0.05)
    assert (first.search(), first.runs, first.notes) == (second.search(), second.runs, second.notes)


def test_a_search_from_a_variant_is_no_worse_than_it():
    first = Model(0.05)
    start = first.best_possible()
    assert first.value(Model(0.05).search(start=start)) >= first.value(start)


def test_a_starting_variant_past_the_bound_loses_its_harmful_edit():
    harmful = Perforation("a.c:3", "stride", Fraction(1, 2))
    assert harmful not in Model(0.05).search(start=frozenset({ROWS, harmful}))


def test_ladders_that_only_shorten_a_loop_share_one_count():
    offers = [Offer(name, repairs) for name in ("drop-first", "drop-last", "stride") for repairs in ((), ("scale",))]
    forms = [form_of(each.rungs[0]) for each in ladders_of("a.c:1", offers, 16)]
    assert forms[:2] == forms[2:4] and len(set(forms)) == 4


def test_a_cap_of_one_is_not_tried_beside_once():
    rungs = {rung for each in ladders_of("a.c:1", [Offer("once", ()), Offer("cap", ())], 1.4) for rung in each.rungs}
    assert [rung.setting for rung in rungs if rung.rate in (None, 1)] == ["once"]


def test_caps_start_above_the_mean_only_where_trips_vary():
    (varying,), (fixed,) = (ladders_of("a.c:1", [Offer("cap", ())], trips) for trips in (75.4, 75))
    assert [rung.rate for rung in varying.rungs[:7]] == [512, 384, 256, 192, 128, 96, 71]
    assert fixed.rungs[0].rate == 71


def test_a_loop_that_was_entered_but_never_iterated_has_no_cap_to_try():
    assert ladders_of("a.c:1", [Offer("once", ()), Offer("cap", ())], 0) == []


@pytest.mark.parametrize(("offer", "caller"), [(Offer("random", ()), None), (Offer("stride", ()), "main")])
def test_of_two_edits_that_do_the_same_the_shorter_patch_wins(offer, caller):
    class Alike(Model):
        def harm(self, each):
            return 0.1 * (1 - each.kept_share(1000))

    profile = Profile("gcov", 1e9, {"a.c:9": LoopProfile(0.99, 1, 1000, 0.99)}, ("a.c:9",))
    ladders = [*ladders_of("a.c:9", [offer], 1000, caller), *ladders_of("a.c:9", [Offer("drop-last", ())], 1000)]
    model, model.cost = Alike(0.051), lambda variant: profile.work(profile.predict(variant))
    model.run = lambda runs: [Outcome(model.error(*each), profile.predict(each[0])) for each in runs]
    Auto(model, Space(profile, tuple(ladders), 0.01, 25)).search()
    assert [edit.setting for action, edit, _ in model.notes if action == "kept"] == ["drop-last:0.5"]


def way_down(*ladders):
    """A ladder is a loop's share of the work, and the errors of its rungs. Each step gives the quarters skipped."""
    loops = {f"a.c:{line}": LoopProfile(share, 1, 1000, share) for line, (share, _) in enumerate(ladders, 1)}
    effects = Effects(Profile("gcov", 1e9, loops, tuple(loops)), 1, {})

    def rungs(target, errors):
        edits = [Perforation(target, "drop-last", Fraction(number, 4)) for number in (1, 2, 3)]
        kept = [effects.vector({target: each.kept_share(1000)}) for each in edits]
        return [Estimate(edit, np.array([error]), left) for edit, error, left in zip(edits, errors, kept, strict=True)]

    estimates = [rungs(target, errors) for target, (_, errors) in zip(loops, ladders, strict=True)]
    path = steps_down(estimates, effects, np.zeros(1), Rule(1), lambda work, size: -np.log(work))
    return [tuple(sum(4 * e.rate for e in step.variant if e.target == loop) for loop in loops) for step in path]


def test_the_way_down_looks_past_a_rung_whose_error_is_out_of_line():
    path = way_down((0.5, (0, 0, 0)), (0.5, (0.1, 0.95, 0.9)))
    assert (path[0], path[2], path[-1]) == ((3, 3), (3, 1), (0, 0))


def test_an_edit_that_gains_little_leaves_first_although_it_shows_no_error():
    assert way_down((0.05, (0, 0, 0)), (0.95, (0.1, 0.2, 0.3)))[3] == (0, 3)


def test_the_chain_starts_mildly_also_where_one_edit_hides_the_error_of_another():
    best = Model(0.1).search()

    class Hidden(Model):
        def error(self, variant, given):
            return super().error(variant, given) + (variant != best and self.value(variant) / self.value(best) > 0.29)

    model = Hidden(0.1)
    assert model.search(start=best) == best
    assert chain_of([each for each in model.auto.front if model.risk(each) < 1], model.value, model.risk)[0] != best


def test_the_search_outlasts_rounds_that_each_show_one_more_hard_input():
    class Fragile(Model):
        """Each of the last inputs breaks under a milder edit than the one before it."""

        def error(self, variant, given):
            limits = dict(zip(range(5, 9), (0.15, 0.3, 0.4, 0.6), strict=True))
            is_broken = any(each.kept_share(LOOPS[each.target].trips) < limits.get(given, 0) for each in variant)
            return super().error(variant, given) + is_broken

    model = Fragile(1, [1] * 9)
    assert model.value(model.search()) > 0.3


@pytest.mark.parametrize("width", [2, 8, 32, 64])
def test_no_variant_on_the_front_is_rated_above_the_counted_leader(width):
    class WithStartUp(Model):
        def cost(self, variant):
            return 0.25 + 0.75 * super().cost(variant)

    model = WithStartUp(0.1)
    model.width = width
    model.search()
    fitting = [each for each in model.auto.front.values() if model.rule.risk(each.errors) < 1]
    assert min(fitting, key=lambda each: each.cost).variant in model.counted
    assert all(each.cost > 0.95 * model.cost(each.variant) for each in fitting)
