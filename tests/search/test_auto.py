"""`auto` on a model program, whose best variant can be found by brute force."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import pytest

from looppunch.driver.measure.timing import Speed
from looppunch.driver.profile.model import LoopProfile, Profile
from looppunch.driver.search.auto import auto
from looppunch.driver.search.dry_run import greedy_rival
from looppunch.driver.search.evaluator import Evaluator, OutOfTime, Screened
from looppunch.driver.search.margin import Margin
from looppunch.driver.search.pinned import Pinned
from looppunch.driver.search.space import Space, State, ladders_of
from looppunch.driver.search.stepping import Stepper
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


class Model(Evaluator):
    worst, min_gain, edit_price, width = None, 0.03, 0.02, 2

    def __init__(self, bound, spread=0.0, dirty=lambda each: False, slow=lambda each: False):
        self.bound, self.spread, self.dirty, self.slow = bound, spread, dirty, slow
        self.screened, self.checked, self.milestones = set(), set(), []

    def harm(self, each):
        kept = each.kept_share(LOOPS[each.target].trips)
        if each.target == "a.c:3":
            return 0.6 ** (8 * kept) / 2 if each.strategy == "drop-last" else 0.3
        if each.target == "a.c:9":
            return 0.002 * (1 - kept)
        return 0.012 * (1 / kept - 1) ** 0.8 if each.repairs else 1 - kept

    def error(self, variant):
        return math.hypot(*map(self.harm, variant))

    def speedup(self, variant):
        return 1 / PROFILE.work(PROFILE.predict(variant)) / (8 if any(map(self.slow, variant)) else 1)

    def screen(self, variants):
        self.screened.update(variants)
        return [
            Screened(e < self.bound, e, (e * (1 - self.spread), e, e * (1 + self.spread)), None, PROFILE.predict(v))
            for v, e in zip(variants, map(self.error, variants), strict=True)
        ]

    def time(self, variants):
        failed = {each for each in self.checked if any(map(self.dirty, each))}
        is_sound = [self.error(each) < self.bound and each not in failed for each in variants]
        return [Speed.exact(self.speedup(v)) if sound else None for v, sound in zip(variants, is_sound, strict=True)]

    def is_clean(self, variant):
        self.checked.add(variant)
        return not any(map(self.dirty, variant))

    def fails_like(self, variant, dirty):
        return any(map(self.dirty, variant))

    def instructions(self, variants):
        return [1 / self.speedup(each) for each in variants]

    def milestone(self, variant):
        assert not any(map(self.dirty, variant))
        self.milestones.append(variant)

    def note(self, action, perforation, variant, reason=""):
        assert action == "kept" or reason

    def wrap_up(self):
        self.is_wrapping_up = True

    def best_possible(self):
        def fitting(loop):
            rungs = [r for f in SPACE.ladders if f.target == loop for r in f.rungs if self.harm(r) < self.bound]
            return [None, *(r for r in rungs if not self.dirty(r) and not self.slow(r))]

        choices = [fitting(loop) for loop in list(LOOPS)[:3]] + [fitting("a.c:9")[-1:]]
        variants = (frozenset(filter(None, parts)) for parts in itertools.product(*choices))
        return max(self.speedup(each) for each in variants if 1.03 * self.error(each) < self.bound)


@pytest.mark.parametrize("bound", [0.02, 0.05, 0.1])
def test_auto_comes_near_the_optimum_with_few_trials_and_fewer_memory_checks(bound):
    model = Model(bound)
    found = auto(model, SPACE)
    assert model.error(found) < bound
    assert model.speedup(found) > 0.9 * model.best_possible()
    assert len(model.screened) < 400
    assert len(model.checked) < 12
    assert model.speedup(model.milestones[0]) < model.speedup(found) / 1.5


def test_a_loop_that_becomes_hot_is_taken_up():
    assert "a.c:9" in {each.target for each in auto(Model(0.1), SPACE)}


def test_a_wide_spread_over_inputs_leaves_a_wide_margin():
    steady, scattered = Model(0.1), Model(0.1, spread=0.5)
    assert scattered.error(auto(scattered, SPACE)) < 0.07 < steady.error(auto(steady, SPACE))


def test_the_search_goes_on_when_valgrind_objects():
    model = Model(0.1, dirty=lambda each: each.target == "a.c:2")
    found = auto(model, SPACE)
    assert found in model.checked
    assert not any(map(model.dirty, found))
    assert model.speedup(found) > 0.9 * model.best_possible()


def test_only_the_loop_at_fault_is_blamed_for_a_memory_error():
    class Noting(Model):
        def note(self, action, perforation, variant, reason=""):
            blamed.extend([perforation] * (action == "dropped"))

    for loop in LOOPS:
        blamed = []
        auto(Noting(0.1, dirty=lambda each, loop=loop: each.target == loop), SPACE)
        assert {each.target for each in blamed} == {loop}


def test_a_form_that_counts_less_work_but_runs_slower_is_left_out():
    model = Model(0.1, slow=lambda each: each.target == "a.c:2")
    assert model.speedup(auto(model, SPACE)) > 0.9 * model.best_possible()


def test_max_loops_is_kept():
    assert len(auto(Model(0.1), SPACE, max_loops=2)) == 2


def test_a_step_whose_error_the_others_have_absorbed_is_tried_again():
    class Smoothed(Model):
        def error(self, variant):
            fills = [each for each in variant if each.repairs and each.target != "a.c:3"]
            detail = [each for each in variant if each.target == "a.c:3" and each.strategy == "drop-last"]
            rest = super().error(variant - set(detail))
            return rest + (0.09 if len(fills) < 2 else 0) * len(detail)

    assert "a.c:3" in {each.target for each in auto(Smoothed(0.05), SPACE)}


def test_a_slower_form_is_left_out_even_where_timing_is_too_noisy_to_show_it():
    class Noisy(Model):
        def time(self, variants):
            return [each and Speed(each.speedup, 0.01, 1e6, pairs=6) for each in super().time(variants)]

    model = Noisy(0.1, slow=lambda each: each.target == "a.c:2")
    assert not any(map(model.slow, auto(model, SPACE)))


def test_ladders_that_only_shorten_a_loop_share_one_count():
    offers = [Offer(name, repairs) for name in ("drop-first", "drop-last", "stride") for repairs in ((), ("scale",))]
    forms = [each.form for each in ladders_of("a.c:1", offers, 16)]
    assert forms[:2] == forms[2:4] and len(set(forms)) == 4


def test_timing_judges_a_form_where_instructions_cannot_be_counted():
    class Uncountable(Model):
        def instructions(self, variants):
            return [None] * len(variants)

    model = Uncountable(0.1, slow=lambda each: each.target == "a.c:2")
    assert model.speedup(auto(model, SPACE)) > 0.9 * model.best_possible()


def test_errors_that_every_small_edit_shakes_get_a_wider_margin():
    before = Screened(True, 0.05, (0.05, 0.05, 0.05))
    steady, chaotic = Margin(0.1), Margin(0.1)
    steady.note_try(before, Screened(True, 0.052, (0.052, 0.052, 0.052)))
    chaotic.note_try(before, Screened(True, 0.052, (0.032, 0.052, 0.072)))
    assert steady.above((0.08, 0.08, 0.08)) == pytest.approx(0.03 * 0.08)
    assert chaotic.above((0.08, 0.08, 0.08)) == pytest.approx(0.08 * 0.4 / math.sqrt(2 * 3))


def test_a_cap_of_one_is_not_tried_beside_once():
    rungs = {rung for each in ladders_of("a.c:1", [Offer("once", ()), Offer("cap", ())], 1.4) for rung in each.rungs}
    assert [rung.setting for rung in rungs if rung.rate in (None, 1)] == ["once"]


def test_caps_start_above_the_mean_only_where_trips_vary():
    (varying,), (fixed,) = (ladders_of("a.c:1", [Offer("cap", ())], trips) for trips in (75.4, 75))
    assert [rung.rate for rung in varying.rungs[:7]] == [512, 384, 256, 192, 128, 96, 71]
    assert fixed.rungs[0].rate == 71


def test_a_loop_that_was_entered_but_never_iterated_has_no_cap_to_try():
    assert ladders_of("a.c:1", [Offer("once", ()), Offer("cap", ())], 0) == []


def test_the_papers_search_is_run_only_where_its_dry_run_beats_what_was_found():
    model = Model(0.1)
    singles = [Perforation("a.c:3", "drop-last", Fraction(n, 4)) for n in (1, 2)]
    slight = frozenset({Perforation("a.c:9", "stride", Fraction(1, 2))})
    assert greedy_rival(model, PROFILE, singles, slight)
    assert not model.checked
    assert not greedy_rival(model, PROFILE, singles, auto(model, SPACE))


@pytest.mark.parametrize("found", [frozenset(), frozenset({Perforation("a.c:9", "stride", Fraction(1, 2))})])
def test_an_edit_that_costs_more_than_it_saves_does_not_hide_the_rest_of_the_papers_variant(found):
    good = Perforation("a.c:3", "drop-last", Fraction(1, 2))
    bad = Perforation("a.c:2", "stride", Fraction(1, 4), ("fill",))
    assert greedy_rival(Model(0.1), PROFILE, [good, bad], found) == {good, bad}
    assert greedy_rival(Model(0.1, slow=bad.__eq__), PROFILE, [good, bad], found) == {good}


def test_the_dry_run_stops_at_a_loops_first_failure_and_leaves_out_cold_loops():
    model = Model(0.1)
    singles = [Perforation(loop, "stride", Fraction(n, 4)) for loop in ("a.c:2", "a.c:9") for n in (1, 2, 3)]
    assert not greedy_rival(model, PROFILE, singles, frozenset())
    assert model.screened == {frozenset(singles[:1])}


SLIGHT = Perforation("a.c:9", "stride", Fraction(1, 2))
ROWS = Perforation("a.c:1", "stride", Fraction(1, 2), ("fill",))


def test_an_edit_that_only_the_count_of_work_favours_is_taken_out():
    class SlowToStart(Model):
        def speedup(self, variant):
            return 1 / (0.4 + 0.6 / super().speedup(variant))

        def instructions(self, variants):
            return [1 / Model.speedup(self, each) for each in variants]

    model = SlowToStart(0.1)
    found = auto(model, SPACE)
    assert model.speedup(found) > 2
    assert all(model.speedup(found) / model.speedup(found - {each}) > 1.015 for each in found)


def test_a_search_that_runs_out_of_time_still_takes_out_idle_edits():
    class Hurried(Model):
        is_wrapping_up = False

        def screen(self, variants):
            if len(self.screened) > 3 and not self.is_wrapping_up:
                raise OutOfTime
            return super().screen(variants)

    with pytest.raises(OutOfTime) as stop:
        auto(Hurried(0.1), SPACE, start=frozenset({ROWS, SLIGHT}))
    assert ROWS in stop.value.args[0] and SLIGHT not in stop.value.args[0]


def test_a_search_from_its_own_result_is_shorter_and_no_worse():
    first, second = Model(0.05), Model(0.05)
    found = auto(first, SPACE)
    assert second.speedup(auto(second, SPACE, start=found)) >= first.speedup(found)
    assert second.milestones[0] == found


def test_a_starting_variant_past_the_bound_loses_its_most_harmful_edit():
    model = Model(0.05)
    auto(model, SPACE, start=frozenset({ROWS, Perforation("a.c:3", "stride", Fraction(1, 2))}))
    assert model.milestones[0] == {ROWS}


def test_every_variant_has_the_pinned_edit_and_the_rest_of_the_bound_is_spent():
    model, pins = Model(0.05), frozenset({ROWS})
    pinned = Pinned(model, pins, model.time([pins])[0])
    ladders = tuple(each for each in SPACE.ladders if each.target != ROWS.target)
    found = auto(pinned, replace(SPACE, ladders=ladders, origin=State(seen=pinned.screen([frozenset()])[0])))
    assert all(ROWS in each for each in model.screened)
    assert model.error(found | pins) < 0.05
    assert model.speedup(found | pins) > 2 * model.speedup(pins)


class Probing(Model):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.probed = []

    def probe(self, variant):
        self.probed.append(variant)
        if (error := self.error(variant) * (1 - self.spread)) >= self.bound:
            return self.screen([variant])[0]
        return Screened(True, error, (error,), None, PROFILE.predict(variant), partial=True)


@pytest.mark.parametrize("spread", [0, 0.2, -0.2])
def test_probing_on_one_input_finds_as_much_and_runs_fewer_variants_on_all(spread):
    whole, probing = Model(0.05, spread), Probing(0.05, spread)
    expected, found = auto(whole, SPACE), auto(probing, SPACE)
    assert found in probing.screened
    assert probing.speedup(found) > 0.9 * whole.speedup(expected)
    fewer, more = (sum(model.error(each) < model.bound for each in model.screened) for model in (probing, whole))
    assert fewer < more


def test_every_hot_loop_is_tried_alone_before_any_step_is_taken():
    model = Probing(0.1)
    auto(model, SPACE)
    first = [variant for variant in model.probed if variant][:3]
    assert sorted(each.target for variant in first for each in variant) == ["a.c:1", "a.c:2", "a.c:3"]


def test_an_edit_that_only_hid_an_idle_edits_damage_goes_with_it():
    columns, octaves = Perforation("a.c:2", "stride", Fraction(1, 2)), Perforation("a.c:3", "drop-last", Fraction(1, 8))
    few_rows = Perforation("a.c:1", "stride", Fraction(1023, 1024), ("fill",))

    class Masking(Model):
        edit_price = 0.3

        def error(self, variant):
            return 1 if octaves in variant and columns not in variant else 0.01

    search = Stepper(Masking(0.1), SPACE, None)
    assert search.pruned(search.started_at(frozenset({few_rows, columns, octaves}))).variant == {few_rows}
