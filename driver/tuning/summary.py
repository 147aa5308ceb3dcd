"""From a ledger to the entries of a result, each with its reason in words."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from looppunch.driver.profiling.profile import Heat
from looppunch.driver.project import Input
from looppunch.driver.reporting import wording
from looppunch.driver.reporting.text import counted
from looppunch.driver.reporting.trials import loop_of, setting_of, what_changed
from looppunch.driver.result import Candidate, TestFigures, Variant
from looppunch.driver.saved import in_order
from looppunch.driver.search.evaluator import Variant as Perforations
from looppunch.driver.search.ranking import score
from looppunch.driver.tuning.ledger import Ledger
from looppunch.driver.tuning.record import Measured, Record, Standard
from looppunch.driver.tuning.subject import Subject

rank = wording.rank
Trials = dict[str, list[tuple[str, Perforations]]]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def figures(subject: Subject, measured: Measured, inputs: Sequence[Input]) -> dict[str, Any]:
    names, speed, error = [each.name for each in inputs], measured.speed, finite(measured.error)
    return {
        "error": error,
        "quality": None if error is None else finite(subject.config.accuracy.from_error(error)),
        "worst_error": None if error is None else max(measured.errors),
        "errors": {name: each for name, each in zip(names, measured.errors, strict=False) if math.isfinite(each)},
        "speedup": speed and speed.speedup,
        "speedup_low": speed and speed.low,
        "speedup_high": speed and speed.high,
        "samples": dict(zip(names, measured.samples, strict=False)),
    }


def why_missed(subject: Subject, standard: Standard, measured: Measured, inputs: Sequence[Input]) -> str:
    describe = subject.config.accuracy.describe
    if measured.failure:
        return measured.failure.reason
    if measured.within:
        return ""
    word = "quality" if subject.config.accuracy.unit in ("dB", "similarity") else "error"
    if standard.worst is not None and (worst := max(measured.errors)) >= standard.worst:
        name = inputs[measured.errors.index(worst)].name
        return f"its {word} on {name} is {describe(worst)}, past the limit of {describe(standard.worst)} for one input"
    count = len(measured.errors)
    partial = f" on {count} of {len(inputs)} inputs, which settles it" if count < len(inputs) else ""
    return f"its {word} is {describe(measured.error)}{partial}; the bound is {describe(standard.bound)}"


def variant_entry(ledger: Ledger, record: Record, name: str) -> Variant:
    subject, standard, project = ledger.subject, ledger.standard, ledger.subject.session.project
    verdict, speed, test = record.verdict(standard), record.train.speed, None
    reason = why_missed(subject, standard, record.train, project.train)
    if verdict == "not-faster" and speed:
        interval = f" ({speed.low:.2f} to {speed.high:.2f})" if speed.pairs else ""
        reason = f"its speedup of {speed.speedup:.2f}×{interval} does not clear a gain of {standard.min_gain:.0%}"
    elif verdict == "not-faster":
        reason = f"it saves {max(0, 1 - (record.work or 1)):.1%} of the counted work, too little to time alone"
    elif verdict == "unconfirmed":
        missing = "timed" if not speed else "timed again" if record.checker else "checked for memory errors"
        reason = f"it is within the bound, but was not needed, so it was not {missing}"
    if record.test:
        missed = why_missed(subject, standard, record.test, project.test)
        test = TestFigures(**figures(subject, record.test, project.test), holds=record.test.within, reason=missed)
    is_scored = verdict in ("ok", "unconfirmed") and speed
    return Variant(
        **figures(subject, record.train, project.train),
        id=name,
        perforations=[str(each) for each in in_order(record.variant)],
        verdict=verdict,
        score=score(record.speedup, record.train.error, standard.bound) if is_scored else None,
        test=test,
        reason=reason,
        detail=record.train.failure.detail if record.train.failure else "",
        screened=not record.own_build,
        work=record.work,
        checker=record.checker,
    )


def candidate_entry(subject: Subject, name: str, heat: Heat, outcome: str = "", *, late: bool = False) -> Candidate:
    loop = subject.loops[name]
    return Candidate(
        loop=name,
        function=loop.function,
        share=heat.share,
        macro=loop.macro,
        trips=heat.trips if heat.entries else None,
        outcome=outcome,
        late=late,
    )


def outcome(
    ledger: Ledger, loop: str, best: Record | None, entries: dict[Perforations, Variant], trials: Trials
) -> str:
    """Why a loop is not in the best variant: what the search noted, or else the nearest miss among its trials."""
    if refusal := ledger.subject.refusal(loop):
        return f"refused: {refusal}"
    if chosen := next((each for each in best.variant if each.loop == loop), None) if best else None:
        return f"in the best variant, as {chosen.setting}"
    about = [(setting, entries[variant]) for setting, variant in trials.get(loop, ()) if variant in entries]
    if not about:
        return "not tried: too little of its time was left, or the search ended first"
    setting, entry = min(about, key=lambda pair: wording.nearest_miss(pair[1]))
    if entry.verdict not in ("ok", "unconfirmed"):
        others = len(entry.perforations) - 1
        company = f", with {counted(others, 'other loop')}" if others else ""
        return f"{entry.verdict} ({setting}{company}): {entry.reason}"
    notes = [note for note in ledger.notes if note.perforation.loop == loop]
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


def subjects_of(ledger: Ledger) -> Trials:
    """For each loop, the variants that are a trial of it, each with the loop's setting there."""
    variants = {frozenset(map(str, variant)): variant for variant in list(ledger.records)}
    kept = [
        (str(note.perforation), frozenset(map(str, note.variant))) for note in ledger.notes if note.action == "kept"
    ]
    trials: Trials = {}
    for whole, specs in what_changed(variants, kept).items():
        for spec in specs:
            trials.setdefault(loop_of(spec), []).append((setting_of(spec), variants[whole]))
    return trials


def advice(ledger: Ledger, candidates: Sequence[Candidate], variants: Sequence[Variant], paper: bool) -> list[str]:
    """Why nothing was found, and what to try."""
    subject, describe = ledger.subject, ledger.subject.config.accuracy.describe
    if not candidates:
        hottest = next(iter(subject.profile.loops.items()), None)
        if hottest and hottest[1].share >= subject.config.loops.min_share:
            return [f"[loops] leaves out every hot loop, such as {hottest[0]}. Loosen `include` or `exclude`."]
        return [
            f"No loop in the project's own C files holds {subject.config.loops.min_share:.0%} of the instructions. "
            "The time goes to libraries, recursion, C++ or start-up. Try a larger input, or add the library's source."
        ]
    if all(subject.refusal(each.loop) for each in candidates):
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
