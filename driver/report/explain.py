"""Explain the result for a variant or a loop. `show` prints these blocks, and the HTML page holds them."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import takewhile

from looppunch.driver.measure.timing import estimate
from looppunch.driver.model.result import Candidate, Figures, Result, Step, Variant
from looppunch.driver.report import wording
from looppunch.driver.report.blocks import Block, Prose, cell, code, heading, paragraph, table
from looppunch.driver.report.text import by_reason, place_of, shell_word
from looppunch.driver.report.trials import loop_of, setting_of
from looppunch.rewriter.transforms.registry import STRATEGIES
from looppunch.rewriter.transforms.spec import parse_spec

ORDERS = {
    "auto": "Auto works in rounds. Each probes edits, solves a model of them, and races its proposals for the lead.",
    "greedy": "Greedy takes each loop's best rate by falling score, and keeps it if the whole stays within the bound.",
    "hybrid": "Hybrid tries every combination of the costliest loops, then adds the others by falling score.",
    "bisect": "Bisect sorts the loops by rising error, and keeps the longest prefix within the bound.",
    "exhaustive": "The exhaustive search tries every combination of the tunable rates, so it has no order.",
}
SANITIZERS = {"the sanitizers": "address,undefined,float-cast-overflow", "ThreadSanitizer": "thread"}
ASSIGNMENTS = re.compile(r"""(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])* )*""")


def edits(specs: Sequence[str]) -> Block:
    return table(("perforation", "meaning"), [(spec, parse_spec(spec).describe()) for spec in specs])


def explain_variant(result: Result, variant: Variant) -> Iterator[Block]:
    status = "the best, " * (variant.id == result.best) + "on the front, " * (variant.id in result.front)
    yield heading(f"Variant {variant.id}: {status}{variant.verdict}")
    yield from verdict_and_figures(result, variant)
    if variant.id == result.best and result.promise:
        yield paragraph(wording.promise(result.promise, result.share), "strong")
    yield from details(result, variant)
    if variant.id == result.best:
        yield from chain(result)
        yield from search_order(result, result.steps)
    elif steps := [step for step in result.steps if step.variant == variant.id]:
        yield from search_order(result, steps)
    yield from reproduction(commands(result, variant))


def verdict_and_figures(result: Result, variant: Variant) -> Iterator[Block]:
    """Yield the verdict, its log, and the training and test figures."""
    bound = result.describe(result.error_bound)
    if variant.verdict == "ok":
        gates = variant.gates or [variant.checker] if variant.checker else []
        passed = f" It passed {wording.gates(gates)}." if gates else ""
        yield paragraph(f"It is within the bound of {bound} in training, and clearly faster.{passed}", "good")
    else:
        tone, words = wording.VERDICTS[variant.verdict]
        yield paragraph(f"Why: {(variant.reason or words).rstrip('.')}.", tone)
    if variant.detail:
        yield code(variant.detail)
    if variant.test and not variant.test.holds:
        yield paragraph(f"It fails on the test inputs, so it cannot be the best: {variant.test.reason}.", "bad")
    if variant.error is not None:
        sets: dict[str, Figures] = {"training": variant, **({"test": variant.test} if variant.test else {})}
        rows = [
            (name, wording.speedup(f), *map(result.describe, (f.error, f.worst_error)), wording.worst_input(f) or "")
            for name, f in sets.items()
        ]
        yield table(("inputs", "speedup", f">{wording.error_word(result)}", ">worst", "worst input"), rows)
        if measures := [(name, m.name, m.input, m.text) for name, f in sets.items() for m in f.measures]:
            yield table(("inputs", "measure", "worst on", "figure"), measures)


def details(result: Result, variant: Variant) -> Iterator[Block]:
    yield heading("Edits")
    yield edits(variant.perforations) if variant.perforations else paragraph("None: it is the original program.")
    if variant.options:
        yield paragraph(f"Its options: {wording.options(variant.options)}.")
    for edit, callers in result.unrun_callers.items() if variant.id == result.best else ():
        yield paragraph(f"{edit} also changes callers that no training input ran: {', '.join(callers)}.", "warn")
    if variant.work:
        yield paragraph(f"By the count of iterations, {variant.work:.1%} of the original's work is left.")
    if variant.screened:
        yield paragraph("It was screened in the switchable binary, and never built on its own.", "faint")
    yield from _by_input(result, variant)
    if variant.score and variant.speedup and variant.error is not None:
        gain, left = variant.speedup - 1, 1 - variant.error / result.error_bound
        yield heading("Score")
        yield paragraph("The harmonic mean of the gain and the error budget left: high only if both are.")
        yield code(
            f"gain  = speedup - 1     = {variant.speedup:.3f} - 1 = {gain:.3f}\n"
            f"left  = 1 - error/bound = 1 - {variant.error:.4g}/{result.error_bound:.4g} = {left:.3f}\n"
            f"score = 2 / (1/gain + 1/left) = {variant.score:.3f}"
        )
    if variant.id == result.best and result.contributions:
        yield from _contributions(result, variant)


def _by_input(result: Result, variant: Variant) -> Iterator[Block]:
    def row(title: str, name: str, error: float | None, pairs: list[tuple[float, float]]) -> tuple[str | Prose, ...]:
        figure = cell(result.describe(error), tone="warn" if (error or 0) >= result.error_bound else "")
        count = str(len(pairs)) if pairs and result.clock != "instructions" else "-"
        return title, figure, wording.times(_speedup_on(pairs)), count, name

    rows = []
    for title, figures, names in ("training", variant, result.train_inputs), ("test", variant.test, result.test_inputs):
        if figures and figures.errors:
            rows += [row(title, name, figures.errors.get(name), figures.samples.get(name, [])) for name in names]
    rows += [row("derived", name, error, []) for name, error in variant.derived_errors.items()]
    if len(rows) > 1:
        yield heading("By input")
        yield table(("set", f">{wording.error_word(result)}", ">speedup", ">pairs", "input"), rows)


def _speedup_on(pairs: list[tuple[float, float]]) -> float | None:
    """Return one input's speedup by the tune's estimator. A single pair is a pair of instruction counts."""
    if len(pairs) > 1:
        return estimate([pairs]).speedup
    return pairs[0][0] / pairs[0][1] if pairs and pairs[0][1] else None


def _contributions(result: Result, best: Variant) -> Iterator[Block]:
    yield heading("What each loop adds")
    yield paragraph("The best variant without each loop in turn. The gain in time is measured, that in work counted.")
    rows = [
        (
            wording.times(best.speedup / each.speedup_without if best.speedup and each.speedup_without else None),
            wording.times(each.work_gain),
            f"{result.describe(each.error_without)} → {result.describe(best.error)}",
            each.perforation,
        )
        for each in result.contributions
    ]
    yield table((">time", ">work", f"{wording.error_word(result)} without → with", "perforation"), rows)


def chain(result: Result) -> Iterator[Block]:
    if len(result.chain) < 2 or not result.test_inputs:
        return
    yield heading("The chain")
    apart = " Each set of options has a chain of its own." * bool(result.variant(result.chain[0]).options)
    yield paragraph(
        f"The test inputs judged these in order, the safest in training first, up to the first failure.{apart}"
    )
    rows = [
        (
            cell(each.id, link=each.id),
            result.describe(each.worst_error),
            result.describe(each.test.worst_error) if each.test else "-",
            _chain_outcome(result, each),
        )
        for each in map(result.variant, result.chain)
    ]
    yield table(("variant", ">worst in training", ">worst in test", "outcome"), rows)


def _chain_outcome(result: Result, variant: Variant) -> str:
    if not variant.test or _is_after_a_failure(result, variant):
        return "not reached"
    return "holds" if variant.test.holds else f"fails: {variant.test.reason}"


def _is_after_a_failure(result: Result, variant: Variant) -> bool:
    """Return whether the chain for a variant's options ended before it. It may have been tested for the front since."""
    before = map(result.variant, takewhile(variant.id.__ne__, result.chain))
    return any(wording.failed_test(each) for each in before if each.options == variant.options)


def search_order(result: Result, steps: Sequence[Step]) -> Iterator[Block]:
    if not steps and result.search != "exhaustive":
        return
    yield heading("The search")
    yield paragraph(ORDERS[result.search])
    numbers = {id(step): number for number, step in enumerate(result.steps, 1)}
    rows = [
        (
            str(numbers[id(step)]),
            cell(step.action, tone="good" if step.action == "kept" else "warn"),
            cell(step.variant, link=step.variant),
            wording.times(whole.speedup),
            result.describe(whole.error),
            step.perforation + (f": {step.reason}" if step.reason else ""),
        )
        for step in steps
        for whole in [result.variant(step.variant)]
    ]
    if rows:
        yield table((">step", "", "variant", ">speedup", f">{wording.error_word(result)}", "perforation"), rows)
    kept = [step.variant for step in steps if step.action == "kept"]
    if result.best and steps is result.steps and kept and kept[-1] != result.best:
        why = _why_not_best(result, result.variant(kept[-1]))
        yield paragraph(f"The best is {result.best}, not the last one kept: {why}.")


def _why_not_best(result: Result, variant: Variant) -> str:
    if variant.test and not variant.test.holds:
        return f"on the test inputs, {variant.test.reason}"
    if variant.verdict in ("ok", "unconfirmed"):
        was_reached = variant.speedup and variant.id in result.chain and not _is_after_a_failure(result, variant)
        return "that one was not timed clearly faster" if was_reached else "the chain ended before that one"
    return variant.reason


def commands(result: Result | None, variant: Variant | str) -> list[str]:
    """Return the commands that generate, build and run the variant, on the input that it did worst on."""
    name = variant if isinstance(variant, str) else variant.id
    lines = [f"looppunch diff {name}", f"looppunch generate {name} -o variant-{name}"]
    if not result or isinstance(variant, str):
        return lines
    lines += [
        f"cd variant-{name}",
        f"sh -c {shell_word(result.build)}" if re.search(r"\bcd\b|\n", result.build) else result.build,
    ]
    blamed = (each for each in result.runs if re.search(rf" on {re.escape(each)}( is |$)", variant.reason))
    runs = result.runs_by_options.get(wording.options(variant.options), result.runs)
    run = runs.get(next(blamed, None) or wording.worst_input(variant) or next(iter(runs), ""))
    if variant.verdict == "failed-tests":
        return [*lines, result.tests]
    if sanitizer := next((flags for name, flags in SANITIZERS.items() if f"Found by {name}." in variant.detail), None):
        lines.insert(-1, f"# First add -fsanitize={sanitizer} to the build's flags.")
    elif run and variant.verdict == "memory-error":
        run = ASSIGNMENTS.sub(r"\g<0>valgrind --leak-check=full ", run, count=1)
    return [*lines, run] if run and variant.verdict != "build-failed" else lines


def reproduction(lines: Sequence[str]) -> Iterator[Block]:
    yield heading("To reproduce it")
    yield code("\n".join(lines))


def setting_order(setting: str) -> tuple[str, tuple[str, ...], Fraction]:
    """Return the sort key: by strategy and repairs, then from mildest to harshest. `once` counts as a stride."""
    each = parse_spec(f"a:1={setting}")
    family = STRATEGIES[STRATEGIES[each.strategy].family]
    return family.name, each.repairs, each.amount if family.rate_is_share else -each.amount


def explain_loop(
    result: Result, loop: str, candidate: Candidate | None, trials: dict[str, list[Variant]]
) -> Iterator[Block]:
    """Yield a loop's profile, its `trials` (which are by setting), and its part in the search."""
    place = candidate and place_of(candidate.function, candidate.macro)
    is_branch = any(parse_spec(f"a:1={setting}").is_of_branch for setting in trials)
    yield heading(f"{'Branch' if is_branch else 'Loop'} {loop}" + (f", in {place}" if place else ""))
    if candidate:
        trips = f", and runs about {candidate.trips:,.0f} iterations each time" if candidate.trips else ""
        late = " It grew hot only once other loops were perforated." * candidate.late
        yield paragraph(f"It holds {candidate.share:.1%} of the instructions, callees included{trips}.{late}")
        yield paragraph(f"Outcome: {candidate.outcome.rstrip('.')}.", "strong")
    elif is_branch:
        yield paragraph("It is an `if` that always went one way on the training inputs, so the other way was tried.")
    else:
        yield paragraph("It was too cold to be a candidate at first, and was tried once other loops were perforated.")
    shown = [(setting, trials[setting][0]) for setting in sorted(trials, key=setting_order)]
    if shown:
        yield heading("Trials")
        rows = [
            (
                setting + f", with {wording.options(each.options)}" * bool(each.options),
                cell(each.id, link=each.id),
                f"+{len(each.perforations) - 1}" if len(each.perforations) > 1 else "",
                wording.times(each.speedup),
                result.describe(each.error),
                cell(
                    each.verdict + (f": {each.reason}" if each.reason else ""), tone=wording.VERDICTS[each.verdict][0]
                ),
            )
            for setting, each in shown
        ]
        yield table(("setting", "variant", ">others", ">speedup", f">{wording.error_word(result)}", "verdict"), rows)
    logs = {each.verdict: (setting, each) for setting, each in reversed(shown) if each.detail}
    for setting, each in logs.values():
        yield heading(f"Behind the verdict {each.verdict} ({setting})")
        yield code(each.detail)
    if own := [each for each in result.contributions if loop_of(each.perforation) == loop]:
        yield from _contributions(result.model_copy(update={"contributions": own}), result.variant(result.best or ""))
    if steps := [step for step in result.steps if loop_of(step.perforation) == loop]:
        yield from search_order(result, steps)
    if candidate and candidate.misfits:
        yield heading("What it does not take")
        yield table(("edit", "why not"), by_reason(candidate.misfits))
    if closest := closest_trial(trials):
        setting = next(setting_of(spec) for spec in closest.perforations if loop_of(spec) == loop)
        yield heading(f"To reproduce its trial ({setting})")
        yield code("\n".join(commands(result, closest)))


def closest_trial(trials: dict[str, list[Variant]]) -> Variant | None:
    return min((found[0] for found in trials.values()), key=wording.nearest_miss, default=None)
