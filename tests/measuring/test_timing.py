"""The statistics, on a fake clock."""

import math
import random

import pytest
from scipy import stats

from looppunch.driver.measuring.timing import CONFIDENCE, Goal, estimate, sample, student_t

GOAL = Goal(threshold=1.03, spread=0.045, min_pairs=12, enough_pairs=40, max_pairs=60)


def noisy_clock(seed, speedups, noise=0.08):
    """Jitter, a slow drift that hits both programs, and now and then a run that takes much longer."""
    chance, drift = random.Random(seed), [0.0]

    def time_one(index, is_variant):
        drift[0] = 0.95 * drift[0] + chance.gauss(0, 0.02)
        spike = chance.uniform(1, 2) if chance.random() < 0.05 else 1
        return (
            (index + 1) * math.exp(drift[0] + chance.gauss(0, noise)) * spike / (speedups[index] if is_variant else 1)
        )

    return time_one


def measure(seed, speedups, **options):
    return estimate(sample(noisy_clock(seed, speedups, **options), len(speedups), GOAL))


@pytest.mark.parametrize("speedups", [[1], [1, 1, 1]])
def test_a_program_against_itself_is_hardly_ever_faster(speedups):
    assert sum(measure(seed, speedups).low > GOAL.threshold for seed in range(400)) <= 2


@pytest.mark.parametrize("speedups", [[1.5], [1.2, 2, 4]])
def test_the_interval_covers_the_mean_speedup_over_inputs(speedups):
    truth = sum(speedups) / len(speedups)
    assert sum(speed.low < truth < speed.high for speed in (measure(seed, speedups) for seed in range(300))) >= 290


def test_sampling_stops_as_soon_as_the_decision_is_clear():
    assert measure(1, [0.5]).pairs == GOAL.min_pairs
    assert measure(1, [2], noise=0.001).pairs < 30
    assert measure(1, [2], noise=0.3).pairs == GOAL.enough_pairs


def test_going_first_favours_neither():
    runs = []

    def first_is_slow(index, is_variant):
        runs.append(is_variant)
        return 1.2 if len(runs) % 2 else 1.0

    assert estimate(sample(first_is_slow, 1, GOAL)).speedup == pytest.approx(1, abs=0.04)
    assert runs[:4] == [False, True, True, False]


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 10, 50])
def test_the_quantile_is_students(freedom):
    assert student_t(freedom) == pytest.approx(stats.t.ppf((1 + CONFIDENCE) / 2, freedom), rel=0.01)
