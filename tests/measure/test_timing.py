"""The statistics, on a fake clock."""

import math
import random
from statistics import fmean

import pytest

from looppunch.driver.measure.timing import Goal, estimate, goal_for, sample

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


# Each kind of noise is a factor on a run's time, with a median of 1.
def symmetric(size):
    return lambda chance: math.exp(chance.gauss(0, size))


def skewed(size):
    return lambda chance: (1 + chance.expovariate(1 / size)) / (1 + size * math.log(2))


QUIET = symmetric(0.01)
NOISE = {  # for each input: the original's noise, the variant's, and the true speedup
    "equal": [(symmetric(0.08), symmetric(0.08), 1.5)],
    "near the threshold": [(symmetric(0.08), symmetric(0.08), 1.05)],
    "noisy original": [(symmetric(0.2), QUIET, 1.5)],
    "skewed original": [(skewed(0.15), QUIET, 1.5)],
    "skewed variant": [(QUIET, skewed(0.3), 1.5)] * 2,
    "one noisy input": [(QUIET, QUIET, 2), (QUIET, QUIET, 2), (symmetric(0.25), symmetric(0.25), 2)],
    "the noisy input gains most": [(QUIET, QUIET, 1.2)] * 3 + [(skewed(0.2), symmetric(0.05), 6)],
}


def misses(inputs, purpose, trials):
    chance, truth = random.Random(1), fmean(speedup for _, _, speedup in inputs)

    def time_one(index, is_variant):
        original, variant, speedup = inputs[index]
        return variant(chance) / speedup if is_variant else original(chance)

    goal = goal_for(purpose, min_gain=0.03, max_pairs=60)
    speeds = (estimate(sample(time_one, len(inputs), goal)) for _ in range(trials))
    return sum(not speed.low < truth < speed.high for speed in speeds)


@pytest.mark.parametrize("noise", NOISE)
def test_the_interval_holds_99_percent_under_the_stopping_rules_whatever_the_noise(noise):
    """A rate of 1% gives 16 misses in these 1,600 timings, and over 26 less than once in a hundred seeds."""
    assert sum(misses(NOISE[noise], purpose, 400) for purpose in ("search", "confirmation", "best")) <= 20
