"""Measures the error of leaving the hot work out altogether, which shows how much a bound really demands."""

from statistics import fmean

from looppunch.driver.measure.trial import TrialJob
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.switchable import SwitchableBinary
from looppunch.driver.tune.verdict import says_little


def measure_do_nothing(original: Original, binary: SwitchableBinary) -> DoNothing | None:
    """Return the hot loop whose omission gives the least error; None if the program cannot do without any."""
    hot = [name for name in original.searchable if original.profile.loops[name].share >= SETTINGS.hot_work]

    def measure(name: str) -> DoNothing | None:
        switches, errors = binary.source.without(name), []
        for given in original.project.train if switches else ():
            run = original.cache.get(TrialJob(binary.spec, given, tuple((switches or {}).items()), binary.slowdown))
            if run.failure:
                return None
            errors.append(run.error)
        function = original.catalog.targets[name].function
        return DoNothing(loop=name, function=function, error=fmean(errors)) if errors else None

    original.session.progress.stage("Leaving out the hot work")
    with original.session.phase("screening", "leaving out the hot work"):
        measured = original.session.each(measure, hot[: SETTINGS.omitted_loops])
    return min(filter(None, measured), key=lambda each: each.error, default=None)


def do_nothing_warning(omitted: DoNothing, bound: float, accuracy: Accuracy) -> str | None:
    """Return the warning for a bound, as an error, that doing nothing meets or nearly meets."""
    if not says_little(bound, omitted):
        return None
    what = f"Leaving out the work of {omitted.function} altogether (the loop at {omitted.loop})"
    if not omitted.error:
        return f"{what} changes nothing that [accuracy] measures, so no bound protects it. Measure what it computes."
    suggested = accuracy.from_error(SETTINGS.telling_bound * omitted.error)
    meets = "meets" if omitted.error < bound else "nearly meets"
    return (
        f"{what} gives {accuracy.describe(omitted.error)}, which {meets} the bound. So the bound says little, and the "
        f"best variant may do next to nothing. Try --bound {suggested:.{2 if accuracy.unit == 'ratio' else 3}g}."
    )
