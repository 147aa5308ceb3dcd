"""The entries of a result, made from the records, each with its reason in words."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from looppunch.driver.build.project import Input
from looppunch.driver.model.result import Candidate, TestFigures, Variant
from looppunch.driver.profile.model import LoopProfile
from looppunch.driver.report import wording
from looppunch.driver.report.text import counted
from looppunch.driver.report.trials import loop_of, setting_of, what_changed
from looppunch.driver.search.evaluator import Variant as Perforations
from looppunch.driver.search.ranking import score
from looppunch.driver.search.space import ladders_of
from looppunch.driver.search.stepping import IDLE
from looppunch.driver.storage.variants import in_order
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement, Record
from looppunch.driver.tune.verdict import Criteria

Trials = dict[str, list[tuple[str, Perforations]]]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def figures(original: Original, measured: Measurement, inputs: Sequence[Input]) -> dict[str, Any]:
    names, speed, error = [each.name for each in inputs], measured.speed, finite(measured.error)
    return {
        "error": error,
        "quality": None if error is None else finite(original.config.accuracy.from_error(error)),
        "worst_error": None if error is None else max(measured.errors),
        "errors": {name: each for name, each in zip(names, measured.errors, strict=False) if math.isfinite(each)},
        "speedup": speed and speed.speedup,
        "speedup_low": speed and speed.low,
        "speedup_high": speed and speed.high,
        "samples": dict(zip(names, measured.samples, strict=False)),
        "region": measured.region,
    }


def why_missed(original: Original, criteria: Criteria, measured: Measurement, inputs: Sequence[Input]) -> str:
    describe = original.config.accuracy.describe
    if measured.failure:
        return measured.failure.reason
    if measured.within:
        return ""
    word = "quality" if original.config.accuracy.unit in ("dB", "similarity") else "error"
    if criteria.worst is not None and (worst := max(measured.errors)) >= criteria.worst:
        name = inputs[measured.errors.index(worst)].name
        return f"its {word} on {name} is {describe(worst)}, past the limit of {describe(criteria.worst)} for one input"
    if criteria.region and (region := measured.region) and criteria.is_past_region(measured):
        where = wording.place_of_region(region)
        return f"its {word} in {where} is {describe(region.error)}, past the limit of {describe(criteria.region)}"
    count = len(measured.errors)
    partial = f" on {count} of {len(inputs)} inputs, which settles it" if count < len(inputs) else ""
    return f"its {word} is {describe(measured.error)}{partial}; the bound is {describe(criteria.bound)}"


def variant_entry(evaluator: RecordingEvaluator, record: Record, name: str) -> Variant:
    original, criteria, project = evaluator.original, evaluator.criteria, evaluator.original.project
    verdict, speed, test = criteria.verdict(record), record.train.speed, None
    reason = why_missed(original, criteria, record.train, project.train)
    if verdict == "not-faster" and speed:
        interval = f" ({speed.low:.2f} to {speed.high:.2f})" if speed.pairs else ""
        reason = f"its speedup of {speed.speedup:.2f}×{interval} does not clear a gain of {criteria.min_gain:.0%}"
    elif verdict == "not-faster":
        reason = f"it saves {max(0, 1 - (record.work or 1)):.1%} of the counted work, too little to time alone"
    elif verdict == "unconfirmed":
        missing = "timed" if not speed else "timed again" if record.checker else "checked for memory errors"
        reason = f"it is within the bound, but was not needed, so it was not {missing}"
    if record.partial:
        reason = f"on {project.train[0].name}, the one input that it was tried on, {reason}"
    if record.test:
        missed = why_missed(original, criteria, record.test, project.test)
        test = TestFigures(**figures(original, record.test, project.test), holds=record.test.within, reason=missed)
    is_scored = verdict in ("ok", "unconfirmed") and speed
    return Variant(
        **figures(original, record.train, project.train),
        id=name,
        perforations=[str(each) for each in in_order(record.variant)],
        verdict=verdict,
        score=score(record.speedup, record.train.error, criteria.bound) if is_scored else None,
        test=test,
        reason=reason,
        detail=record.train.failure.detail if record.train.failure else "",
        screened=not record.own_build,
        work=record.work,
        checker=record.checker,
    )


def candidate_entry(
    original: Original, name: str, heat: LoopProfile, outcome: str = "", *, late: bool = False
) -> Candidate:
    loop = original.catalog.targets[name]
    return Candidate(
        loop=name,
        function=loop.function,
        share=heat.share,
        macro=loop.macro,
        trips=heat.trips if heat.entries and not loop.is_branch else None,
        outcome=outcome,
        late=late and not loop.is_branch,
        misfits={} if original.refusal(name) else loop.misfits,
    )


def outcome(
    evaluator: RecordingEvaluator, loop: str, best: Record | None, entries: dict[Perforations, Variant], trials: Trials
) -> str:
    """Return why a loop is not in the best variant: what the search noted, or else its nearest miss."""
    if refusal := evaluator.original.refusal(loop):
        return f"refused: {refusal}"
    if chosen := next((each for each in best.variant if each.target == loop), None) if best else None:
        return f"in the best variant, as {chosen.setting}"
    if not evaluator.original.offers(loop):
        return "not searched: it is pinned, or every edit that it takes is banned"
    if (trips := evaluator.original.profile.loops[loop].trips) == 1 and loop not in evaluator.original.profile.branches:
        return "left out: it runs one iteration each time, so there is nothing to skip"
    about = [(setting, entries[variant]) for setting, variant in trials.get(loop, ()) if variant in entries]
    if not about and not ladders_of(loop, evaluator.original.offers(loop), trips):
        return f"left out: it averages {trips:.2g} iterations each time, too few for the edits that it takes"
    if not about:
        return "not tried: too little of its time was left, or the search ended first"
    setting, entry = min(about, key=lambda pair: wording.nearest_miss(pair[1]))
    if entry.verdict not in ("ok", "unconfirmed"):
        others = len(entry.perforations) - 1
        company = f", with {counted(others, 'other loop')}" if others else ""
        return f"{entry.verdict} ({setting}{company}): {entry.reason}"
    notes = [note for note in evaluator.notes if note.perforation.target == loop]
    if idle := next((note for note in reversed(notes) if note.reason == IDLE), None):
        return f"left out ({idle.perforation.setting}): {IDLE}"
    if notes and notes[-1].action == "kept":
        holding = (each for variant, each in entries.items() if notes[-1].perforation in variant)
        if failed := next(filter(wording.failed_test, holding), None):
            return f"left out ({notes[-1].perforation.setting}): with it, {failed.id} failed on the test inputs"
        return f"left out ({notes[-1].perforation.setting}): kept for a time, but nothing faster was confirmed with it"
    if notes:
        dropped = next(note for note in notes if note.action == "dropped")
        return f"left out ({dropped.perforation.setting}): {dropped.reason}"
    if entry.test and not entry.test.holds:
        return f"left out ({setting}): on the test inputs, {entry.test.reason}"
    return f"left out ({setting}): within the bound, but the search found no gain in it that was worth its error"


def trials_of(evaluator: RecordingEvaluator) -> Trials:
    """Return, for each loop, the variants that are a trial of it, each with the loop's setting there."""
    variants = {frozenset(map(str, variant)): variant for variant in list(evaluator.records)}
    kept = [
        (str(note.perforation), frozenset(map(str, note.variant))) for note in evaluator.notes if note.action == "kept"
    ]
    trials: Trials = {}
    for whole, specs in what_changed(variants, kept).items():
        for spec in specs:
            trials.setdefault(loop_of(spec), []).append((setting_of(spec), variants[whole]))
    return trials


def advice(
    evaluator: RecordingEvaluator, candidates: Sequence[Candidate], variants: Sequence[Variant], paper: bool
) -> list[str]:
    """Return why nothing was found, and what to try."""
    original, describe = evaluator.original, evaluator.original.config.accuracy.describe
    if (pinned := evaluator.records.get(original.pins)) and not pinned.train.within:
        why = why_missed(original, evaluator.criteria, pinned.train, original.project.train)
        return [f"The pinned edits alone make a variant that fails: {why}. Change `pin` under [loops], or the bound."]
    if not candidates:
        hottest = next(
            (each for each in original.profile.loops.items() if each[0] not in original.profile.branches), None
        )
        if hottest and hottest[1].share >= original.config.loops.min_share:
            return [f"[loops] leaves out every hot loop, such as {hottest[0]}. Loosen `include` or `exclude`."]
        return [
            f"No loop in the project's own files holds {original.config.loops.min_share:.0%} of the instructions. "
            "The time goes to libraries, recursion or start-up. Try a larger input, or add the library's source."
        ]
    if all(original.refusal(each.loop) for each in candidates):
        return ["Every hot loop is refused, for the reasons listed. Rewriting one in a plainer form would let it in."]
    if any(each.verdict == "ok" for each in variants):
        return [
            "Every variant that held in training failed on the test inputs. Add training inputs that are more like "
            "the test inputs, or tune with a tighter bound."
        ]
    if not variants:
        return ["No step looked worth trying: the hot loops run too few iterations to skip any. Try a larger input."]
    counts = Counter(each.verdict for each in variants)
    lines = [
        f"Of {counted(len(variants), 'variant')}: "
        + ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common())
        + "."
    ]
    near = [v for v in variants if v.verdict == "too-inaccurate" and v.error is not None]
    if near:
        nearest = min(near, key=lambda each: each.error or 0)
        lines.append(
            f"The nearest miss is {' '.join(nearest.perforations)}, at {describe(nearest.error or 0)}. "
            "If that would do, loosen --bound; if the measure counts what users never see, change [accuracy]."
        )
    if counts["unconfirmed"]:
        lines.append(
            "The unconfirmed ones are within the bound, but their gain was too small, or their error too near the "
            "bound, for the search to keep them. Loosen --bound a little, or add training inputs."
        )
    if counts["not-faster"]:
        lines.append(
            "What is within the bound saves too little time to show. Use larger inputs, where the hot loops dominate."
        )
    if counts["bad-output"] > len(variants) / 3:
        lines.append(
            "Skipping changes the output's shape. Measure a summary of it that survives (see docs/quality.md)."
        )
    if counts["crash"] + counts["memory-error"] + counts["timeout"] > len(variants) / 3:
        lines.append(
            "Later code relies on what the skipped iterations do. `looppunch show FILE:LINE` has the signal or the "
            "stack; giving the arrays that the loop fills a starting value often lets it in."
        )
    if counts["build-failed"]:
        failed = next(each for each in variants if each.verdict == "build-failed")
        lines.append(f"`looppunch show {failed.id}` has the compiler's message for a variant that did not build.")
    if paper:
        lines.append("Without --paper, looppunch also tries other strategies, and repairs for skipped stores and sums.")
    return lines
