"""Measures the error of leaving the hot work out altogether, which shows how much a bound really demands."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np

from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.measure.trial import TrialJob
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.driver.tune.switchable import SwitchableBinary
from looppunch.driver.tune.targets import Targets
from looppunch.driver.tune.verdict import Criteria


def measure_do_nothing(
    targets: Targets, binary: SwitchableBinary, criteria: Criteria, *, holds: bool
) -> DoNothing | None:
    """Return the omission of hot work that gives the least error; None if the program cannot do without any.

    With `holds`, an omission that would meet the bound sets the error to which the search is held: that of the options
    alone, and a part of what the omission changes.
    """
    original, train, loops = targets.original, targets.original.project.train, targets.profile.loops
    errors_without = partial(_errors_without, targets, binary)

    def level(errors: Sequence[float]) -> float:
        return fmean(errors) if criteria.over == "mean" else sorted(errors)[-1 - criteria.excused(len(errors))]

    def measure(names: Sequence[str]) -> DoNothing | None:
        errors = errors_without(names, inputs := sample_of(train))
        if errors and says_little(criteria.bound, fmean(errors)):
            errors = errors_without(names, inputs := train)
        if not errors:
            return None
        own = [binary.idle(given)[0].error if binary.choices else 0 for given in inputs]
        if any(own) and not any(errors):  # without these loops it is the original, as when they read the options
            return None
        changes = [abs(each - before) for each, before in zip(errors, own, strict=True)]
        taken = criteria.bound * float(criteria.rule(inputs).risk(np.array(own)))
        held_to = level(changes) and min(criteria.bound, taken + SETTINGS.held_share * level(changes))
        return DoNothing(
            loop=names[0],
            others=list(names[1:]),
            function=original.catalog.targets[names[0]].function,
            error=fmean(errors) if any(changes) else 0,
            held_to=held_to if holds and level(errors) < criteria.bound else None,
        )

    original.session.progress.stage("Leaving out the hot work")
    with original.session.phase("screening", "leaving out the hot work"):
        hot = [[name] for name in targets.searchable if loops[name].share >= SETTINGS.hot_work]
        several = _hot_together(targets, binary, criteria.bound)
        measured = original.session.each(measure, hot[: SETTINGS.omitted_loops] + [several] * bool(several))
    return min(filter(None, measured), key=lambda each: (each.held_to is None, each.error), default=None)


def _hot_together(targets: Targets, binary: SwitchableBinary, bound: float) -> list[str]:
    """Return loops that lie apart and are the hot work between them, as a filter's passes are; or else none.

    They are the hottest that can be left out at all, whatever the error, and then those that keep it within the bound.
    Where that is no error at all, one of them may hide the others' errors, so only those that have none alone are kept.
    """
    loops, sample = targets.profile.loops, sample_of(targets.original.project.train)
    given = [max(sample, key=lambda each: sum(binary.idle(each)[1].values()))]
    chosen: list[str] = []

    def is_hot() -> bool:
        return sum(loops[each].share for each in chosen) >= SETTINGS.hot_work

    for name in (e for e in targets.searchable if SETTINGS.notable_share <= loops[e].share < SETTINGS.hot_work):
        if all(max(loops[name].inside.get(e, 0), loops[e].inside.get(name, 0)) < 1 / 2 for e in chosen):
            errors = _errors_without(targets, binary, [*chosen, name], given)
            chosen += [name] * bool(errors and (errors[0] < bound or not is_hot()))
    if not is_hot():
        return []
    if _errors_without(targets, binary, chosen, given) != [0]:
        return chosen
    return [name for name in chosen if _errors_without(targets, binary, [name], given) == [0]] or chosen


def _errors_without(
    targets: Targets, binary: SwitchableBinary, names: Sequence[str], inputs: Sequence[Input]
) -> list[float]:
    """Return each input's error when these loops run no iteration; nothing if that fails or cannot be done."""
    settings = [binary.source.without(name) or {} for name in names]
    switches = tuple(each for setting in settings for each in setting.items())
    jobs = [TrialJob(binary.spec, each.under(binary.choices), switches, binary.slowdown) for each in inputs]
    errors = []
    with targets.original.cache.in_turn(jobs if all(settings) else []) as runs:
        for run in runs:
            if run.failure:
                return []
            errors.append(run.error)
    return errors


def unmeasured_loops(omitted: DoNothing | None, profile: Profile) -> list[str]:
    """Return the loops that a search leaves alone because nothing measures them, with the loops in them."""
    if not omitted or omitted.held_to != 0:
        return []
    outer = [omitted.loop, *omitted.others]
    return outer + [name for name, loop in profile.loops.items() if sum(loop.inside.get(e, 0) for e in outer) > 1 / 2]


def says_little(bound: float, omitted: float) -> bool:
    """Return whether doing nothing meets a bound, or nearly: the bound is twice what a search would be held to."""
    return 2 * SETTINGS.held_share * omitted < bound


def do_nothing_warning(omitted: DoNothing, bound: float, accuracy: Accuracy) -> str | None:
    """Return the warning for a bound, as an error, that doing nothing meets or nearly meets."""
    if not says_little(bound, omitted.error):
        return None
    others = f" with {', '.join(omitted.others)}," * bool(omitted.others)
    what = f"Leaving out the loop at {omitted.loop}, in {omitted.function},{others} altogether"
    allow = 'To let it, set allow = ["doing-nothing"] under [loops].'
    if not omitted.error:
        left = f" So the search left it alone, with the loops in it. {allow}" * (omitted.held_to is not None)
        nothing = "changes nothing that [accuracy] measures as an error"
        return f"{what} {nothing}, so no bound protects it. Measure what it computes.{left}"
    gives = f"{what} gives {accuracy.describe(omitted.error)}"
    if omitted.held_to:
        return (
            f"{gives}, which meets the bound. So the search was held to {accuracy.describe(omitted.held_to)}, a third "
            f"of the way to that error where it is largest, and did not spend the whole bound. {allow}"
        )
    suggested = accuracy.from_error(SETTINGS.held_share * omitted.error)
    meets = "meets" if omitted.error < bound else "nearly meets"
    return (
        f"{gives}, which {meets} the bound on average. So the bound says little, and the best variant may keep "
        f"little of that loop's effect. Try --bound {suggested:.{2 if accuracy.unit == 'ratio' else 3}g}."
    )
