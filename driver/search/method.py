"""The searches over tunable pairs. `pairs` come with the costliest target first.

Valgrind is asked last, and only where its answer could change the outcome, so each search returns what it would if
every pair had been checked beforehand.
"""

import itertools
import math
from bisect import insort
from collections import defaultdict
from collections.abc import Sequence

from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.criticality import Pair, by_target, timed
from looppunch.driver.search.evaluator import Evaluator, Oracle, Variant
from looppunch.driver.search.ranking import pareto

NOTHING: Variant = frozenset()


def greedy(evaluator: Oracle, pairs: Sequence[Pair], start: Variant = NOTHING) -> Variant:
    """Add each target's best-scoring clean pair, by falling score, if the whole stays within the bound and clean.

    An untimed pair waits under the score that its count of work gives it. It is timed when its turn comes, unless
    the whole would fail with it anyway, and then waits again under its real score.
    """
    variant, speed = start, (evaluator.time([start])[0] if start else None) or Speed.exact(1)
    settled = {each.target for each in start}
    turned_down: dict[str, list[Pair]] = defaultdict(list)  # a target gets another rate only if these are not tunable
    queue = sorted(pairs, key=_falling_score)
    while queue:
        pair = queue.pop(0)
        if pair.target in settled:
            continue
        larger, earlier = variant | pair.alone, turned_down[pair.target]
        seen, work = evaluator.screen([larger])[0], variant and evaluator.screen([variant])[0].work
        if not seen.within:
            reason = "the whole would pass the bound, or fail"
        elif work and seen.work and work / seen.work < 1 + SETTINGS.slight_share:
            reason = "the loops before it leave it nothing to save"
        elif any(_outscores(evaluator, each, pair) for each in earlier):
            settled.add(pair.target)
            continue
        elif pair.untimed:
            evaluator.build([pair.alone, larger])
            for each in timed(evaluator, [pair]):
                insort(queue, each, key=_falling_score)
            continue
        elif not (new := _speed_with(evaluator, pair, larger)) or new.speedup * (1 + new.spread / 2) < speed.likely:
            reason = "it makes the whole slower"
        elif not evaluator.are_clean([pair.alone, larger])[0]:
            evaluator.note("dropped", pair.perforation, pair.alone, "it has a memory error")
            continue
        elif not evaluator.is_clean(larger):
            reason = "it brings a memory error to the whole"
        else:
            variant, speed = larger, new
            settled.add(pair.target)
            evaluator.note("kept", pair.perforation, variant)
            evaluator.milestone(variant)
            continue
        if not earlier:
            evaluator.note("dropped", pair.perforation, larger, reason)
        earlier.append(pair)
    return variant


def _falling_score(pair: Pair) -> float:
    return -pair.score


def _speed_with(evaluator: Oracle, pair: Pair, larger: Variant) -> Speed | None:
    evaluator.build([larger, pair.alone])  # the memory check will want both
    return evaluator.time([larger])[0]


def _outscores(evaluator: Oracle, other: Pair, pair: Pair) -> bool:
    return any(each.score >= pair.score and evaluator.is_clean(each.alone) for each in timed(evaluator, [other]))


def exhaustive(evaluator: Evaluator, pairs: Sequence[Pair]) -> list[Variant]:
    """Return the Pareto front of all combinations, the fastest first."""
    choices = [[NOTHING, *(pair.alone for pair in rates)] for rates in by_target(pairs).values()]
    evaluator.announce(math.prod(map(len, choices)) - 1, len(choices))
    combinations = filter(None, (NOTHING.union(*parts) for parts in itertools.product(*reversed(choices))))
    figures: dict[Variant, tuple[float, float]] = {}
    while batch := list(itertools.islice(combinations, max(SETTINGS.affordable_combinations, 4 * evaluator.width))):
        within = [variant for variant, seen in zip(batch, evaluator.screen(batch), strict=True) if seen.within]
        for variant, speed, seen in zip(within, evaluator.time(within), evaluator.screen(within), strict=True):
            if speed and speed.likely > 1 + evaluator.min_gain:
                figures[variant] = speed.speedup, seen.error
    while True:
        front = pareto(figures, figures.__getitem__)
        parts = (part for variant in front for part in [*(frozenset({p}) for p in sorted(variant, key=str)), variant])
        dirty = next((part for part in parts if not evaluator.is_clean(part)), None)
        if dirty is None:
            return front
        figures = {v: each for v, each in figures.items() if not (dirty <= v if len(dirty) == 1 else dirty == v)}


def hybrid(evaluator: Evaluator, pairs: Sequence[Pair]) -> Variant:
    """Search as many of the costliest targets exhaustively as is affordable, and then the rest greedily."""
    head: list[Pair] = []
    combinations = 1
    for rates in by_target(pairs).values():
        clean = list(itertools.compress(rates, evaluator.are_clean([pair.alone for pair in rates])))
        combinations *= len(clean) + 1
        if head and combinations - 1 > evaluator.affordable():
            break
        head += clean
    fastest = next(iter(exhaustive(evaluator, head)), NOTHING)
    for each in sorted(fastest, key=str):
        evaluator.note("kept", each, fastest, "in the fastest combination of the costliest loops")
    if fastest:
        evaluator.milestone(fastest)
    return greedy(evaluator, [pair for pair in pairs if pair.target not in by_target(head)], fastest)


def bisect(evaluator: Evaluator, pairs: Sequence[Pair]) -> Variant:
    """Sort each target's fastest clean pair by rising error, and find the longest prefix that holds by halving."""
    fastest = [
        next((pair for pair in sorted(rates, key=lambda pair: -pair.speedup) if evaluator.is_clean(pair.alone)), None)
        for rates in by_target(pairs).values()
    ]
    order = [pair.perforation for pair in sorted(filter(None, fastest), key=lambda pair: pair.error)]
    low, high = 0, len(order)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if evaluator.screen([frozenset(order[:middle])])[0].within else (low, middle - 1)
    while low and not (evaluator.time([frozenset(order[:low])])[0] and evaluator.is_clean(frozenset(order[:low]))):
        low -= 1
    variant = frozenset(order[:low])
    for each in order[:low]:
        evaluator.note("kept", each, variant)
    for each in order[low:]:
        evaluator.note("dropped", each, variant, "it lies past the longest prefix that holds")
    return variant
