"""Criticality testing: each candidate at each rate, alone.

Valgrind's part of the test is left to the searches, which ask for it only about the pairs that they would keep.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.measuring.timing import Speed
from looppunch.driver.search.evaluator import Evaluator, Screened, Variant
from looppunch.driver.search.ranking import score
from looppunch.rewriter.spec import Perforation

LEAST_GAIN = 1.003
LEAST_COUNTED_GAIN = 1.01
TIMEABLE = 2.5  # an interval is about as wide as the minimum gain, so smaller gains than this many seldom clear it


@dataclass(frozen=True)
class Pair:
    """A perforation that is within the bound and saves time."""

    perforation: Perforation
    error: float
    speedup: float
    score: float

    @property
    def loop(self) -> str:
        return self.perforation.loop

    @property
    def alone(self) -> Variant:
        return frozenset({self.perforation})


def promising_pairs(evaluator: Evaluator, perforations: Sequence[Perforation]) -> list[Pair]:
    """In the order given. A gain too small to time is taken from the count of work, and timed in combination."""
    alone = [frozenset({each}) for each in perforations]
    within = {variant: seen for variant, seen in zip(alone, evaluator.screen(alone), strict=True) if seen.within}
    timeable = [variant for variant, seen in within.items() if not _is_slight(seen, evaluator.min_gain)]
    speeds = dict(zip(timeable, evaluator.time(timeable), strict=True))
    survivors = [variant for variant in within if speeds.get(variant, True)]
    pairs = []
    for variant, seen in zip(survivors, evaluator.screen(survivors), strict=True):
        speedup = _speedup(speeds.get(variant), seen, evaluator.min_gain)
        if speedup > LEAST_GAIN and (points := score(speedup, seen.error, evaluator.bound)):
            pairs.append(Pair(next(iter(variant)), seen.error, speedup, points))
    return pairs


def _is_slight(seen: Screened, min_gain: float) -> bool:
    return seen.work is not None and not seen.slower and 1 / seen.work <= 1 + TIMEABLE * min_gain


def _speedup(speed: Speed | None, seen: Screened, min_gain: float) -> float:
    """Where timing could not decide, the count of work does, unless the timing speaks against it."""
    counted = 1 / seen.work if seen.work and 1 / seen.work >= LEAST_COUNTED_GAIN else 1
    if not speed:
        return counted
    if not speed.pairs or speed.low > 1 + min_gain:
        return speed.speedup
    return min(counted, speed.high, math.sqrt(counted * speed.speedup)) if speed.speedup > 1 - speed.spread / 4 else 1


def by_loop(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    loops: dict[str, list[Pair]] = {}
    for pair in pairs:
        loops.setdefault(pair.loop, []).append(pair)
    return loops


def costliest(evaluator: Evaluator, pairs: Sequence[Pair], count: int) -> list[Pair]:
    """The pairs of the first `count` loops that have a clean one."""
    chosen: list[list[Pair]] = []
    for rates in by_loop(pairs).values():
        if len(chosen) < count and any(evaluator.is_clean(p.alone) for p in sorted(rates, key=lambda p: -p.score)):
            chosen.append(rates)
    return [pair for rates in chosen for pair in rates]
