"""Measures the error of leaving the hot work out altogether, which shows how much a bound really demands."""

import codecs
import re
from statistics import fmean

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.measure.trial import TrialJob
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.original import Original
from looppunch.rewriter.catalog import Target

PRAGMAS_AT_END = re.compile(rb"(?m)(?:^[ \t]*#[ \t]*pragma\b(?:.*\\\r?\n)*.*\n\s*)+\Z")


def measure_do_nothing(original: Original) -> DoNothing | None:
    """Return the hot loop whose omission gives the least error; None if the program cannot do without any."""
    targets, loops = original.catalog.targets, original.profile.loops
    hot = [targets[name] for name in original.searchable if loops[name].share >= SETTINGS.hot_work]

    def measure(target: Target) -> DoNothing | None:
        edited = {target.file: without_loop(original.catalog.sources[target.file], target.line, target.column)}
        spec, errors = BuildSpec.of(edited, original.session.workspace.blobs), []
        for given in original.project.train:
            if (run := original.cache.get(TrialJob(spec, given))).failure:
                return None
            errors.append(run.error)
        return DoNothing(loop=target.id, function=target.function, error=fmean(errors))

    original.session.progress.stage("Leaving out the hot work")
    with original.session.phase("screening", "leaving out the hot work"):
        measured = original.session.each(measure, hot[: SETTINGS.omitted_loops])
    return min(filter(None, measured), key=lambda each: each.error, default=None)


def without_loop(source: bytes, line: int, column: int) -> bytes:
    """Return the source with `while (0)` before the loop at that place, and before the pragmas that belong to it."""
    source = source.removeprefix(codecs.BOM_UTF8)
    start = sum(map(len, source.splitlines(keepends=True)[: line - 1])) + column - 1
    if pragmas := PRAGMAS_AT_END.search(source, 0, start):
        return source[: pragmas.start()] + b"while (0)\n" + source[pragmas.start() :]
    return source[:start] + b"while (0) " + source[start:]


def do_nothing_warning(omitted: DoNothing, bound: float, accuracy: Accuracy) -> str | None:
    """Return the warning for a bound, as an error, that doing nothing meets."""
    if omitted.error >= bound:
        return None
    what = f"Leaving out the work of {omitted.function} altogether (the loop at {omitted.loop})"
    if not omitted.error:
        return f"{what} changes nothing that [accuracy] measures, so no bound protects it. Measure what it computes."
    suggested = accuracy.from_error(SETTINGS.telling_bound * omitted.error)
    return (
        f"{what} gives {accuracy.describe(omitted.error)}, which meets the bound. So the bound says little, and the "
        f"best variant may do next to nothing. Try --bound {suggested:.{2 if accuracy.unit == 'ratio' else 3}g}."
    )
