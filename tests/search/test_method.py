import math
import random
from collections import Counter
from dataclasses import replace

import pytest
from search.recorded import Recorded, combinations

from looppunch.driver.measure.timing import Speed
from looppunch.driver.search import method
from looppunch.driver.search.criticality import costliest, screened_pairs, timed_pairs
from looppunch.driver.search.evaluator import Screened
from looppunch.driver.search.ranking import pareto, score

SEEDS = range(60)


def pairs_of(table):
    return timed_pairs(table, table.singles)


def per_loop(table, key):
    tunable = table.tunable()
    return [max((p for p in tunable if p.target == loop), key=key) for loop in dict.fromkeys(p.target for p in tunable)]


def greedy_by_the_book(table, start=frozenset(), leave_out=()):
    variant = start
    for each in sorted(per_loop(table, table.score), key=table.score, reverse=True):
        if each.target not in leave_out:
            larger = variant | {each}
            if (
                table.error(larger) < table.bound
                and table.clean(larger)
                and table.speedup(larger) >= table.speedup(variant)
            ):
                variant = larger
    return variant


def brute_force_front(table, tunable):
    good = [
        v for v in combinations(tunable) if table.error(v) < table.bound and table.clean(v) and table.speedup(v) > 1.03
    ]
    return {
        v
        for v in good
        if not any(o != v and table.speedup(o) >= table.speedup(v) and table.error(o) <= table.error(v) for o in good)
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_greedy_returns_exactly_the_methods_set(seed):
    table = Recorded(seed)
    assert method.greedy(table, pairs_of(table)) == greedy_by_the_book(table)


@pytest.mark.parametrize("seed", SEEDS)
def test_exhaustive_returns_exactly_the_brute_force_front(seed):
    table = Recorded(seed)
    assert set(method.exhaustive(table, pairs_of(table))) == brute_force_front(table, table.tunable())
    assert table.announced >= len(list(combinations(table.tunable())))


@pytest.mark.parametrize("seed", SEEDS)
def test_hybrid_is_exhaustive_over_the_costliest_loops_and_greedy_over_the_rest(seed):
    table = Recorded(seed)
    first = list(dict.fromkeys(each.target for each in table.tunable()))[:2]
    head = [each for each in table.tunable() if each.target in first]
    table.room = len(list(combinations(head)))
    start = max(brute_force_front(table, head), key=table.speedup, default=frozenset())
    assert method.hybrid(table, pairs_of(table)) == greedy_by_the_book(table, start, first)


@pytest.mark.parametrize("seed", SEEDS)
def test_bisect_returns_a_clean_prefix_that_cannot_grow(seed):
    table = Recorded(seed)
    order = sorted(per_loop(table, lambda each: table.speedup({each})), key=lambda each: table.error({each}))
    found = method.bisect(table, pairs_of(table))
    assert found == set(order[: len(found)])
    assert not found or (table.error(found) < table.bound and table.clean(found))
    longer = order[: len(found) + 1]
    assert len(found) == len(order) or table.error(longer) >= table.bound or not table.clean(longer)


def test_greedy_asks_valgrind_about_few_of_the_pairs():
    tables = [Recorded(seed) for seed in SEEDS]
    for table in tables:
        method.greedy(table, pairs_of(table))
    checked = sum(len(variant) == 1 for table in tables for variant in table.checked)
    assert checked < sum(len(pairs_of(table)) for table in tables) / 2


@pytest.mark.parametrize("seed", range(10))
def test_max_loops_counts_only_tunable_loops(seed):
    table = Recorded(seed)
    wanted = list(dict.fromkeys(each.target for each in table.tunable()))[:2]
    assert list(dict.fromkeys(pair.target for pair in costliest(table, pairs_of(table), 2))) == wanted


def test_a_gain_too_small_to_time_is_admitted_on_the_count_of_work():
    class Flat(Recorded):
        def screen(self, variants):
            return [Screened(True, 0.001, work=1 - 0.015 * len(each)) for each in variants]

        def time(self, variants):
            gains = [1 / (1 - 0.015 * len(each)) for each in variants]
            return [Speed(gain, gain - 0.005, gain + 0.005, pairs=20) for gain in gains]

        def clean(self, variant):
            return True

    table = Flat(0, loops=5)
    assert len(method.greedy(table, pairs_of(table))) == 5


def test_the_score_is_the_harmonic_mean_of_gain_and_budget_left():
    assert score(2, 0.05, 0.1) == pytest.approx(2 / 3)
    assert score(1, 0, 0.1) is None
    assert score(5, 0.1, 0.1) is None


def test_the_front_keeps_what_nothing_beats_on_both():
    assert pareto([(2, 0.05), (3, 0.08), (2, 0.06), (1.5, 0.05), (1.2, 0)], tuple) == [(3, 0.08), (2, 0.05), (1.2, 0)]


class Counted(Recorded):
    """Errors add up, and the count of work promises at least what timing finds."""

    def __init__(self, seed):
        super().__init__(seed)
        self.bound = 0.04
        chance, self.timed = random.Random(seed), set()
        self.promised = {each: chance.uniform(1.15, 1.16) for each in self.singles}

    def error(self, variant):
        return math.fsum(self.table[frozenset({each})][0] for each in variant)

    def screen(self, variants):
        works = [1 / math.prod(self.promised[p] * max(1, self.speedup({p})) for p in each) for each in variants]
        return [replace(seen, work=work) for seen, work in zip(super().screen(variants), works, strict=True)]

    def time(self, variants):
        self.timed.update(variants)
        return super().time(variants)


def test_timing_a_pair_only_when_its_turn_comes_finds_the_same_set_with_fewer_timings():
    timings = Counter()
    for seed in SEEDS:
        eager, lazy = Counted(seed), Counted(seed)
        assert method.greedy(lazy, screened_pairs(lazy, lazy.singles)) == method.greedy(eager, pairs_of(eager))
        timings.update(eager=len(eager.timed), lazy=len(lazy.timed))
    assert timings["lazy"] < 0.9 * timings["eager"]
