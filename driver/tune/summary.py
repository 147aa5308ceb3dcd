"""The entries of a result, made from the records, each with its reason in words."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from looppunch.driver.model.result import Candidate, Result, TestFigures, Variant
from looppunch.driver.profile.model import LoopProfile
from looppunch.driver.profile.refused import refused_note
from looppunch.driver.report import wording
from looppunch.driver.report.text import counted
from looppunch.driver.report.trials import loop_of, setting_of, what_changed
from looppunch.driver.search.auto import FAILS_GATES
from looppunch.driver.search.evaluator import Variant as Perforations
from looppunch.driver.search.ranking import score
from looppunch.driver.search.space import ladders_of
from looppunch.driver.storage.variants import in_order
from looppunch.driver.tune.do_nothing import unmeasured_loops
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Measurement, Record
from looppunch.driver.tune.verdict import Criteria

Trials = dict[str, list[tuple[str, Perforations]]]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def figures(original: Original, measured: Measurement) -> dict[str, Any]:
    speed, error = measured.speed, finite(measured.error)
    listed = (given for given in original.baselines if math.isfinite(measured.errors.get(given, math.inf)))
    errors = {given: measured.errors[given] for given in listed}
    own = {given.name: each for given, each in errors.items() if not given.is_derived}
    return {
        "error": error,
        "quality": None if error is None else finite(original.config.accuracy.from_error(error)),
        "worst_error": None if error is None else max(own.values() or errors.values()),
        "errors": own,
        "derived_errors": {given.name: each for given, each in errors.items() if given.is_derived},
        "speedup": speed and speed.speedup,
        "speedup_low": speed and speed.low,
        "speedup_high": speed and speed.high,
        "samples": {given.name: pairs for given, pairs in measured.samples.items()},
        "region": measured.region,
        "measures": measured.measures,
    }


def why_missed(
    original: Original, criteria: Criteria, measured: Measurement, inputs: int, limit: str = "the bound"
) -> str:
    """Return how a measurement misses the criteria, if it does. `limit` is what to call their bound."""
    describe, errors = original.config.accuracy.describe, measured.errors
    if measured.failure or not errors:
        return measured.failure.reason if measured.failure else ""
    word = "quality" if original.config.accuracy.unit in ("dB", "similarity") else "error"
    worst = max(errors, key=errors.__getitem__)
    furthest = f"its {word}{worst.on} is {describe(errors[worst])}"
    furthest += "".join(f" ({each.name}: {each.text})" for each in measured.figures.get(worst, ()))
    if criteria.is_past_bound(measured, inputs) and criteria.over == "mean":
        partial = f", as the mean of {len(errors)} of {inputs} inputs, which settles it" if len(errors) < inputs else ""
        return f"its {word} is {describe(measured.error)}{partial}; {limit} is {describe(criteria.bound)}"
    if criteria.is_past_bound(measured, inputs):
        excused = criteria.excused(inputs)
        more = f", and `share` excuses only {excused} of {inputs} inputs" if excused else ""
        return f"{furthest}; {limit} is {describe(criteria.bound)}{more}"
    if criteria.worst is not None and criteria.is_past_worst(measured):
        return f"{furthest}, past the limit of {describe(criteria.worst)} that `worst` sets"
    if criteria.region and (region := measured.region) and criteria.is_past_region(measured):
        where = wording.place_of_region(region)
        return f"its {word} in {where} is {describe(region.error)}, past the limit of {describe(criteria.region)}"
    return ""


def variant_entry(evaluator: RecordingEvaluator, promised: Criteria, record: Record, name: str) -> Variant:
    """`promised` are the user's criteria, which those of the search may be tighter than."""
    original, criteria, project = evaluator.original, evaluator.criteria, evaluator.original.project
    verdict, speed, test = criteria.verdict(record), record.train.speed, None
    limit = "the bound" if criteria == promised else "the search's limit"
    reason = "" if record.train.within else why_missed(original, criteria, record.train, len(original.training), limit)
    if verdict == "too-inaccurate" and criteria != promised:
        reason = f"doing nothing meets the bound, so the search allows less; {reason}"
    elif verdict == "not-faster" and speed:
        interval = f" ({speed.low:.2f} to {speed.high:.2f})" if speed.pairs else ""
        reason = f"its speedup of {speed.speedup:.2f}×{interval} does not clear a gain of {criteria.min_gain:.0%}"
    elif verdict == "not-faster":
        reason = f"it saves {max(0, 1 - (record.work or 1)):.1%} of the counted work, too little to time alone"
    elif verdict == "unconfirmed":
        missing = "timed" if not speed else "timed again" if record.clearance else "put through the gates"
        reason = f"it is within the bound, but was not needed, so it was not {missing}"
    if record.partial:
        first, *others = record.train.errors
        tried = f"the {len(others) + 1} inputs" if others else f"{first.name}, the one input"
        reason = f"on {tried} that it was tried on, {reason}"
    if record.test:
        missed = why_missed(original, promised, record.test, len(project.test))
        test = TestFigures(**figures(original, record.test), holds=record.test.within, reason=missed)
    is_scored = verdict in ("ok", "unconfirmed") and speed
    return Variant(
        **figures(original, record.train),
        id=name,
        perforations=[str(each) for each in in_order(record.variant)],
        options=original.config.values(record.choices),
        verdict=verdict,
        score=score(record.speedup, record.train.error, promised.bound) if is_scored else None,
        test=test,
        reason=reason,
        detail=record.train.failure.detail if record.train.failure else "",
        screened=not record.own_build,
        work=record.work,
        checker=record.clearance.checker if record.clearance else None,
        gates=list(record.clearance.gates) if record.clearance else [],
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
    targets = evaluator.targets
    if not targets.offers(loop) and (check := targets.data_check(loop)):
        return (
            f'left alone: skipping would pass over a check of the data, at {check}; allow = ["skipping-checks"] lets it'
        )
    if loop in unmeasured_loops(evaluator.do_nothing, targets.profile):
        return 'left alone: leaving it out gives no error that is measured; allow = ["doing-nothing"] lets it'
    if not targets.offers(loop):
        return "not searched: it is pinned, or every edit that it takes is banned"
    if (trips := targets.profile.loops[loop].trips) == 1 and loop not in targets.profile.branches:
        return "left out: it runs one iteration each time, so there is nothing to skip"
    about = [(setting, entries[variant]) for setting, variant in trials.get(loop, ()) if variant in entries]
    if not about and not ladders_of(loop, targets.offers(loop), trips):
        return f"left out: it averages {trips:.2g} iterations each time, too few for the edits that it takes"
    if not about:
        return "not tried: it holds too little of the time to pay for an edit, or the search ended first"
    if blamed := next((n for n in evaluator.notes if n.perforation.target == loop and n.reason == FAILS_GATES), None):
        return f"{entries[blamed.variant].verdict} ({blamed.perforation.setting}): {entries[blamed.variant].reason}"
    setting, entry = min(about, key=lambda pair: wording.nearest_miss(pair[1]))
    if entry.verdict not in ("ok", "unconfirmed"):
        others = len(entry.perforations) - 1
        company = f", with {counted(others, 'other loop')}" if others else ""
        return f"{entry.verdict} ({setting}{company}): {entry.reason}"
    notes = [note for note in evaluator.notes if note.perforation.target == loop]
    if notes and notes[-1].action == "kept":
        holding = (each for variant, each in entries.items() if notes[-1].perforation in variant)
        if failed := next(filter(wording.failed_test, holding), None):
            return f"left out ({notes[-1].perforation.setting}): with it, {failed.id} failed on the test inputs"
        return f"left out ({notes[-1].perforation.setting}): kept for a time, but nothing faster was confirmed with it"
    if notes:
        return f"left out ({notes[-1].perforation.setting}): {notes[-1].reason}"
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


def advice(evaluator: RecordingEvaluator, candidates: Sequence[Candidate], result: Result) -> list[str]:
    """Return why nothing was found, and what to try."""
    original, variants = evaluator.original, result.variants
    pins, profile = evaluator.targets.pins, evaluator.targets.profile
    if pins and (pinned := evaluator.records.get(pins)) and not pinned.train.within:
        why = why_missed(original, evaluator.criteria, pinned.train, len(original.training))
        return [f"The pinned edits alone make a variant that fails: {why}. Change `pin` under [loops], or the bound."]
    if failed := next(filter(wording.failed_test, [*map(result.variant, result.chain), *variants]), None):
        assert failed.test
        return [
            f"{failed.id}, with {' '.join(wording.settings(failed))}, held in training and failed on the test inputs: "
            f"{failed.test.reason}. That ended the chain. Add training inputs that are more like that one, and keep "
            "other inputs to test on."
        ]
    if not candidates:
        hottest = next((each for each in profile.loops.items() if each[0] not in profile.branches), None)
        if hottest and hottest[1].share >= original.config.loops.min_share:
            return [f"[loops] leaves out every hot loop, such as {hottest[0]}. Loosen `include` or `exclude`."]
        return [
            f"No loop in the project's own files holds {original.config.loops.min_share:.0%} of the instructions. "
            "The time goes to libraries, recursion or start-up. Try a larger input, or add the library's source."
        ]
    if note := refused_note(profile, original.catalog):
        return [note]
    if all(original.refusal(each.loop) for each in candidates):
        return ["Every hot loop is refused, for the reasons listed. Rewriting one in a plainer form would let it in."]
    if not variants and any(evaluator.targets.data_check(each.loop) for each in candidates):
        return [
            "The hot loops check their data, and a variant would accept inputs that the program rejects. Move each "
            'check into a loop of its own, or set allow = ["skipping-checks"] under [loops].'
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
        nearest = min(near, key=lambda each: each.worst_error or 0)
        lines.append(
            f"The nearest miss is {' '.join(wording.settings(nearest))}: {nearest.reason}. "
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
            "Skipping changes the output's shape, or something that no measure reads. Excuse that as the reasons say, "
            "or measure a summary that survives (see docs/quality.md)."
        )
    if counts["crash"] + counts["memory-error"] + counts["timeout"] > len(variants) / 3:
        lines.append(
            "Later code relies on what the skipped iterations do. `looppunch show FILE:LINE` has the signal or the "
            "stack; giving the arrays that the loop fills a starting value often lets it in."
        )
    if counts["failed-tests"]:
        lines.append("Variants fail the project's tests. `looppunch show FILE:LINE` has their log.")
    if counts["build-failed"]:
        failed = next(each for each in variants if each.verdict == "build-failed")
        lines.append(f"`looppunch show {failed.id}` has the compiler's message for a variant that did not build.")
    if result.paper:
        lines.append("Without --paper, looppunch also tries other strategies, and repairs for skipped stores and sums.")
    return lines
