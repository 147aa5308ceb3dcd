"""An evaluator over a seeded table of results, and the method's own definitions worked out by brute force."""

import itertools
import math
import random
from fractions import Fraction

from looppunch.driver.measure.timing import Speed
from looppunch.driver.search.evaluator import Screened
from looppunch.rewriter.transforms.spec import Perforation

RATES = [Fraction(1, 4), Fraction(1, 2), Fraction(3, 4), None]


def combinations(perforations):
    loops = itertools.groupby(perforations, key=lambda each: each.target)
    for parts in itertools.product(*([None, *rates] for _, rates in loops)):
        if any(parts):
            yield frozenset(filter(None, parts))


class Recorded:
    """Errors and gains mostly add up, but every combination has its own luck, and memory errors fall at random."""

    bound, min_gain, width = 0.1, 0.03, 2

    def __init__(self, seed, loops=4):
        chance = random.Random(seed)
        self.singles = [
            Perforation(f"a.c:{line}", "stride" if rate else "once", rate)
            for line in range(1, loops + 1)
            for rate in RATES
        ]
        harm = {each: chance.expovariate(25) * float(each.rate or 1) for each in self.singles}
        gain = {each: chance.uniform(-0.05, 0.22) * float(each.rate or 1) for each in self.singles}
        self.table = {
            variant: (
                math.inf if chance.random() < 0.05 else math.fsum(map(harm.get, variant)) * chance.uniform(0.7, 1.3),
                1 / (1 - math.fsum(map(gain.get, variant)) * chance.uniform(0.6, 1.1)),
                chance.random() > 0.2,
            )
            for variant in combinations(self.singles)
        }
        self.checked, self.announced, self.room = set(), None, 125

    def error(self, variant):
        return self.table[frozenset(variant)][0]

    def speedup(self, variant):
        return self.table[frozenset(variant)][1] if variant else 1

    def clean(self, variant):
        return self.table[frozenset(variant)][2]

    def tunable(self):
        return [
            p for p in self.singles if self.error({p}) < self.bound and self.speedup({p}) > 1.003 and self.clean({p})
        ]

    def score(self, each):
        return 2 / (1 / (self.speedup({each}) - 1) + 1 / (1 - self.error({each}) / self.bound))

    def screen(self, variants):
        return [Screened(self.error(each) < self.bound, self.error(each)) for each in variants]

    def build(self, variants):
        assert all(variants)

    def time(self, variants):
        return [Speed.exact(self.speedup(each)) if self.error(each) < self.bound else None for each in variants]

    def is_clean(self, variant):
        self.checked.add(variant)
        return self.clean(variant)

    def are_clean(self, variants):
        return [self.is_clean(each) for each in variants]

    def affordable(self):
        return self.room

    def announce(self, count, loops):
        self.announced = count

    def milestone(self, variant):
        assert variant in self.checked

    def note(self, action, perforation, variant, reason=""):
        assert action == "kept" or reason
