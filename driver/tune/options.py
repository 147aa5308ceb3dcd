"""Races the program's own options, with no edit, and chooses those under which loops are then searched.

Each round changes one option of the leaders, and probes the results on a few inputs. They are raced, the fastest first,
until one leaves room for edits. Slower ones are only estimated, and raced if a search or the chain comes to need them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from looppunch.driver.build.inputs import sample_of
from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.config import Choices, Config
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.records import Measurement, Record

NO_EDIT: Variant = frozenset()

Found = dict[Choices, tuple[float, float]]  # the speedup and the risk of options that fit


@dataclass(frozen=True)
class Probe:
    """Options that may be within the bound, with their CPU time and their mean error on a few inputs."""

    evaluator: RecordingEvaluator
    seconds: float
    error: float


def leading_options(
    config: Config, evaluator_for: Callable[[Choices], RecordingEvaluator], start: Choices | None
) -> Iterator[tuple[Choices, float]]:
    """Yield the options to search under, in order, each with its speedup.

    After those of a starting variant come the fastest that leave room for edits, since under slower ones a patch may
    only imitate them, and then the fastest that fit. With a budget, those follow that nothing faster beats in risk, and
    the original's. With none, if most of the original's work is in loops that those never run, the fastest such follow.
    """
    found: Found = {(): (1, 0)}
    tried, leaders = set(found), [(), start or ()]
    while new := list(dict.fromkeys(each for old in leaders for each in _neighbours(config, old) if each not in tried)):
        tried.update(new)
        _add_round(_fastest_first([evaluator_for(each) for each in new]), found)
        leaders = [_fastest(found, most) for most in (SETTINGS.roomy_options, 1)]
    leaders = [start, *leaders] if start in found else leaders
    others = [*pareto(found, found.__getitem__), ()] if evaluator_for(()).budget.deadline else []
    yield from {each: found[each][0] for each in (*leaders, *others)}.items()
    if () not in (*leaders, *others):
        ran = {name for each in leaders for name in evaluator_for(each).targets.profile.loops}

        def works_elsewhere(choices: Choices) -> bool:
            loops = evaluator_for(choices).targets.profile.loops
            return sum(loop.own for name, loop in loops.items() if name not in ran) >= SETTINGS.hot_work

        if works_elsewhere(()):
            fastest = next(filter(works_elsewhere, sorted(found, key=lambda each: -found[each][0])))
            yield fastest, found[fastest][0]


def are_sound(evaluator: RecordingEvaluator) -> bool:
    """Return whether options are within the bound on every training input, repeat, and pass the short gates."""
    if not evaluator.screen([NO_EDIT])[0].within:
        return False
    record = evaluator.records[NO_EDIT]
    if variation := evaluator.original.variation_under(record.choices):
        record.train.fail(Failure("bad-output", "with these options, the output does not repeat", variation))
    return record.train.within and not evaluator.objection(record, is_finalist=False)


def _add_round(probes: list[Probe], found: Found) -> None:
    """Race the options that beat the fastest with room for edits, and estimate the others from that one."""
    roomy: Probe | None = None
    for probe in probes:
        evaluator, rival = probe.evaluator, _fastest(found, SETTINGS.roomy_options)
        if not roomy and evaluator.budget.spare() <= 0 and len(found) > 1:
            return
        if not rival and not evaluator.screen([NO_EDIT])[0].within:  # that is quicker than to time the original
            continue
        speed: Speed | None
        if roomy and probe.seconds > (1 + SETTINGS.noise) * roomy.seconds + SETTINGS.short_run:
            speed = Speed.exact(roomy.seconds / probe.seconds)
        else:
            speed = _speed_against(evaluator, rival)
        if speed and speed.likely > 1 + evaluator.min_gain:
            if are_sound(evaluator):
                risk = evaluator.risk(evaluator.records[NO_EDIT])
                _offer(evaluator, found, found[rival][0] * speed.speedup, risk)
                roomy = probe if risk <= SETTINGS.roomy_options else roomy
        elif speed and roomy:
            risk = found[rival][1] * probe.error / roomy.error if roomy.error else probe.error / evaluator.bound
            evaluator.predicted_risks[NO_EDIT] = risk
            _offer(evaluator, found, found[rival][0] * min(speed.speedup, 1 - SETTINGS.slight_share), risk)


def _offer(evaluator: RecordingEvaluator, found: Found, speedup: float, risk: float) -> None:
    if speedup > 1 + evaluator.min_gain:
        evaluator.records[NO_EDIT].expected, found[evaluator.measurer.choices] = speedup, (speedup, risk)


def _fastest(found: Found, most_risk: float) -> Choices:
    return max((each for each in found if found[each][1] <= most_risk), key=lambda each: found[each][0])


def _speed_against(evaluator: RecordingEvaluator, rival: Choices) -> Speed | None:
    """Time options against others, which is cheaper than against the original and orders close ones better."""
    with evaluator.stage("timing", "Timing the options"):
        measured, inputs = Measurement(), evaluator.session.project.train
        evaluator.measurer.time(NO_EDIT, measured, inputs, "search", against=rival)
    return measured.speed


def _neighbours(config: Config, choices: Choices) -> Iterator[Choices]:
    for name, values in config.options.items():
        for value in values:
            yield config.choices(dict(choices) | {name: value})


def _fastest_first(evaluators: list[RecordingEvaluator]) -> list[Probe]:
    """Run each on a few inputs, and return those that may be within the bound."""
    probes: dict[RecordingEvaluator, Probe] = {}

    def probe(evaluator: RecordingEvaluator) -> None:
        criteria, training = evaluator.criteria, evaluator.original.training
        measured, runs = evaluator.measurer.errors(NO_EDIT, criteria.unbounded(), sample_of(training))
        measured.within &= not criteria.is_missed(measured, len(training))
        evaluator.records[NO_EDIT] = Record(
            NO_EDIT, evaluator.measurer.choices, measured, True, partial=measured.within
        )
        if measured.within:
            probes[evaluator] = Probe(evaluator, sum(run.cpu for run in runs.values()), measured.error)

    evaluators[0].for_each("screening", "Trying the options", probe, evaluators)
    return sorted((probes[each] for each in evaluators if each in probes), key=lambda each: each.seconds)
