"""Criticality testing: each candidate at each rate, alone.

Valgrind's part of the test is left to the searches, which ask for it only about the pairs that they would keep. A
search may put off the timing too, and go by the count of work until then.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.evaluator import Oracle, Screened, Variant
from looppunch.driver.search.ranking import score
from looppunch.rewriter.transforms.spec import Perforation


@dataclass(frozen=True)
class Pair:
    """A perforation that is within the bound and saves time. If `untimed`, only its count of work says so yet."""

    perforation: Perforation
    error: float
    speedup: float
    score: float
    untimed: bool = False

    @property
    def target(self) -> str:
        return self.perforation.target

    @property
    def alone(self) -> Variant:
        return frozenset({self.perforation})


def timed_pairs(evaluator: Oracle, perforations: Sequence[Perforation]) -> list[Pair]:
    """Return the perforations that pass, in order. A gain too small to time is taken from the count of work."""
    return timed(evaluator, screened_pairs(evaluator, perforations))


def screened_pairs(evaluator: Oracle, perforations: Sequence[Perforation]) -> list[Pair]:
    """Return the perforations that pass, in order, timing only those whose work could not be counted."""
    alone = [frozenset({each}) for each in perforations]
    screened = evaluator.screen(alone)
    evaluator.time([each for each, seen in zip(alone, screened, strict=True) if seen.within and seen.work is None])
    pairs = []
    for each, seen in zip(perforations, screened, strict=True):
        if seen.within:
            pairs += _by_timing(evaluator, each) if seen.work is None else _pair(evaluator, each, seen, None)
    return pairs


def timed(evaluator: Oracle, pairs: Sequence[Pair]) -> list[Pair]:
    """Return the pairs that are left once the untimed ones have been timed, with their new figures."""
    evaluator.time([pair.alone for pair in pairs if pair.untimed])
    return [each for pair in pairs for each in (_by_timing(evaluator, pair.perforation) if pair.untimed else [pair])]


def _by_timing(evaluator: Oracle, perforation: Perforation) -> list[Pair]:
    alone = [frozenset({perforation})]
    speed = evaluator.time(alone)[0]
    return _pair(evaluator, perforation, evaluator.screen(alone)[0], speed) if speed else []


def _pair(evaluator: Oracle, perforation: Perforation, seen: Screened, speed: Speed | None) -> list[Pair]:
    """Return the perforation as a pair, or nothing if it does not pass."""
    speedup = _speedup(speed, seen, evaluator.min_gain)
    points = speedup > SETTINGS.least_speedup and score(speedup, seen.error, evaluator.bound)
    is_slight = seen.work and not seen.slower and 1 / seen.work <= 1 + SETTINGS.timeable_gains * evaluator.min_gain
    return [Pair(perforation, seen.error, speedup, points, untimed=not speed and not is_slight)] if points else []


def _speedup(speed: Speed | None, seen: Screened, min_gain: float) -> float:
    """Return the timed speedup where that is clear, and else the counted one unless the timing contradicts it."""
    counted = 1 / seen.work if seen.work and 1 / seen.work >= 1 + SETTINGS.slight_share else 1
    if not speed:
        return counted
    if not speed.pairs or speed.likely > 1 + min_gain:
        return speed.speedup
    return min(counted, speed.high, math.sqrt(counted * speed.speedup)) if speed.speedup > 1 - speed.spread / 4 else 1


def by_target(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    targets: dict[str, list[Pair]] = {}
    for pair in pairs:
        targets.setdefault(pair.target, []).append(pair)
    return targets


def costliest(evaluator: Oracle, pairs: Sequence[Pair], count: int) -> list[Pair]:
    """Return the pairs of the first `count` targets that have a clean one."""
    chosen: list[list[Pair]] = []
    for rates in by_target(pairs).values():
        if len(chosen) < count and any(evaluator.is_clean(p.alone) for p in sorted(rates, key=lambda p: -p.score)):
            chosen.append(rates)
    return [pair for rates in chosen for pair in rates]
