"""`check`: measures one variant again, in its own build, on the source and the inputs as they are now.

The bound must hold on the training inputs and on the test inputs, each by itself, and the variant must pass the
gates. Speed is reported and never fails a check, since a shared CI machine cannot be trusted to time.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.inputs import Input, fresh_inputs
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.accuracy import Accuracy, Over
from looppunch.driver.model.config import Choices, Config, merged
from looppunch.driver.model.result import Model, Promise
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Checker, Verdict
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.storage import variant_file
from looppunch.driver.storage.output_dir import remembered_flags
from looppunch.driver.storage.variants import in_order, stored_results
from looppunch.driver.storage.variants import save as save_variant
from looppunch.driver.trees.applied import APPLIED
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.tune.confirm import promise_of
from looppunch.driver.tune.gates.keeper import Gates, Objection
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Clearance, Measurement
from looppunch.driver.tune.summary import finite, why_missed
from looppunch.driver.tune.switchable import switchable_for_variant
from looppunch.driver.tune.verdict import Criteria


class Check(Model):
    """`error` is the larger of the means over the training and the test inputs; `errors` is by input.

    `holds` says that the variant builds, runs, keeps the bound and passes the gates. `bound` and `quality`
    are in the metric's own unit.
    """

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str
    perforations: list[str]
    holds: bool
    verdict: Verdict
    reason: str
    detail: str
    bound: float
    error_bound: float
    error: float | None
    quality: float | None
    errors: dict[str, float]
    speedup: float | None
    speedup_low: float | None
    speedup_high: float | None
    clock: str
    checker: Checker | None
    warnings: list[str]
    worst_error: float | None
    over: Over
    gates: list[str]
    promise: Promise | None
    options: dict[str, str]
    accuracy: Accuracy = Field(exclude=True)
    saved: str | None = None

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


@command
def check(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    inputs: Sequence[str] = (),
    bound: float | None = None,
    save: PathLike | None = None,
    root: PathLike = ".",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Measure `variant` (`"best"`, the default, `"applied"`, an id or a saved file), or the SPECs in `loops`, again.

    `inputs` take the place of the config's. `bound` defaults to the one that the variant was tuned or saved for.
    `save` names a file to write the variant to, if it holds.
    """
    root = Path(root).resolve()
    selection = Selection(root, variant or (None if loops else "best"), loops)
    texts = {name: each.text for name, each in selection.patched.items()} if variant == APPLIED else {}
    known = variant_file.find_variant(root, selection.variant) if selection.variant and not texts else None
    flags = {} if (root / CONFIG_NAME).exists() else (known and known.config) or remembered_flags(root)
    overrides = merged(flags, {"inputs": {"train": list(inputs), "test": [], "all": []}} if inputs else {})
    if save:
        variant_file.require_free(root / save)
    with open_session(root, Options(overrides, jobs, None, True, progress)) as session:
        survey, accuracy = session.survey(for_profile=True), session.config.accuracy
        if bound is None and known and known.metric not in (None, accuracy.metric):
            raise UsageError(
                f"{variant} was saved with a bound for {known.metric}, and the metric is now {accuracy.metric}. "
                "Give --bound, and --save to keep it"
            )
        if bound is None:
            bound = known.bound if known and known.bound is not None else accuracy.bound
        perforations = selection.resolve(Sources(survey.catalog, survey.generated))
        criteria, choices = (
            Criteria.of(session.config, bound, known.over if known else None),
            _choices(session.config, known),
        )
        current = save_variant(survey.catalog, perforations, bound, choices, criteria.over)
        original = Original(session)
        if texts:
            original.use_texts(frozenset(perforations), {n: t for n, t in texts.items() if n in survey.catalog.sources})
        name = known.id if known else current.id
        checked = _check(original, name, frozenset(perforations), choices, criteria, bound)
    if not (save and checked.holds):
        return checked
    variant_file.write(
        root, root / save, variant_file.VariantFile(**dict(current), metric=accuracy.metric, config=flags)
    )
    return checked.model_copy(update={"saved": str(save)})


def _choices(config: Config, known: variant_file.VariantFile | None) -> Choices:
    options = known.options if known else {}
    if unknown := sorted(options.keys() - config.options.keys()):
        raise UsageError(
            f"the variant runs with {unknown[0]} = {options[unknown[0]]!r}, and the config has no such option. "
            f"Add {unknown[0]} under [options], with the original's value first"
        )
    return tuple(
        (name, options[name]) for name, listed in config.options.items() if options.get(name, listed[0]) != listed[0]
    )


def _check(
    original: Original, name: str, variant: Variant, choices: Choices, criteria: Criteria, bound: float
) -> Check:
    session = original.session
    accuracy, project, inputs = session.config.accuracy, session.project, session.project.inputs
    measurer, clock, gates = Measurer(original, choices), original.clock, Gates(original, SETTINGS.timed_inputs)
    original.spec(variant)  # raises if the edits cannot be combined

    session.progress.stage("Building and running the variant")
    measured, _ = measurer.errors(variant, criteria.unbounded(), inputs)
    if not measured.failure or measured.failure.verdict != "build-failed":
        measurer.binary = switchable_for_variant(original, variant, choices)
    errors = measured.errors
    sets = [_part(measured, each) for each in (project.train, project.test) if each and not measured.failure]
    misses = (why_missed(original, criteria, each, len(each.errors)) for each in sets)
    missed, clearance = next(filter(None, misses), ""), Clearance()
    if not measured.failure and not missed:
        session.progress.stage("Checking memory" + " and running the tests" * bool(session.config.tests))
        if isinstance(outcome := gates.check(measurer, variant, inputs), Objection):
            measured.failure, clearance = outcome.failure, Clearance((outcome.gate,), tuple(gates.caveats()))
        else:
            clearance = outcome
        original.warnings += clearance.caveats
    if not measured.failure and not missed:
        session.progress.stage("Timing")
        measurer.time(variant, measured, inputs, "best")

    failure, speed = measured.failure, measured.speed
    verdict: Verdict = failure.verdict if failure else "too-inaccurate" if missed else "ok"
    if speed and speed.low <= 1 + criteria.min_gain:
        verdict = "not-faster"
        original.warn(f"The variant is not shown to be {criteria.min_gain:.0%} faster than the original.")
    if measured.load > SETTINGS.busy_machine:
        original.warn(f"Other work took {measured.load:.0%} of the machine, so the speedup may differ on a quiet one.")
    error = max((each.error for each in sets), default=None)
    return Check(
        id=name,
        perforations=list(map(str, in_order(variant))),
        holds=not failure and not missed,
        verdict=verdict,
        reason=failure.reason if failure else missed,
        detail=failure.detail if failure else "",
        bound=bound,
        error_bound=criteria.bound,
        error=error,
        quality=None if error is None else finite(accuracy.from_error(error)),
        errors={given.name: each for given, each in errors.items() if math.isfinite(each)},
        speedup=speed.speedup if speed else None,
        speedup_low=speed.low if speed else None,
        speedup_high=speed.high if speed else None,
        clock=clock,
        checker=clearance.checker,
        worst_error=max(errors.values()) if sets else None,
        over=criteria.over,
        gates=[] if failure else list(clearance.gates),
        promise=_promise(original, name, criteria, measured) if sets and not failure else None,
        options=session.config.values(choices),
        warnings=original.warnings,
        accuracy=accuracy,
    )


def _part(measured: Measurement, inputs: Sequence[Input]) -> Measurement:
    regions = {given: measured.regions[given] for given in inputs if given in measured.regions}
    return Measurement({given: measured.errors[given] for given in inputs}, regions=regions)


def _promise(original: Original, name: str, criteria: Criteria, measured: Measurement) -> Promise | None:
    """Return what the test inputs show, less any on which a stored tune of this variant was trained."""
    project, results = original.project, (each for each, _ in stored_results(original.session.store))
    trained = {given for each in results if name in (each.best, *each.front) for given in each.train_inputs}
    fresh = fresh_inputs(project.test, [*project.train, *(each for each in project.test if each.name in trained)])
    within = sum(measured.errors[given] < criteria.bound for given in fresh)
    return promise_of(criteria, within, len(fresh), len(fresh)) if fresh else None
