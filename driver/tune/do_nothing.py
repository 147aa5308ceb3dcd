"""Measures the error of leaving the hot work out altogether, which shows how much a bound really demands."""

from collections.abc import Sequence
from statistics import fmean

from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.measure.trial import TrialJob
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.switchable import SwitchableBinary
from looppunch.driver.tune.targets import Targets
from looppunch.driver.tune.verdict import Criteria


def measure_do_nothing(
    targets: Targets, binary: SwitchableBinary, criteria: Criteria, *, holds: bool
) -> DoNothing | None:
    """Return the hot loop whose omission gives the least error; None if the program cannot do without any.

    With `holds`, an omission that would meet the bound sets the error to which the search is held.
    """
    original, train = targets.original, targets.original.project.train
    hot = [name for name in targets.searchable if targets.profile.loops[name].share >= SETTINGS.hot_work]

    def errors_without(name: str, inputs: Sequence[Input]) -> list[float]:
        switches = tuple((binary.source.without(name) or {}).items())
        jobs = [TrialJob(binary.spec, each.under(binary.choices), switches, binary.slowdown) for each in inputs]
        errors = []
        with original.cache.in_turn(jobs if switches else []) as runs:
            for run in runs:
                if run.failure:
                    return []
                errors.append(run.error)
        return errors

    def measure(name: str) -> DoNothing | None:
        errors = errors_without(name, sample_of(train))
        if errors and says_little(criteria.bound, fmean(errors)):
            errors = errors_without(name, train)
        if not errors:
            return None
        level = fmean(errors) if criteria.over == "mean" else sorted(errors)[-1 - criteria.excused(len(errors))]
        held = SETTINGS.held_share * level if holds and level < criteria.bound else None
        return DoNothing(loop=name, function=original.catalog.targets[name].function, error=fmean(errors), held_to=held)

    original.session.progress.stage("Leaving out the hot work")
    with original.session.phase("screening", "leaving out the hot work"):
        measured = original.session.each(measure, hot[: SETTINGS.omitted_loops])
    return min(filter(None, measured), key=lambda each: (each.held_to is None, each.error), default=None)


def says_little(bound: float, omitted: float) -> bool:
    """Return whether doing nothing meets a bound, or nearly does."""
    return SETTINGS.lax_bound * omitted < bound


def do_nothing_warning(omitted: DoNothing, bound: float, accuracy: Accuracy) -> str | None:
    """Return the warning for a bound, as an error, that doing nothing meets or nearly meets."""
    if not says_little(bound, omitted.error):
        return None
    what = f"Leaving out the loop at {omitted.loop}, in {omitted.function}, altogether"
    allow = 'To let it, set allow = ["doing-nothing"] under [loops].'
    if not omitted.error:
        left = f" So the search left it alone, with the loops in it. {allow}" * (omitted.held_to is not None)
        return (
            f"{what} changes nothing that [accuracy] measures, so no bound protects it. Measure what it computes.{left}"
        )
    gives = f"{what} gives {accuracy.describe(omitted.error)}"
    if omitted.held_to:
        return (
            f"{gives}, which meets the bound. So the search was held to {accuracy.describe(omitted.held_to)}, a third "
            f"of that error where it is largest, and did not spend the whole bound. {allow}"
        )
    suggested = accuracy.from_error(SETTINGS.held_share * omitted.error)
    meets = "meets" if omitted.error < bound else "nearly meets"
    return (
        f"{gives}, which {meets} the bound on average. So the bound says little, and the best variant may keep "
        f"little of that loop's effect. Try --bound {suggested:.{2 if accuracy.unit == 'ratio' else 3}g}."
    )
