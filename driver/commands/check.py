"""`check`: measures one variant again, in its own build, on the source and the inputs as they are now.

The bound must hold on the training inputs and on the test inputs, each by itself, and the variant must pass the
gates. Speed is reported and never fails a check, since a shared CI machine cannot be trusted to time.
"""

import math
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.inputs import Input, fresh_inputs
from looppunch.driver.commands.arguments import command
from looppunch.driver.commands.check_patch import PATCH, use_patch
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.accuracy import Accuracy, Figure, Over
from looppunch.driver.model.config import Choices, merged
from looppunch.driver.model.result import Model, Promise
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Checker, Verdict
from looppunch.driver.report import wording
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.storage import variant_file
from looppunch.driver.storage.output_dir import remembered_flags
from looppunch.driver.storage.variants import in_order, result_holding, stored_results
from looppunch.driver.storage.variants import save as save_variant
from looppunch.driver.trees.applied import APPLIED, texts_of
from looppunch.driver.trees.patches import PatchedFiles, read_patch
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.tune.confirm import part_behind, promise_of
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
    measures: list[Figure]  # each in its own unit, on its worst input
    accuracy: Accuracy = Field(exclude=True)
    saved: str | None = None

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


@command
def check(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    patch: PathLike | None = None,
    reverse: bool = False,
    options: Mapping[str, str] | None = None,
    inputs: Sequence[str] = (),
    bound: float | None = None,
    save: PathLike | None = None,
    root: PathLike = ".",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Measure `variant` (`"best"`, the default, `"applied"`, an id or a saved file), or the SPECs in `loops`, again.

    Or measure the file `patch` (`"-"` for stdin), which with `reverse` the tree holds already; a `variant` then gives
    only its bound and its options. `options` has other values for those, and `inputs` take the place of the config's.
    `bound` defaults to the one that the variant was tuned or saved for. `save` names a file to write the variant to,
    if it holds.
    """
    root = Path(root).resolve()
    if reverse and not patch:
        raise UsageError("--reverse says that the tree holds a patch, so it needs --patch")
    if patch and (loops or save or variant == APPLIED):
        raise UsageError("--patch measures that file, so it takes none of --loop, --save and `applied`")
    selection = Selection(root, variant or (None if loops else "best"), loops)
    texts = texts_of(selection.patched) if variant == APPLIED else {}
    known = selection.saved if variant or not patch else None
    flags = {} if (root / CONFIG_NAME).exists() else (known and known.config) or remembered_flags(root)
    overrides = merged(flags, {"inputs": {"train": list(inputs), "test": [], "all": []}} if inputs else {})
    if save:
        variant_file.require_free(root / save)
    files = _read_patch(root, patch, reverse) if patch else None
    originals = files.without if files and reverse else {}
    with open_session(root, Options(overrides, jobs, None, True, progress, originals=originals)) as session:
        survey, accuracy = session.survey(for_profile=not patch), session.config.accuracy
        original = Original(session)
        choices = _choices(original, known, options or {})
        bound = _bound(original, known) if bound is None else bound
        criteria = Criteria.of(session.config, bound, known.over if known else None)
        if files:
            use_patch(original, files.patched)
            name = digest_of([(name, (text or b"").hex()) for name, text in files.patched.items()])[:8]
            return _check(original, name, PATCH, choices, criteria, bound)
        perforations = frozenset(selection.resolve(Sources(survey.catalog, survey.generated)))
        current = save_variant(survey.catalog, perforations, bound, choices, criteria.over, session.config.values())
        if texts:
            original.use_texts(perforations, {n: t for n, t in texts.items() if n in survey.catalog.sources})
        name = known.id if known and not options else current.id
        checked = _check(original, name, perforations, choices, criteria, bound)
    if not (save and checked.holds):
        return checked
    variant_file.write(
        root, root / save, variant_file.VariantFile(**dict(current), metric=accuracy.metric, config=flags)
    )
    return checked.model_copy(update={"saved": str(save)})


def _read_patch(root: Path, patch: PathLike, reverse: bool) -> PatchedFiles:
    if str(patch) == "-":
        return read_patch(root, "the patch", sys.stdin.buffer.read(), reverse=reverse)
    return read_patch(root, str(patch), (root / patch).read_bytes(), reverse=reverse)


def _bound(original: Original, known: variant_file.VariantFile | None) -> float:
    """Return the bound that a variant was tuned or saved for, and say so if the config's is another."""
    accuracy = original.config.accuracy
    if not known or known.bound is None:
        return accuracy.bound
    tune = result_holding(original.session.store, known.id)
    metric = known.metric or (Accuracy.model_validate(tune.accuracy).metric if tune else accuracy.metric)
    if metric != accuracy.metric:
        raise UsageError(
            f"variant {known.id} has a bound for {metric}, and the metric is now {accuracy.metric}. "
            "Give --bound, and --save to keep it"
        )
    if known.bound != accuracy.bound:
        now, then = (accuracy.describe(accuracy.to_error(each)) for each in (accuracy.bound, known.bound))
        original.warn(
            f"The config's bound is {now}, and this check used {then}, for which the variant was tuned or saved. "
            f"To hold it to the config's, add --bound {accuracy.bound:g}, or tune again."
        )
    return known.bound


def _choices(original: Original, known: variant_file.VariantFile | None, asked: Mapping[str, str]) -> Choices:
    config = original.config
    then, now = known.firsts if known else {}, config.values()
    if changed := {name: value for name, value in then.items() if now.get(name, value) != value}:
        original.warn(
            f"The variant was tuned or saved against an original with {wording.options(changed)}. These figures are "
            f"against the config's, with {wording.options({name: now[name] for name in changed})}."
        )
    for value in asked.values():
        try:
            shlex.split(value)
        except ValueError:
            raise UsageError(f"--option: a quote in {value!r} is never closed") from None
    return config.choices((known.values(config) if known else {}) | dict(asked))


def _check(
    original: Original, name: str, variant: Variant, choices: Choices, criteria: Criteria, bound: float
) -> Check:
    session = original.session
    accuracy, project, inputs = session.config.accuracy, session.project, session.project.inputs
    measurer, clock, gates = Measurer(original, choices), original.clock, Gates(original, SETTINGS.timed_inputs)
    original.spec(variant)  # raises if the edits cannot be combined

    session.progress.stage("Building and running the variant")
    measured, _ = measurer.errors(variant, criteria.unbounded(), inputs)
    if variant != PATCH and not (measured.failure and measured.failure.verdict == "build-failed"):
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
    if measured.load > SETTINGS.noise:
        original.warn(f"Other work took {measured.load:.0%} of the machine, so the speedup may differ on a quiet one.")
    error = max((each.error for each in sets), default=None)
    return Check(
        id=name,
        perforations=list(map(str, in_order(variant - PATCH))),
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
        promise=_promise(original, None if variant == PATCH else name, criteria, measured)
        if sets and not failure
        else None,
        options=session.config.values(choices),
        measures=measured.measures,
        warnings=original.warnings,
        accuracy=accuracy,
    )


def _part(measured: Measurement, inputs: Sequence[Input]) -> Measurement:
    regions = {given: measured.regions[given] for given in inputs if given in measured.regions}
    figures = {given: measured.figures[given] for given in inputs}
    return Measurement({given: measured.errors[given] for given in inputs}, regions=regions, figures=figures)


def _promise(original: Original, name: str | None, criteria: Criteria, measured: Measurement) -> Promise | None:
    """Return what the test inputs show, less any on which a stored tune of this variant was trained.

    A patch has no `name`, and may have come from any tune. Where some of the inputs chose a tune's winner from several
    variants, none of those keeps more of the chance of a false promise than the winner had.
    """
    project, results = original.project, (each for each, _ in stored_results(original.session.store))
    tunes = [each for each in results if name in (None, each.best, *each.front, *each.chain)]
    trained = {given for each in tunes for given in each.train_inputs}
    fresh = fresh_inputs(project.test, [*project.train, *(each for each in project.test if each.name in trained)])
    within = sum(measured.errors[given] < criteria.bound for given in fresh)
    names = {given.name for given in fresh}
    made = (each.promise for each in tunes if not names.isdisjoint(each.test_inputs))
    part = min(map(part_behind, filter(None, made)), default=1)
    return promise_of(criteria, within, len(fresh), len(fresh), part=part) if fresh else None
