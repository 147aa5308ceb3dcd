"""Estimate a speedup and its interval from interleaved pairs of times, and decide when to stop sampling.

An input's speedup is the trimmed mean of its pairs' log ratios, since a disturbed run is an outlier and a slow spell
of the machine hits both halves of a pair. The speedup is the mean over inputs. docs/timing.md derives the interval.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from looppunch.driver.model.settings import SETTINGS

QUANTILE = 1 - (1 - SETTINGS.confidence) / 4  # half of the misses are set aside, as sampling stops on a lucky interval
SHORTEST = 1e-6

Purpose = Literal["search", "confirmation", "best"]
Pair = tuple[float, float]  # the original's time, then the variant's
Samples = list[list[Pair]]  # by input


@dataclass(frozen=True)
class Speed:
    """A speedup with its interval. `pairs` is 0 for an instruction count, whose interval is a point."""

    speedup: float
    low: float
    high: float
    pairs: int = 0

    @classmethod
    def exact(cls, speedup: float) -> "Speed":
        return cls(speedup, speedup, speedup)

    def over(self, other: float) -> "Speed":
        """Return this speed relative to another speedup."""
        return Speed(self.speedup / other, self.low / other, self.high / other, self.pairs)

    @property
    def spread(self) -> float:
        """Half the interval's width, relative to the speedup."""
        return math.sqrt(self.high / self.low) - 1

    @property
    def likely(self) -> float:
        """Halfway down the interval: enough to guide a search, but not to report."""
        return math.sqrt(self.speedup * self.low)


@dataclass(frozen=True)
class Goal:
    """Sample until the interval lies above `threshold` and within `spread`, or is unlikely ever to.

    If `rough`, `Speed.likely` is held against the threshold in place of the interval's low end.
    """

    threshold: float
    spread: float
    min_pairs: int
    enough_pairs: int  # to settle for a wider interval, once it lies over the threshold
    max_pairs: int
    rough: bool = False

    def is_met(self, speed: Speed) -> bool:
        is_hopeless = speed.speedup * (1 + speed.spread / 2) < self.threshold
        is_close = speed.spread <= self.spread or speed.pairs >= self.enough_pairs
        is_clear = is_hopeless or ((speed.likely if self.rough else speed.low) > self.threshold and is_close)
        return speed.pairs >= self.max_pairs or (speed.pairs >= self.min_pairs and is_clear)


def goal_for(purpose: Purpose, min_gain: float, max_pairs: int) -> Goal:
    """Return the stopping rule for a timing: loosest during a search, tightest for the best variant."""
    spread, least, *shares = getattr(SETTINGS, f"{purpose}_timing")
    enough, most = (int(max_pairs * share + 1e-9) for share in shares)
    return Goal(1 + min_gain, spread, min(least, max_pairs), enough, max(6, most), purpose == "search")


def sample(time_one: Callable[[int, bool], float], inputs: int, goal: Goal) -> Samples:
    """Time pairs until `goal` is met, alternating which side runs first. `time_one(input, is_variant)` runs once."""
    samples: Samples = [[] for _ in range(inputs)]
    while len(samples[0]) < SETTINGS.least_pairs_per_input or not goal.is_met(estimate(samples)):
        for index, pairs in enumerate(samples):
            variant_first = (len(pairs) + index) % 2 == 1
            first, second = time_one(index, variant_first), time_one(index, not variant_first)
            pairs.append((second, first) if variant_first else (first, second))
    return samples


def estimate(samples: Sequence[Sequence[Sequence[float]]]) -> Speed:
    """Return the mean speedup over inputs, with its interval. Each input needs at least two pairs."""
    inputs = [_summarise(pairs) for pairs in samples]
    total = sum(each.speedup for each in inputs)
    speedup = total / len(inputs)
    variances = [(each.speedup / total) ** 2 * each.variance for each in inputs]
    chance = 0.0
    if variance := sum(variances):
        from scipy.special import stdtrit

        # Welch and Satterthwaite's degrees of freedom, since one input can be far noisier than the others.
        freedom = 1 / sum((part / variance) ** 2 / each.freedom for part, each in zip(variances, inputs, strict=True))
        chance = stdtrit(freedom, QUANTILE) * math.sqrt(variance)
    width = math.hypot(chance, SETTINGS.systematic + SETTINGS.systematic_of_gain * abs(math.log(speedup)))
    skew = sum(each.speedup / total * each.skew for each in inputs)
    low, high = speedup * math.exp(min(skew, 0) - width), speedup * math.exp(max(skew, 0) + width)
    return Speed(speedup, low, high, sum(map(len, samples)))


@dataclass(frozen=True)
class _InputSummary:
    speedup: float
    variance: float  # of the log speedup, by Yuen's formula
    freedom: int
    skew: float  # the plain mean less the trimmed mean, capped at one standard deviation so that outliers count little


def _summarise(pairs: Sequence[Sequence[float]]) -> _InputSummary:
    logs = sorted(math.log(max(original, SHORTEST) / max(variant, SHORTEST)) for original, variant in pairs)
    cut = int(SETTINGS.trim * len(logs))
    middle = logs[cut : len(logs) - cut]
    winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
    centre, freedom = fmean(winsorised), len(middle) - 1
    deviation = math.sqrt(sum((value - centre) ** 2 for value in winsorised) / freedom)
    skew = max(-deviation, min(deviation, fmean(logs) - fmean(middle)))
    return _InputSummary(math.exp(fmean(middle)), deviation**2 / len(middle), freedom, skew)
