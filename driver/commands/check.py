"""`check`: measures one variant again, in its own build, on the source and the inputs as they are now.

The bound must hold on the training inputs and on the test inputs, each by itself. Speed is reported and never fails
a check, since a shared CI machine cannot be trusted to time.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.project import Input
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.config import merged
from looppunch.driver.model.result import Model
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Checker, Verdict
from looppunch.driver.storage import variant_file
from looppunch.driver.storage.output_dir import remembered_flags
from looppunch.driver.storage.variants import in_order
from looppunch.driver.storage.variants import save as save_variant
from looppunch.driver.trees.applied import APPLIED
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement
from looppunch.driver.tune.summary import finite, why_missed
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.transforms.spec import Perforation


class Check(Model):
    """`error` is the larger of the means over the training and the test inputs; `errors` is by input.

    `holds` says that the variant builds, runs, keeps the bound and has no new memory error. `bound` and `quality`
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
    overrides = merged(flags, {"inputs": {"train": list(inputs), "test": []}} if inputs else {})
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
        current = save_variant(survey.catalog, perforations, bound)
        original = Original(session)
        if texts:
            original.use_texts(frozenset(perforations), {n: t for n, t in texts.items() if n in survey.catalog.sources})
        checked = _check(original, known.id if known else current.id, perforations, bound)
    if not (save and checked.holds):
        return checked
    variant_file.write(
        root, root / save, variant_file.VariantFile(**dict(current), metric=accuracy.metric, config=flags)
    )
    return checked.model_copy(update={"saved": str(save)})


def _check(original: Original, name: str, perforations: Collection[Perforation], bound: float) -> Check:
    session = original.session
    accuracy, project, criteria = session.config.accuracy, session.project, Criteria.of(session.config, bound)
    variant, inputs = frozenset(perforations), project.inputs
    measurer, clock = Measurer(original), original.clock
    original.spec(variant)  # raises if the edits cannot be combined

    session.progress.stage("Building and running the variant")
    measured = measurer.proven_errors(variant, Criteria(region=criteria.region and math.inf), inputs)
    errors = dict(zip(inputs, measured.errors, strict=False))
    sets = [] if measured.failure else [each for each in (project.train, project.test) if each]
    means = [Measurement([errors[given] for given in each]).error for each in sets]
    missed = next(filter(None, (_miss(accuracy, criteria, each, errors) for each in sets)), "")
    if sets and not missed and criteria.is_past_region(measured):
        missed = why_missed(original, replace(criteria, worst=None), replace(measured, within=False), inputs)
    checker = None
    if not measured.failure and not missed:
        session.progress.stage("Checking memory")
        measured.failure = measurer.memory.error(variant, inputs)
        checker = measurer.memory.tool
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
    error = max(means, default=None)
    return Check(
        id=name,
        perforations=list(map(str, in_order(perforations))),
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
        checker=checker,
        warnings=original.warnings,
        accuracy=accuracy,
    )


def _miss(accuracy: Accuracy, criteria: Criteria, inputs: Sequence[Input], errors: dict[Input, float]) -> str:
    """Return how the criteria are missed on these inputs, if they are."""
    measured, furthest = Measurement([errors[given] for given in inputs]), max(inputs, key=errors.__getitem__)
    if measured.error >= criteria.bound:
        where = f" over {inputs[0].name} and {len(inputs) - 1} more" if len(inputs) > 1 else furthest.on
        return f"{accuracy.describe(measured.error)}{where} is past the bound, {accuracy.describe(criteria.bound)}"
    if criteria.worst is not None and errors[furthest] >= criteria.worst:
        return (
            f"{accuracy.describe(errors[furthest])}{furthest.on} is past `worst`, {accuracy.describe(criteria.worst)}"
        )
    return ""
