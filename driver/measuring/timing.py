"""From interleaved pairs of times to a speedup with an interval, and the rule for when to stop sampling.

Each input's speedup is the trimmed mean of its pairs' log ratios, since a disturbed run is an outlier and a slow
spell of the machine hits both halves of a pair. The speedup is the mean over inputs. Its interval is Yuen's, with the
variance pooled over inputs, widened by a term for what repeating cannot average away: where the two binaries happen
to lie in memory, and the state of the machine during these few seconds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Literal

CONFIDENCE = 0.99
TRIM = 0.2
SYSTEMATIC = 0.01  # of a time
SYSTEMATIC_OF_GAIN = 0.02  # of the log speedup: unlike programs react unlike to a busy machine
SHORTEST = 1e-6

Purpose = Literal["search", "test", "confirmation", "best"]
Pair = tuple[float, float]  # the original's time, then the variant's
Samples = list[list[Pair]]  # by input


@dataclass(frozen=True)
class Speed:
    """`pairs` is 0 for a repeatable count, whose interval is a point."""

    speedup: float
    low: float
    high: float
    pairs: int = 0

    @classmethod
    def exact(cls, speedup: float) -> "Speed":
        return cls(speedup, speedup, speedup)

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
    """Sample until the interval lies over `threshold` and within `spread`, or has little hope of getting there.

    If `rough`, half of its lower side will do.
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
    """A search needs only a decision; what is reported needs a figure, and the best variant a close one."""
    spread, least, enough, most = {
        "search": (0.25, 6, max_pairs // 7, max_pairs // 4),
        "test": (0.12, 6, max_pairs // 6, max_pairs // 3),
        "confirmation": (0.08, 9, max_pairs // 5, max_pairs // 2),
        "best": (0.045, 12, max_pairs * 2 // 3, max_pairs),
    }[purpose]
    return Goal(1 + min_gain, spread, min(least, max_pairs), enough, max(6, most), purpose == "search")


def sample(time_one: Callable[[int, bool], float], inputs: int, goal: Goal) -> Samples:
    """`time_one(input, is_variant)` runs once. Who goes first alternates, so that going first favours neither."""
    samples: Samples = [[] for _ in range(inputs)]
    while len(samples[0]) < 2 or not goal.is_met(estimate(samples)):
        for index, pairs in enumerate(samples):
            variant_first = (len(pairs) + index) % 2 == 1
            first, second = time_one(index, variant_first), time_one(index, not variant_first)
            pairs.append((second, first) if variant_first else (first, second))
    return samples


def estimate(samples: Sequence[Sequence[Sequence[float]]]) -> Speed:
    """Needs two pairs of each input."""
    ratios, kept, squares = [], [], 0.0
    for pairs in samples:
        logs = sorted(math.log(max(original, SHORTEST) / max(variant, SHORTEST)) for original, variant in pairs)
        cut = int(TRIM * len(logs))
        middle = logs[cut : len(logs) - cut]
        winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
        centre = fmean(winsorised)
        squares += sum((value - centre) ** 2 for value in winsorised)
        ratios.append(math.exp(fmean(middle)))
        kept.append(len(middle))
    freedom = sum(kept) - len(kept)
    speedup = fmean(ratios)
    variance = squares / freedom * sum((r / sum(ratios)) ** 2 / n for r, n in zip(ratios, kept, strict=True))
    chance = student_t(freedom) * math.sqrt(variance)
    width = math.hypot(chance, SYSTEMATIC + SYSTEMATIC_OF_GAIN * abs(math.log(speedup)))
    return Speed(speedup, speedup * math.exp(-width), speedup * math.exp(width), sum(map(len, samples)))


def student_t(freedom: int) -> float:
    """The two-sided quantile for CONFIDENCE: closed forms for 1 and 2 degrees of freedom, Fisher's series above."""
    if freedom == 1:
        return math.tan(math.pi * CONFIDENCE / 2)
    if freedom == 2:
        return CONFIDENCE * math.sqrt(2 / (1 - CONFIDENCE**2))
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
