"""`random`: skip a seeded sample of the iterations."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, ShareStrategy

LEAST_TRIPS = 64  # in a shorter loop, a sample is only an uneven stride


class Random(ShareStrategy):
    name = "random"
    summary = "k = 0, and each other with chance 1 − R; the same sample at every entry and in every run"
    description = "skips a seeded sample of {percent} of the iterations"
    runtime_rule = RuntimeRule.RANDOM
    template = "strategies/random.c.j2"

    def kept_share(self, rate: Fraction, trips: float) -> float:
        return max(1 - float(rate), 1 / trips)

    def ladder(self, trips: float) -> Sequence[Rate]:
        return super().ladder(trips) if trips >= LEAST_TRIPS else []

    def single_rates(self, trips: float) -> Sequence[Rate]:
        return []
