"""Criticality testing: each candidate at each rate, alone.

Valgrind's part of the test is left to the searches, which ask for it only about the pairs that they would keep. A
search may put off the timing too, and go by the count of work until then.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.measuring.timing import Speed
from looppunch.driver.search.evaluator import Oracle, Screened, Variant
from looppunch.driver.search.ranking import score
from looppunch.rewriter.spec import Perforation

LEAST_GAIN = 1.003
LEAST_COUNTED_GAIN = 1.01
TIMEABLE = 5  # a search's few pairs seldom tell a gain of fewer minimum gains than this from none


@dataclass(frozen=True)
class Pair:
    """A perforation that is within the bound and saves time. If `untimed`, only its count of work says so yet."""

    perforation: Perforation
    error: float
    speedup: float
    score: float
    untimed: bool = False

    @property
    def loop(self) -> str:
        return self.perforation.loop

    @property
    def alone(self) -> Variant:
        return frozenset({self.perforation})


def promising_pairs(evaluator: Oracle, perforations: Sequence[Perforation]) -> list[Pair]:
    """In the order given. A gain too small to time is taken from the count of work, and timed in combination."""
    return timed(evaluator, hopeful_pairs(evaluator, perforations))


def hopeful_pairs(evaluator: Oracle, perforations: Sequence[Perforation]) -> list[Pair]:
    """The same, but a pair is timed only if its work was not counted."""
    alone = [frozenset({each}) for each in perforations]
    screened = evaluator.screen(alone)
    evaluator.time([each for each, seen in zip(alone, screened, strict=True) if seen.within and seen.work is None])
    pairs = []
    for each, seen in zip(perforations, screened, strict=True):
        if seen.within and seen.work is None:
            pairs += _by_timing(evaluator, each)
        elif seen.within:
            pairs += _pair(evaluator, each, seen, None, untimed=not _is_slight(seen, evaluator.min_gain))
    return pairs


def timed(evaluator: Oracle, pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that are left once the untimed ones have been timed, with their new figures."""
    evaluator.time([pair.alone for pair in pairs if pair.untimed])
    return [each for pair in pairs for each in (_by_timing(evaluator, pair.perforation) if pair.untimed else [pair])]


def _by_timing(evaluator: Oracle, perforation: Perforation) -> list[Pair]:
    alone = [frozenset({perforation})]
    speed = evaluator.time(alone)[0]
    return _pair(evaluator, perforation, evaluator.screen(alone)[0], speed) if speed else []


def _pair(
    evaluator: Oracle, perforation: Perforation, seen: Screened, speed: Speed | None, *, untimed: bool = False
) -> list[Pair]:
    speedup = _speedup(speed, seen, evaluator.min_gain)
    points = speedup > LEAST_GAIN and score(speedup, seen.error, evaluator.bound)
    return [Pair(perforation, seen.error, speedup, points, untimed)] if points else []


def _is_slight(seen: Screened, min_gain: float) -> bool:
    return seen.work is not None and not seen.slower and 1 / seen.work <= 1 + TIMEABLE * min_gain


def _speedup(speed: Speed | None, seen: Screened, min_gain: float) -> float:
    """Where timing could not decide, the count of work does, unless the timing speaks against it."""
    counted = 1 / seen.work if seen.work and 1 / seen.work >= LEAST_COUNTED_GAIN else 1
    if not speed:
        return counted
    if not speed.pairs or speed.likely > 1 + min_gain:
        return speed.speedup
    return min(counted, speed.high, math.sqrt(counted * speed.speedup)) if speed.speedup > 1 - speed.spread / 4 else 1


def by_loop(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    loops: dict[str, list[Pair]] = {}
    for pair in pairs:
        loops.setdefault(pair.loop, []).append(pair)
    return loops


def costliest(evaluator: Oracle, pairs: Sequence[Pair], count: int) -> list[Pair]:
    """The pairs of the first `count` loops that have a clean one."""
    chosen: list[list[Pair]] = []
    for rates in by_loop(pairs).values():
        if len(chosen) < count and any(evaluator.is_clean(p.alone) for p in sorted(rates, key=lambda p: -p.score)):
            chosen.append(rates)
    return [pair for rates in chosen for pair in rates]
