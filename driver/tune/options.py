"""Races the program's own options, with no edit, and chooses those under which loops are then searched."""

import math
from collections.abc import Callable, Iterator

from looppunch.driver.build.inputs import sample_of
from looppunch.driver.model.config import Choices, Config
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.chain import SAFE
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.records import Measurement, Record

NO_EDIT: Variant = frozenset()

Found = dict[Choices, tuple[float, float]]  # the speedup and the risk of options that fit


def leading_options(config: Config, evaluator_for: Callable[[Choices], RecordingEvaluator]) -> dict[Choices, float]:
    """Return the options to search under, the most promising first, each with its speedup.

    Each round changes one option of the leaders: the fastest that fit, and the fastest that are safe. The first is the
    fastest that leaves room for edits, since under slower ones a patch may only imitate it. With a budget, the last are
    those that nothing faster beats in risk.
    """
    found: Found = {(): (1, 0)}
    tried, leaders = set(found), list(found)
    while new := list(dict.fromkeys(each for old in leaders for each in _neighbours(config, old) if each not in tried)):
        tried.update(new)
        enough = math.inf  # seconds of a probe, past which options cannot beat safe ones
        for evaluator, seconds in _fastest_first([evaluator_for(each) for each in new]):
            if seconds > enough or (evaluator.budget.spare() <= 0 and len(found) > 1):
                break
            if figures := _race(evaluator, found):
                found[evaluator.measurer.choices] = figures
                if figures[1] <= SAFE:
                    enough = min(enough, (1 + SETTINGS.noise) * seconds + SETTINGS.short_run)
        leaders = [_fastest(found, 1), _fastest(found, SAFE)]
    others = pareto(found, found.__getitem__) if evaluator_for(()).budget.deadline else []
    return {each: found[each][0] for each in (_fastest(found, SETTINGS.roomy_options), *leaders, *others)}


def _fastest(found: Found, most_risk: float) -> Choices:
    return max((each for each in found if found[each][1] <= most_risk), key=lambda each: found[each][0])


def _race(evaluator: RecordingEvaluator, found: Found) -> tuple[float, float] | None:
    """Return the speedup and the risk of options that fit, pass the short gates, and are faster or safer than others.

    They are timed against the fastest so far, which is cheaper than the original and orders close rivals better.
    """
    if not evaluator.screen([NO_EDIT])[0].within:
        return None
    record, rival, measured = evaluator.records[NO_EDIT], _fastest(found, 1), Measurement()
    with evaluator.stage("timing", "Timing the options"):
        train = evaluator.session.project.train
        evaluator.measurer.time(NO_EDIT, measured, train, "confirmation" if rival else "search", against=rival)
    if not measured.speed or found[rival][0] * measured.speed.likely <= 1 + evaluator.min_gain:
        return None
    speedup, risk = found[rival][0] * measured.speed.speedup, evaluator.risk(record)
    if speedup <= found[_fastest(found, risk)][0] or evaluator.objection(record, is_finalist=False):
        return None
    record.expected = speedup
    return speedup, risk


def _neighbours(config: Config, choices: Choices) -> Iterator[Choices]:
    for name, values in config.options.items():
        for value in values:
            chosen = dict(choices) | {name: value}
            yield tuple(
                (key, chosen[key]) for key, listed in config.options.items() if chosen.get(key, listed[0]) != listed[0]
            )


def _fastest_first(evaluators: list[RecordingEvaluator]) -> list[tuple[RecordingEvaluator, float]]:
    """Run each on a few inputs, and return those that may be within the bound, with their CPU time."""
    seconds = {}

    def probe(evaluator: RecordingEvaluator) -> None:
        criteria, training = evaluator.criteria, evaluator.original.training
        measured, runs = evaluator.measurer.errors(NO_EDIT, criteria.unbounded(), sample_of(training))
        measured.within &= not criteria.is_missed(measured, len(training))
        evaluator.records[NO_EDIT] = Record(
            NO_EDIT, evaluator.measurer.choices, measured, True, partial=measured.within
        )
        seconds[evaluator] = sum(run.cpu for run in runs.values()) if measured.within else math.inf

    evaluators[0].for_each("screening", "Trying the options", probe, evaluators)
    return sorted(((e, seconds[e]) for e in evaluators if math.isfinite(seconds[e])), key=lambda pair: pair[1])
