"""Measures one variant again, in its own build, on the source and the inputs as they are now.

The bound must hold on the training inputs and on the test inputs, each by itself. Speed is reported and never fails
a check, since a shared CI machine cannot be trusted to time.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import Field

from looppunch.driver.accuracy.settings import Accuracy
from looppunch.driver.errors import UsageError
from looppunch.driver.measuring.jobs import Trial
from looppunch.driver.project import Input
from looppunch.driver.result import Model, Verdict
from looppunch.driver.saved import in_order
from looppunch.driver.session import Session
from looppunch.driver.tuning.examiner import Examiner
from looppunch.driver.tuning.record import Measured, Standard
from looppunch.driver.tuning.subject import Subject
from looppunch.driver.tuning.summary import finite
from looppunch.rewriter.spec import Perforation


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
    checker: Literal["valgrind", "sanitizers"] | None
    warnings: list[str]
    accuracy: Accuracy = Field(exclude=True)
    saved: str | None = None

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


def check_variant(session: Session, name: str, perforations: Collection[Perforation], bound: float) -> Check:
    accuracy, settings, project = session.config.accuracy, session.config.measure, session.project
    try:
        worst = None if accuracy.worst is None else accuracy.to_error(accuracy.worst)
        standard = Standard(accuracy.to_error(bound), worst, settings.min_gain)
    except ValueError as problem:
        raise UsageError(f"--bound: {problem}") from None
    subject = Subject(session)
    examiner, variant, inputs = Examiner(subject), frozenset(perforations), project.train + project.test
    recipe = subject.recipe(variant)

    session.progress.stage("Building and running the variant")
    measured, _ = examiner.judge([Trial(recipe, each) for each in inputs], Standard(math.inf, None, 0), session.jobs)
    if not measured.failure:
        measured.failure = subject.prove_edits_run(recipe)
    errors = dict(zip(inputs, measured.errors, strict=False))
    sets = [] if measured.failure else [each for each in (project.train, project.test) if each]
    means = [Measured([errors[given] for given in each]).error for each in sets]
    missed = next(filter(None, (_miss(accuracy, standard, each, errors) for each in sets)), "")
    checker = None
    if not measured.failure and not missed:
        session.progress.stage("Checking memory")
        measured.failure = examiner.memory.error(variant, inputs, session.jobs)
        checker = examiner.memory.tool
    if not measured.failure and not missed:
        session.progress.stage("Timing")
        examiner.time(measured, recipe, inputs, "best")

    failure, speed = measured.failure, measured.speed
    verdict: Verdict = failure.verdict if failure else "too-inaccurate" if missed else "ok"
    if speed and speed.low <= 1 + settings.min_gain:
        verdict = "not-faster"
        subject.warn(f"The variant is not shown to be {settings.min_gain:.0%} faster than the original.")
    error = max(means, default=None)
    return Check(
        id=name,
        perforations=list(map(str, in_order(perforations))),
        holds=not failure and not missed,
        verdict=verdict,
        reason=failure.reason if failure else missed,
        detail=failure.detail if failure else "",
        bound=bound,
        error_bound=standard.bound,
        error=error,
        quality=None if error is None else finite(accuracy.from_error(error)),
        errors={given.name: each for given, each in errors.items() if math.isfinite(each)},
        speedup=speed.speedup if speed else None,
        speedup_low=speed.low if speed else None,
        speedup_high=speed.high if speed else None,
        clock=subject.clock,
        checker=checker,
        warnings=subject.warnings,
        accuracy=accuracy,
    )


def _miss(accuracy: Accuracy, standard: Standard, inputs: Sequence[Input], errors: dict[Input, float]) -> str:
    """How the standard is missed on these inputs, if it is."""
    measured, furthest = Measured([errors[given] for given in inputs]), max(inputs, key=errors.__getitem__)
    if measured.error >= standard.bound:
        where = f" over {inputs[0].name} and {len(inputs) - 1} more" if len(inputs) > 1 else furthest.on
        return f"{accuracy.describe(measured.error)}{where} is past the bound, {accuracy.describe(standard.bound)}"
    if standard.worst is not None and errors[furthest] >= standard.worst:
        return (
            f"{accuracy.describe(errors[furthest])}{furthest.on} is past `worst`, {accuracy.describe(standard.worst)}"
        )
    return ""
